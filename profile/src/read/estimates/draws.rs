//! Chooses the recorded calls that the passed calls of each time bucket are taken to be like.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{Cell, Kind, Recording, Row};

use super::likeness::{self, Likeness, Mix};
use crate::model::{Grow, total};

/// The group of the cells that belong to no call. They go by the calls of all groups.
const ALL_CALLS: u32 = 0;
/// The most rows that estimates may add. Past it, time buckets are made wider.
const MOST_ROWS: u64 = 1 << 22;
/// Buckets with no pause between them count as one glimpse, so that a glimpse is not cut in two. Where each bucket has
/// glimpses of its own, they do so up to this many, which must span between these two times.
const GLIMPSE_BUCKETS: u64 = 4;
const GLIMPSE_NS: [u64; 2] = [1 << 31, 1 << 36];

/// Some recorded calls of one group, and the passed ones that they stand for.
pub(super) struct Draw {
    /// The buckets that the recorded calls are in, and their number among all glimpses.
    pub source: Range<u64>,
    pub glimpse: usize,
    pub phase: usize,
    /// They were recorded in a glimpse. A group that never was is taken to be as it was outside them.
    pub is_sample: bool,
    pub recorded: f64,
    /// The passed calls in each bucket.
    targets: Vec<(u64, u64)>,
}

impl Draw {
    pub(super) fn passed(&self) -> f64 {
        self.targets.iter().map(|&(_, calls)| calls as f64).sum()
    }

    /// How many times the recorded figures each bucket gets.
    pub(super) fn weights(&self) -> impl Iterator<Item = (u64, f64)> {
        self.targets.iter().map(|&(bucket, calls)| (bucket, calls as f64 / self.recorded))
    }
}

/// Counts of calls, by time bucket.
type Calls = BTreeMap<u64, u64>;

pub(super) struct Draws {
    by_group: FxHashMap<u32, Vec<Draw>>,
    pub passed_calls: u64,
    /// From the first bucket with passed calls to the last.
    pub passed_buckets: Range<u64>,
    /// The passed calls of the groups that have no draw, and the group with most of them.
    pub unseen_calls: u64,
    pub most_unseen: u32,
}

impl Draws {
    /// Takes the rows that count calls out of a recording. `None` means that no call was passed.
    pub(super) fn take_from(recording: &mut Recording) -> Option<Draws> {
        let counts_calls = |cell: &Cell| matches!(cell.kind(), Kind::PassedCalls | Kind::RecordedCalls);
        make_room(recording);
        let Recording { cells, rows, .. } = recording;
        let mut passed = FxHashMap::<u32, Calls>::default();
        let mut recorded = FxHashMap::<(u32, bool), Calls>::default();
        for row in
            rows.extract_if(.., |row| counts_calls(&cells[row.cell as usize])).filter(|row| row.count > 0)
        {
            let cell = &cells[row.cell as usize];
            for group in [cell.group, ALL_CALLS].into_iter().filter(|_| cell.group != ALL_CALLS) {
                let calls = match cell.kind() {
                    Kind::PassedCalls => passed.entry(group).or_default(),
                    _ => recorded.entry((group, cell.is_sample)).or_default(),
                };
                calls.entry(row.bucket).or_default().grow(row.count);
            }
        }
        let all = passed.get(&ALL_CALLS)?;
        let passed_buckets = *all.keys().next()?..all.keys().next_back()? + 1;
        let (by_group, passed_calls) = (FxHashMap::default(), total(all.values().copied()));
        let mut draws = Draws { by_group, passed_calls, passed_buckets, unseen_calls: 0, most_unseen: 0 };

        let (glimpses, mut most) = (glimpses(recording, all), (0, 0));
        // Without a path, a copy that no glimpse saw could be of any size, and the launch of a graph of any graph.
        let is_kernel =
            |cell: &&Cell| cell.kind() == Kind::Kernel && cell.name == cell.group && cell.group != ALL_CALLS;
        let kernels: FxHashSet<_> = recording.cells.iter().filter(is_kernel).map(|cell| cell.group).collect();
        let has_path = |group: u32| recording.names.get(group as usize).is_some_and(|name| name.contains(&0));
        let likeness = compare(&passed, &recorded, &glimpses);
        for (group, passed) in passed {
            let sampled = recorded.get(&(group, true)).map(|calls| sources(calls, &glimpses));
            let outside =
                recorded.get(&(group, false)).filter(|_| kernels.contains(&group) || has_path(group));
            match sampled.filter(|sources| !sources.is_empty()).or_else(|| outside.map(single_buckets)) {
                Some(sources) => _ = draws.by_group.insert(group, deal_out(&passed, &likeness, sources)),
                None if group == ALL_CALLS => {}
                None => {
                    let calls = total(passed.into_values());
                    draws.unseen_calls.grow(calls);
                    most = most.max((calls, group));
                }
            }
        }
        Some(Draws { most_unseen: most.1, ..draws })
    }

    /// Each cell that stands for passed calls, with its rows and its group's draws.
    pub(super) fn by_cell<'a>(
        &'a self,
        recording: &'a Recording,
    ) -> impl Iterator<Item = (&'a Cell, &'a [Row], &'a [Draw])> {
        recording.rows.chunk_by(|one, next| one.cell == next.cell).filter_map(|rows| {
            let cell = &recording.cells[rows[0].cell as usize];
            let draws =
                self.by_group.get(&cell.group).filter(|draws| draws[0].is_sample == cell.is_sample)?;
            Some((cell, rows, &draws[..]))
        })
    }
}

/// Widens the buckets until a row for each cell in each bucket with passed calls is affordable.
fn make_room(recording: &mut Recording) {
    let cells = recording.cells.iter().filter(|cell| cell.is_sample || cell.group != 0).count() as u64;
    let is_passed = |row: &&Row| recording.cells[row.cell as usize].kind() == Kind::PassedCalls;
    let buckets = || recording.rows.iter().filter(is_passed).map(|row| row.bucket);
    let span = buckets().max().zip(buckets().min()).map_or(0, |(last, first)| last - first);
    let by = (span / (MOST_ROWS / cells.max(recording.devices.len() as u64).max(1)).max(2)).checked_ilog2();
    if let Some(by) = by {
        recording.widen_buckets(recording.bucket_shift + by + 1);
        recording.compact();
    }
}

/// The runs of buckets in which something was recorded as a sample.
fn glimpses(recording: &Recording, passed: &Calls) -> Vec<Range<u64>> {
    let sampled = recording.rows.iter().filter(|row| recording.cells[row.cell as usize].is_sample);
    let [least, most] = GLIMPSE_NS.map(|ns| (ns >> recording.bucket_shift).max(1));
    let longest = GLIMPSE_BUCKETS.clamp(least, most);
    let mut glimpses = Vec::<Range<u64>>::new();
    for bucket in BTreeSet::from_iter(sampled.map(|row| row.bucket)) {
        match glimpses
            .last_mut()
            .filter(|last| passed.range(last.end..bucket).next().is_none() && bucket - last.start < longest)
        {
            Some(last) => last.end = bucket + 1,
            None => glimpses.push(bucket..bucket + 1),
        }
    }
    glimpses
}

/// The glimpses that hold some of these calls, as draws that stand for nothing yet.
fn sources(calls: &Calls, glimpses: &[Range<u64>]) -> Vec<Draw> {
    let mut draws = Vec::<Draw>::new();
    for (&bucket, &count) in calls {
        let glimpse = glimpses.partition_point(|glimpse| glimpse.end <= bucket);
        let Some(source) = glimpses.get(glimpse).filter(|source| source.contains(&bucket)).cloned() else {
            continue;
        };
        match draws.last_mut().filter(|last| last.glimpse == glimpse) {
            Some(last) => last.recorded += count as f64,
            None => draws.push(Draw {
                source,
                glimpse,
                phase: 0,
                is_sample: true,
                recorded: count as f64,
                targets: Vec::new(),
            }),
        }
    }
    draws
}

fn single_buckets(calls: &Calls) -> Vec<Draw> {
    let draw = |(&bucket, &count): (&u64, &u64)| Draw {
        source: bucket..bucket + 1,
        glimpse: 0,
        phase: 0,
        is_sample: false,
        recorded: count as f64,
        targets: Vec::new(),
    };
    calls.iter().map(draw).collect()
}

fn compare(
    passed: &FxHashMap<u32, Calls>,
    recorded: &FxHashMap<(u32, bool), Calls>,
    glimpses: &[Range<u64>],
) -> Likeness {
    let mut seen = Vec::from_iter(glimpses.iter().map(|glimpse| (glimpse.clone(), Mix::default())));
    for (&(group, _), calls) in
        recorded.iter().filter(|((group, is_sample), _)| *is_sample && *group != ALL_CALLS)
    {
        sources(calls, glimpses)
            .iter()
            .for_each(|draw| seen[draw.glimpse].1.add(group, draw.recorded as u64));
    }
    let mut mixes = FxHashMap::<u64, Mix>::default();
    for (&group, calls) in passed.iter().filter(|(group, _)| **group != ALL_CALLS) {
        calls.iter().for_each(|(&bucket, &count)| mixes.entry(bucket).or_default().add(group, count));
    }
    Likeness::of(&mixes, &seen)
}

/// Gives each bucket's passed calls to the draw nearest to its home. The draws are in order, and those that get none are dropped.
fn deal_out(passed: &Calls, Likeness { homes, phases }: &Likeness, mut draws: Vec<Draw>) -> Vec<Draw> {
    for (&bucket, &calls) in passed {
        let [at, _] = likeness::nearest(&draws, |draw| &draw.source, *homes.get(&bucket).unwrap_or(&bucket));
        draws[at].targets.push((bucket, calls));
    }
    draws.retain(|draw| !draw.targets.is_empty());
    draws.iter_mut().for_each(|draw| draw.phase = phases.get(draw.glimpse).copied().unwrap_or(0));
    draws
}
