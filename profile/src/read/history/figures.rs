//! Cutting one period's figures to a stretch, and adding periods up.

use std::ops::Range;

use warpath_format::{Level, Memory, Omission, OmissionKind, Recording, Status};

use crate::read::checkpoints::MAX_TIME_BITS;

/// Where a stretch lies, and the time buckets that a process's figures in it are to have.
pub(super) struct Frame {
    pub cut: Range<u64>,
    /// The instant at which bucket 0 begins.
    pub zero: u64,
    /// The least width of the buckets, as a power of two.
    pub shift: u32,
    /// The process's last moment. A bucket that it ended in counts no later than this.
    pub last: u64,
}

impl Frame {
    /// Leaves in a period's recording only what lies in the stretch, on the frame's buckets. Its times count from `zero`.
    ///
    /// A bucket is chosen by its middle, at its stored width. So two stretches that meet share nothing and miss nothing.
    pub(super) fn fit(&self, recording: &mut Recording, zero: u64) {
        let (stored, shift) = (recording.bucket_shift, recording.bucket_shift.max(self.shift));
        let middle = |bucket: u64| zero.saturating_add((bucket << stored) + (1 << stored >> 1));
        let moment = |bucket: u64| middle(bucket).min(self.last);
        let moved = |bucket: u64| self.since_zero(middle(bucket)) >> shift;
        let choose = |bucket: &mut u64| self.cut.contains(&moment(std::mem::replace(bucket, moved(*bucket))));
        recording.rows.retain_mut(|row| choose(&mut row.bucket));
        recording.usage.retain_mut(|usage| choose(&mut usage.bucket));

        // What a cell held at some time is told by all its later changes, so those after the stretch stay.
        recording.changes.retain(|change| moment(change.bucket) >= self.cut.start);
        recording.changes.iter_mut().for_each(|change| change.bucket = moved(change.bucket));
        let is_earlier = |level: &Level| moment(level.bucket) < self.cut.start;
        let levels = recording.levels.chunk_by(|a, b| a.space == b.space).flat_map(|levels| {
            let (earlier, later) = levels.split_at(levels.partition_point(is_earlier));
            let opening = earlier.last().map(|last| Level { bucket: 0, max_bytes: last.last_bytes, ..*last });
            let inside = later.iter().filter(|level| moment(level.bucket) < self.cut.end);
            opening.into_iter().chain(inside.map(|level| Level { bucket: moved(level.bucket), ..*level }))
        });
        recording.levels = levels.collect();
        recording.memory.iter_mut().for_each(|memory| self.fit_memory(memory, zero));

        for stretch in &mut recording.long_stretches {
            for time in [&mut stretch.start_ns, &mut stretch.end_ns] {
                *time = self.since_zero(zero.saturating_add(*time).max(self.cut.start).min(self.cut.end));
            }
        }
        recording.bucket_shift = shift;
        recording.spread_long_stretches();
        // The rows are still in order, so this is cheap here, and leaves few for the sums to sort.
        recording.compact();
    }

    /// Peaks are those of the whole period. Failures are listed for the process's life, so those before the stretch go.
    fn fit_memory(&self, memory: &mut Memory, zero: u64) {
        let all = memory.failures.len();
        memory.failures.retain(|failure| zero.saturating_add(failure.time_ns) >= self.cut.start);
        let earlier = (all - memory.failures.len()) as u64;
        // The latest failure is always listed.
        memory.failed =
            if earlier > 0 && memory.failures.is_empty() { 0 } else { memory.failed.saturating_sub(earlier) };
        memory.times_mut().for_each(|time| *time = self.since_zero(zero.saturating_add(*time)));
    }

    pub(super) fn since_zero(&self, time: u64) -> u64 {
        time.saturating_sub(self.zero).min((1 << MAX_TIME_BITS) - 1)
    }
}

/// Of a period outside the stretch, only the figures that have a time can belong to it.
pub(super) fn keep_timed(recording: &mut Recording) {
    recording.status = None;
    recording.memory.clear();
    recording.levels.clear();
    recording.changes.clear();
    recording.bins.clear();
    recording.counter_sums.clear();
}

/// Adds a later period of the same process. Each period's tables begin with those of the period before, so the longer
/// of two serves both.
pub(super) fn add(sum: &mut Recording, mut later: Recording) {
    fn keep_longer<T>(kept: &mut Vec<T>, other: &mut Vec<T>) {
        let other = std::mem::take(other);
        if other.len() >= kept.len() {
            *kept = other;
        }
    }
    keep_longer(&mut sum.names, &mut later.names);
    keep_longer(&mut sum.modules, &mut later.modules);
    keep_longer(&mut sum.nodes, &mut later.nodes);
    keep_longer(&mut sum.threads, &mut later.threads);
    keep_longer(&mut sum.devices, &mut later.devices);
    keep_longer(&mut sum.cells, &mut later.cells);
    keep_longer(&mut sum.counters, &mut later.counters);
    keep_longer(&mut sum.flop_sums, &mut later.flop_sums);
    later.settled.clear();
    sum.merge(later);
}

/// Leaves in a status only what has happened since an earlier one of the same process.
pub(super) fn subtract(status: &mut Status, before: &Status) {
    /// The words of a counted omission, without its count.
    fn what(omission: &Omission) -> Option<&str> {
        omission.sentence.strip_suffix(&format!(": {}.", omission.count?))
    }
    status.accounting = status.accounting.since(before.accounting);
    let news = std::mem::take(&mut status.omissions).into_iter().filter_map(|now| {
        let earlier =
            before.omissions.iter().find(|earlier| what(earlier).is_some() && what(earlier) == what(&now));
        match (what(&now), earlier) {
            (Some(what), Some(earlier)) => {
                Omission::counted(now.kind(), what, now.count().saturating_sub(earlier.count()))
            }
            // These state an amount, so the same words mean that nothing was added. Others state a lasting condition.
            _ if (now.count.is_some() || now.kind() == OmissionKind::Idle)
                && before.omissions.contains(&now) =>
            {
                None
            }
            _ => Some(now),
        }
    });
    status.omissions = news.collect();
}
