//! Finds the glimpse that each time bucket of a pause is most like.
//!
//! That is the nearest, unless the program has changed its phase in between. Its mix of calls shows that, since all are counted.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// The further glimpse is chosen if it has this much more of the mix in common with the bucket.
const CLEARLY_MORE_ALIKE: f64 = 0.1;

/// The program is taken to be in another phase once its calls have less than this in common with those before.
const SAME_PHASE: f64 = 0.8;

/// How many calls each group has.
#[derive(Default)]
pub(super) struct Mix {
    calls: FxHashMap<u32, f64>,
    all: f64,
}

impl Mix {
    pub(super) fn add(&mut self, group: u32, calls: u64) {
        *self.calls.entry(group).or_default() += calls as f64;
        self.all += calls as f64;
    }

    /// The share of their calls that two mixes have in common.
    fn overlap(&self, other: &Mix) -> f64 {
        let common =
            |(group, calls): (&u32, &f64)| Some((calls / self.all).min(other.calls.get(group)? / other.all));
        self.calls.iter().filter_map(common).sum()
    }
}

/// The place, among stretches of buckets that are in order, of the one nearest to a bucket, and of its neighbour on the other side.
pub(super) fn nearest<T>(all: &[T], span: impl Fn(&T) -> &Range<u64>, bucket: u64) -> [usize; 2] {
    let after = all.partition_point(|it| span(it).end <= bucket).min(all.len() - 1);
    let before = after.saturating_sub(usize::from(bucket < span(&all[after]).start));
    if 2 * bucket < span(&all[before]).end + span(&all[after]).start {
        [before, after]
    } else {
        [after, before]
    }
}

/// How the pauses and the glimpses belong together.
pub(super) struct Likeness {
    /// For each bucket whose nearest glimpse is not the one that it is most like, a bucket of that one.
    pub homes: FxHashMap<u64, u64>,
    /// The phase of each glimpse, by the passed calls that it stands for.
    pub phases: Vec<usize>,
}

impl Likeness {
    /// `passed` has the mix of each bucket's passed calls.
    pub(super) fn of(passed: &FxHashMap<u64, Mix>, glimpses: &[(Range<u64>, Mix)]) -> Likeness {
        let mut homes = FxHashMap::default();
        let mut stood_for = Vec::from_iter(glimpses.iter().map(|_| Mix::default()));
        for (&bucket, mix) in passed.iter().filter(|_| !glimpses.is_empty()) {
            let [mut chosen, far] = nearest(glimpses, |(span, _)| span, bucket);
            if mix.overlap(&glimpses[far].1) > mix.overlap(&glimpses[chosen].1) + CLEARLY_MORE_ALIKE {
                homes.insert(bucket, glimpses[far].0.start);
                chosen = far;
            }
            mix.calls.iter().for_each(|(&group, &calls)| stood_for[chosen].add(group, calls as u64));
        }
        let (mut last, mut phase) = (None::<&Mix>, 0);
        let phases = stood_for.iter().map(|mix| {
            if mix.all > 0.0 && last.replace(mix).is_some_and(|last| mix.overlap(last) < SAME_PHASE) {
                phase += 1;
            }
            phase
        });
        Likeness { homes, phases: phases.collect() }
    }
}
