//! Charges idle time to what the host was seen doing in it.

use std::collections::VecDeque;

use super::gaps::Gap;
use crate::channel::LONGEST_SAMPLE_PERIOD;

/// The most samples that wait for their gap.
const MAX_SAMPLES: usize = 1 << 16;
/// A shorter gap is too short for a sample to say anything about it.
const SHORTEST_GAP_NS: u64 = 1_000_000;

/// A thread was seen on a path, which stands for the time from `start` to `end`.
#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) node: u32,
    pub(crate) thread: u32,
}

/// The samples that wait for their gap, in order of their ends.
#[derive(Default)]
pub(crate) struct Samples(VecDeque<Sample>);

impl Samples {
    pub(crate) fn add(&mut self, sample: Sample) {
        if self.0.len() == MAX_SAMPLES {
            self.0.pop_front();
        }
        self.0.push_back(sample);
    }

    /// Divides a gap among the samples of the thread that ended it. Other silent threads, such as parked workers, count
    /// only if that one was not seen. No moment is given out twice.
    #[inline(always)]
    pub(super) fn share(&self, gap: &Gap, charge: impl FnMut(Sample)) {
        if gap.end - gap.start >= SHORTEST_GAP_NS {
            divide(self.within(gap), charge);
        }
    }

    fn within(&self, gap: &Gap) -> Vec<Sample> {
        let first = self.0.partition_point(|sample| sample.end <= gap.start);
        let latest_end = gap.end + 4 * LONGEST_SAMPLE_PERIOD.as_nanos() as u64;
        let near = self.0.range(first..).take_while(|sample| sample.end < latest_end);
        let mut samples: Vec<_> = near.filter(|sample| sample.start < gap.end).copied().collect();
        if samples.iter().any(|sample| sample.thread == gap.thread) {
            samples.retain(|sample| sample.thread == gap.thread);
            // A sample that was taken after the gap shows what the thread did once it had launched again.
            samples.truncate(samples.partition_point(|sample| sample.end <= gap.end).max(1));
            // No sample follows the last, so it also stands for the time until the next was due.
            let longest = samples.iter().map(|sample| sample.end - sample.start).max();
            samples.last_mut().into_iter().zip(longest).for_each(|(last, longest)| last.end += longest);
        }
        for sample in &mut samples {
            (sample.start, sample.end) = (sample.start.max(gap.start), sample.end.min(gap.end));
        }
        samples
    }
}

/// Passes on the samples' time. Where several overlap, each gets an equal part of the overlap.
fn divide(mut samples: Vec<Sample>, mut charge: impl FnMut(Sample)) {
    let mut edges: Vec<u64> = samples.iter().flat_map(|sample| [sample.start, sample.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    samples.sort_by_key(|sample| sample.start);
    let (mut later, mut open) = (samples.into_iter().peekable(), Vec::new());
    for (&from, &to) in edges.iter().zip(edges.iter().skip(1)) {
        open.extend(std::iter::from_fn(|| later.next_if(|sample| sample.start <= from)));
        open.retain(|sample| sample.end > from);
        let edge = |part: u64| from + (to - from) * part / open.len() as u64;
        for (part, &sample) in (0..).zip(&open) {
            charge(Sample { start: edge(part), end: edge(part + 1), ..sample });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The milliseconds of a gap from 10 to 70 that go to each of three threads, whose samples overlap.
    fn shares(ended_by: u32) -> [u64; 3] {
        let mut samples = Samples::default();
        for (thread, start, end) in [(0, 0, 22), (1, 10, 40), (2, 16, 60)] {
            samples.add(Sample { start: start * MS, end: end * MS, node: thread, thread });
        }
        let mut shares = [0; 3];
        let gap = Gap { start: 10 * MS, end: 70 * MS, before: 0, after: 0, thread: ended_by };
        samples.share(&gap, |part| shares[part.node as usize] += part.end - part.start);
        shares.map(|ns| ns / MS)
    }

    #[test]
    fn threads_that_are_sampled_at_once_share_the_time() {
        assert_eq!(shares(9), [3 + 2, 3 + 2 + 9, 2 + 9 + 20]);
    }

    #[test]
    fn the_thread_that_ended_the_gap_has_it_alone() {
        assert_eq!(shares(1), [0, 60, 0]);
    }

    #[test]
    fn what_a_thread_does_after_its_launch_takes_nothing_from_the_gap_before() {
        let mut samples = Samples::default();
        for (node, start, end) in [(0, 8, 40), (0, 40, 60), (1, 65, 90)] {
            samples.add(Sample { start: start * MS, end: end * MS, node, thread: 0 });
        }
        let mut shares = [0; 2];
        let gap = Gap { start: 10 * MS, end: 70 * MS, before: 0, after: 0, thread: 0 };
        samples.share(&gap, |part| shares[part.node as usize] += part.end - part.start);
        assert_eq!(shares, [60 * MS, 0]);
    }
}
