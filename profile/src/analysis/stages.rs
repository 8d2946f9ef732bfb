//! Dividing a run into start-up, the steady state and teardown.
//!
//! The steady state is the loops that hold the time. What comes before each of them is start-up, and what follows the
//! last is teardown. A stretch that is too short to mislead a finding stays with its loop.

use std::ops::Range;

use warpath_format::{Kind, Row};

use super::{Analysis, Stage, loops};
use crate::model::{Catalog, Grow, PathId, Process, total};

/// No stage is worth telling apart if it is shorter than this.
const MIN_STAGE_NS: u64 = 100_000_000;
/// Nor is one that is under this part of the run, which is less than any finding needs.
const MIN_STAGE_SHARE: u64 = 25;
/// What comes after a loop is more of the program's work if it holds this part of the kernels' time: one fifth.
const WORK_SHARE: u64 = 5;
/// A recording never has this many buckets, so one that claims to is not divided.
const MAX_BUCKETS: u64 = 1 << 16;

/// The stages of one process. With no loops, all of it is the steady state.
#[derive(Default)]
pub(super) struct Stages {
    /// In order, and never overlapping.
    pub loops: Vec<Stretch>,
    /// The first bucket of teardown, if there is one.
    teardown: Option<u64>,
    /// The first bucket after start-up, if there is one.
    started: Option<u64>,
}

/// The time buckets of one loop, and the path that has most of its GPU time.
pub(super) struct Stretch {
    pub buckets: Range<u64>,
    pub heaviest: PathId,
}

impl Stages {
    pub(super) fn of(process: &Process, catalog: &Catalog) -> Stages {
        Stages::divide(process, catalog).unwrap_or_default()
    }

    fn divide(process: &Process, catalog: &Catalog) -> Option<Stages> {
        let used = || process.usage.iter().map(|usage| usage.bucket);
        let used = used().min()?..used().max()?.saturating_add(1);
        let is_sound = |cell| process.rows(cell).last().is_none_or(|row| row.bucket < MAX_BUCKETS);
        (used.end < MAX_BUCKETS && process.cells.iter().all(is_sound)).then_some(())?;
        let found = loops::find(process, catalog);
        let (first, last) = (found.first()?.buckets.start, found.last()?.buckets.end);
        let run = used.start.min(first)..used.end.max(last);
        let kernel_ns = |buckets: &Range<u64>| {
            let kernels = process.cells.iter().filter(|cell| cell.kind == Kind::Kernel);
            let rows = kernels.flat_map(|cell| process.rows(cell));
            total(rows.filter(|row| buckets.contains(&row.bucket)).map(|row| row.gpu_ns))
        };
        let length = |buckets: &Range<u64>| buckets.end.saturating_sub(buckets.start);
        let is_long = |buckets: u64| buckets.saturating_mul(1 << process.bucket_shift) >= MIN_STAGE_NS;
        let is_notable =
            |gap: &Range<u64>| is_long(length(gap)) && (length(gap) + 1) * MIN_STAGE_SHARE >= length(&run);
        let all_ns = kernel_ns(&run);
        let is_pause = |gap: Range<u64>| is_notable(&gap) && kernel_ns(&gap) <= all_ns / WORK_SHARE;

        // A bucket at the edge of a loop also holds a part of the pause beside it, so it goes to that pause.
        let started = is_notable(&(run.start..first)).then_some(first + 1);
        let teardown = is_pause(last..run.end).then_some(last - 1);
        let (mut from, mut loops) = (started.unwrap_or(run.start), Vec::new());
        for (index, it) in found.iter().enumerate() {
            let (to, next_from) = match found.get(index + 1).map(|next| next.buckets.start) {
                Some(next) if is_pause(it.buckets.end..next) => (it.buckets.end - 1, next + 1),
                Some(next) => (next, next),
                None => (teardown.unwrap_or(run.end), run.end),
            };
            loops.push(Stretch { buckets: from..to, heaviest: it.heaviest() });
            from = next_from;
        }

        let steady = total(loops.iter().map(|it| length(&it.buckets)));
        // What holds most of the GPU time is start-up only if a loop of some substance follows it.
        let is_substantial = total(loops.iter().map(|it| kernel_ns(&it.buckets))) >= all_ns / 2
            || (found.iter().any(|it| it.cells() > 1) && steady * 10 >= length(&run));
        let is_divided = loops.len() > 1 || steady < length(&run);
        (is_divided && is_substantial && is_long(steady)).then_some(Stages { loops, teardown, started })
    }

    /// The place in [`Stages::loops`] of the loop that a bucket lies in.
    pub(super) fn loop_at(&self, bucket: u64) -> Option<usize> {
        let index = self.loops.partition_point(|it| it.buckets.end <= bucket);
        self.loops.get(index).filter(|it| it.buckets.contains(&bucket)).map(|_| index)
    }

    /// The stage that a bucket lies in. What the host does before the first operation and after the last goes with them.
    pub(super) fn at(&self, bucket: u64) -> Stage {
        let is_between = |(first, last): (&Stretch, &Stretch)| {
            (first.buckets.start..last.buckets.end).contains(&bucket) && self.loop_at(bucket).is_none()
        };
        if self.teardown.is_some_and(|from| bucket >= from) {
            Stage::Teardown
        } else if self.started.is_some_and(|from| bucket < from)
            || self.loops.first().zip(self.loops.last()).is_some_and(is_between)
        {
            Stage::Startup
        } else {
            Stage::Steady
        }
    }
}

/// The longest gap before one of a cell's operations, if it dwarfs a time bucket, or else 0.
pub(super) fn lone_gap_ns<'a>(rows: impl Iterator<Item = &'a Row>, bucket_shift: u32) -> u64 {
    let (mut longest, mut gap) = (0, 0u64);
    for row in rows {
        // Such a gap begins in one bucket, fills some that have no operation, and ends in another.
        gap.grow(row.idle_before_ns);
        let fills_buckets = gap >> bucket_shift > 1;
        longest = longest.max(if fills_buckets { gap } else { 0 });
        if row.count > 0 {
            gap = if fills_buckets { 0 } else { row.idle_before_ns };
        }
    }
    longest
}

/// Drops the stages unless most processes have some: the slow start of a few ranks is no stage of their job.
pub(super) fn agree(analysis: &mut Analysis) {
    let divided = analysis.device_users().filter(|process| !process.loops.is_empty()).count();
    if 2 * divided >= analysis.device_users().count() {
        return;
    }
    for process in &mut analysis.processes {
        (process.steady, process.startup, process.teardown) =
            (process.usage(Stage::Whole), Default::default(), Default::default());
        process.loops.clear();
        process.steady_from_ns = None;
    }
    analysis.gpu_ns_beside_steps.clear();
    for entry in &mut analysis.entries {
        entry.stages = entry.stages.undivided();
    }
}
