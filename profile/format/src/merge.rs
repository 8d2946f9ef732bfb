//! Adding a checkpoint to a recording. The writer compacts, and the reader loads, with the same function.

use crate::{CounterSum, FlopSum, Recording, Row};

/// The narrowest time bucket is about 4 ms.
const MIN_BUCKET_SHIFT: u32 = 22;
/// The most time buckets that a run is divided into.
const MAX_BUCKETS: u64 = 128;

/// The [`Recording::bucket_shift`] at which `elapsed_ns` fits the bounded number of buckets.
pub fn bucket_shift_for(elapsed_ns: u64) -> u32 {
    (u64::BITS - (elapsed_ns / MAX_BUCKETS).leading_zeros()).max(MIN_BUCKET_SHIFT)
}

impl Row {
    /// Adds the metrics of `other`.
    #[inline]
    pub fn add(&mut self, other: &Row) {
        self.count = self.count.saturating_add(other.count);
        self.gpu_ns = self.gpu_ns.saturating_add(other.gpu_ns);
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.idle_before_ns = self.idle_before_ns.saturating_add(other.idle_before_ns);
        self.idle_after_ns = self.idle_after_ns.saturating_add(other.idle_after_ns);
        self.wait_ns = self.wait_ns.saturating_add(other.wait_ns);
        self.queued_ns = self.queued_ns.saturating_add(other.queued_ns);
        self.host_ns = self.host_ns.saturating_add(other.host_ns);
        self.wall_count = self.wall_count.saturating_add(other.wall_count);
        self.wall_ns = self.wall_ns.saturating_add(other.wall_ns);
        // Zero means "none timed": subtracting one makes it the largest value.
        self.min_ns = self.min_ns.wrapping_sub(1).min(other.min_ns.wrapping_sub(1)).wrapping_add(1);
        self.max_ns = self.max_ns.max(other.max_ns);
    }
}

impl Recording {
    /// Adds a later checkpoint. Entries with equal keys stay apart until [`Recording::compact`].
    pub fn merge(&mut self, mut later: Recording) {
        self.widen_buckets(later.bucket_shift);
        later.widen_buckets(self.bucket_shift);
        self.process = later.process.or(self.process.take());
        self.status = later.status.or(self.status.take());
        self.period = later.period.or(self.period.take());
        self.long_stretches.append(&mut later.long_stretches);
        self.names.append(&mut later.names);
        self.modules.append(&mut later.modules);
        self.nodes.append(&mut later.nodes);
        self.threads.append(&mut later.threads);
        self.devices.append(&mut later.devices);
        self.cells.append(&mut later.cells);
        self.rows.append(&mut later.rows);
        self.bins.append(&mut later.bins);
        self.usage.append(&mut later.usage);
        self.levels.append(&mut later.levels);
        self.changes.append(&mut later.changes);
        self.counters.append(&mut later.counters);
        self.counter_sums.append(&mut later.counter_sums);
        self.flop_sums.append(&mut later.flop_sums);
        self.settled.append(&mut later.settled);
        for mut memory in later.memory {
            let space = memory.space;
            self.memory
                .extract_if(.., |it| it.space == space)
                .for_each(|earlier| memory.keep_peaks_of(earlier));
            self.memory.push(memory);
        }
    }

    /// Makes the time buckets at least `1 << shift` nanoseconds wide.
    pub fn widen_buckets(&mut self, shift: u32) {
        if shift <= self.bucket_shift {
            return;
        }
        let by = shift - self.bucket_shift;
        let rows = self.rows.iter_mut().map(|row| &mut row.bucket);
        let usage = self.usage.iter_mut().map(|usage| &mut usage.bucket);
        let levels = self.levels.iter_mut().map(|level| &mut level.bucket);
        let changes = self.changes.iter_mut().map(|change| &mut change.bucket);
        for bucket in rows.chain(usage).chain(levels).chain(changes) {
            *bucket = bucket.checked_shr(by).unwrap_or(0);
        }
        self.bucket_shift = shift;
    }

    /// Sorts the metric tables by their keys and leaves one entry for each key.
    pub fn compact(&mut self) {
        fold(&mut self.rows, |row| (row.cell, row.bucket), Row::add);
        fold(&mut self.counter_sums, |sum| (sum.cell, sum.counter), CounterSum::add);
        fold(&mut self.flop_sums, |sum| (sum.cell, sum.is_sample), FlopSum::add);
        fold(
            &mut self.settled,
            |settled| settled.slot,
            |sum, settled| sum.count = sum.count.saturating_add(settled.count),
        );
        fold(
            &mut self.bins,
            |bin| (bin.cell, bin.bin),
            |sum, bin| sum.count = sum.count.saturating_add(bin.count),
        );
        fold(
            &mut self.usage,
            |usage| (usage.device, usage.bucket),
            |sum, usage| {
                sum.busy_ns = sum.busy_ns.saturating_add(usage.busy_ns);
                sum.idle_ns = sum.idle_ns.saturating_add(usage.idle_ns);
                sum.exposed_ns = sum.exposed_ns.saturating_add(usage.exposed_ns);
            },
        );
        fold(
            &mut self.levels,
            |level| (level.space, level.bucket),
            |sum, later| {
                sum.max_bytes = sum.max_bytes.max(later.max_bytes);
                sum.last_bytes = later.last_bytes;
            },
        );
        fold(
            &mut self.changes,
            |change| (change.cell, change.bucket),
            |sum, change| sum.bytes = sum.bytes.saturating_add(change.bytes),
        );
        self.changes.retain(|change| change.bytes != 0);
    }
}

/// Combines entries of equal key, in the order in which they were added.
fn fold<T, K: Ord>(entries: &mut Vec<T>, key: impl Fn(&T) -> K, add: impl Fn(&mut T, &T)) {
    entries.sort_by_key(&key);
    entries.dedup_by(|later, sum| {
        let same = key(later) == key(sum);
        if same {
            add(sum, later);
        }
        same
    });
}
