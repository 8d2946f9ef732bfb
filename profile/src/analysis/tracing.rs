//! An estimate of the idle time that is of warpath's own making.
//!
//! Tracing makes each launch a few microseconds slower. That idles a device only where it waits for the next launch, so
//! it can be no more than the short gaps before those launches.

use super::{Analysis, Entry};
use crate::known::PYTHON_PATH_NS;
use crate::model::total;

/// In a tight loop the caches stay warm, and tracing from Python takes no more than this part of the time: a quarter.
const LARGEST_SHARE: u64 = 4;

impl Analysis {
    /// How much of the steady state's idle time tracing is estimated to have caused. It is `None` if the cost of tracing
    /// has not been measured for some device's driver.
    pub fn tracing_idle_ns(&self) -> Option<u64> {
        self.tracing_idle_ns_of(self.entries.iter())
    }

    /// The same for the gaps before some entries.
    pub(super) fn tracing_idle_ns_of<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Option<u64> {
        let native_ns = self.device_users().map(|process| process.tracing_ns).min()??;
        // A graph's nodes are not launched one by one.
        let is_launched = |entry: &&Entry| entry.kind.is_device_work() && entry.lead.replay.is_none();
        let close = || self.entries.iter().filter(is_launched).filter(|entry| entry.call_gaps_ns() > 0);
        let span_ns = total(close().flat_map(|entry| [entry.call_gaps_ns(), entry.stages.steady.gpu_ns]));
        let period_ns = span_ns / total(close().map(|entry| entry.stages.steady.count)).max(1);
        let python_ns = (period_ns / LARGEST_SHARE).clamp(native_ns, native_ns + PYTHON_PATH_NS);
        Some(total(entries.filter(is_launched).map(|entry| {
            let each_ns = if entry.flags.python { python_ns } else { native_ns };
            entry.stages.steady.count.saturating_mul(each_ns).min(entry.call_gaps_ns())
        })))
    }
}
