//! What a *history* stores: a run that starts a new file for each period of wall-clock time.
//!
//! A period's file is a recording with all of its process's tables and status so far, and only the metrics that were
//! reported during that period. Ids and times mean the same in all periods of a process.

use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::{Accounting, LongStretch, Reach, Recording, Row, Usage, bucket_shift_for};

/// The folder in a profile that holds a folder for each period, named for its start in milliseconds since the Unix epoch.
pub const PERIODS_FOLDER: &str = "periods";
/// How the name of an empty file in that folder starts. The rest is the time before which periods were deleted on purpose.
pub const DELETED_PREFIX: &str = "deleted-before-";

/// The folder of the period of a profile that starts at this time.
pub fn period_folder(profile: &Path, start_unix_ms: u64) -> PathBuf {
    profile.join(PERIODS_FOLDER).join(start_unix_ms.to_string())
}

impl LongStretch {
    fn book(&self, bucket: u64, ns: u64, recording: &mut Recording) {
        let times = |rate: u64| rate.saturating_mul(ns);
        recording.rows.extend(self.row.map(|row| Row {
            cell: row.cell,
            bucket,
            idle_before_ns: times(row.idle_before_ns),
            idle_after_ns: times(row.idle_after_ns),
            wait_ns: times(row.wait_ns),
            host_ns: times(row.host_ns),
            ..Row::default()
        }));
        recording.usage.extend(self.usage.map(|usage| Usage {
            device: usage.device,
            bucket,
            busy_ns: times(usage.busy_ns),
            idle_ns: times(usage.idle_ns),
            exposed_ns: usage.exposed_ns.saturating_mul(ns as i64),
        }));
    }
}

impl Recording {
    /// Divides its long stretches among the time buckets, which are first widened to fit the longest.
    pub fn spread_long_stretches(&mut self) {
        let stretches = std::mem::take(&mut self.long_stretches);
        let longest = stretches.iter().map(|stretch| stretch.end_ns.saturating_sub(stretch.start_ns)).max();
        self.widen_buckets(longest.map_or(0, bucket_shift_for));
        let shift = self.bucket_shift;
        for stretch in stretches.iter().filter(|stretch| stretch.start_ns < stretch.end_ns) {
            for bucket in stretch.start_ns >> shift..=(stretch.end_ns - 1) >> shift {
                let ns = stretch.end_ns.min((bucket + 1) << shift) - stretch.start_ns.max(bucket << shift);
                stretch.book(bucket, ns, self);
            }
        }
    }

    /// The stretches of time that its metrics lie in, in no order.
    pub fn times(&self) -> impl Iterator<Item = Range<u64>> {
        let buckets =
            self.rows.iter().map(|row| row.bucket).chain(self.usage.iter().map(|usage| usage.bucket));
        let buckets = buckets.map(|bucket| bucket << self.bucket_shift..(bucket + 1) << self.bucket_shift);
        buckets.chain(self.long_stretches.iter().map(|stretch| stretch.start_ns..stretch.end_ns))
    }
}

impl Reach {
    /// The least reach that holds this one and a stretch of time.
    pub fn with(self, time: Range<u64>) -> Reach {
        Reach { first_ns: self.first_ns.min(time.start), last_ns: self.last_ns.max(time.end) }
    }
}

impl Accounting {
    /// The counts of calls since `base`. A call that was unfinished then has ended since, and so counts as submitted since.
    pub fn since(self, base: Accounting) -> Accounting {
        let ended = base.attributed.saturating_add(base.failed).saturating_add(base.lost.min(self.lost));
        Accounting {
            submitted: self.submitted.saturating_sub(ended),
            attributed: self.attributed.saturating_sub(base.attributed),
            failed: self.failed.saturating_sub(base.failed),
            lost: self.lost.saturating_sub(base.lost),
            unmatched: self.unmatched.saturating_sub(base.unmatched),
            untimed: self.untimed.saturating_sub(base.untimed),
            ..self
        }
    }
}
