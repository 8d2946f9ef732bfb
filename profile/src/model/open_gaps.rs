//! The idle time of a running program that no operation has ended yet.

use std::collections::{BTreeMap, BTreeSet};

use warpath_format::Usage;

use super::Process;

/// No process's open gap is followed back through more time buckets than this.
const MAX_BUCKETS: u64 = 1024;

impl Process {
    /// Counts as idle the time since each device last worked. Call it only if recording was on throughout.
    pub(crate) fn count_open_gaps(&mut self) {
        let (shift, known_until_ns) = (self.bucket_shift, self.elapsed_ns.saturating_sub(self.unreported_ns));
        let last_bucket = known_until_ns >> shift;
        let work = self.cells.iter().filter(|cell| cell.kind.is_device_work());
        let devices: BTreeSet<_> = work.filter_map(|cell| Some(cell.device? as u32)).collect();
        let mut all: BTreeMap<_, _> =
            self.usage.iter().map(|usage| ((usage.device, usage.bucket), *usage)).collect();
        for device in devices {
            // Gaps are stored a little later than the work that ends them, so the open one starts at the last that is stored.
            let stored = || self.usage.iter().filter(|usage| usage.device == device);
            let start = stored().rfind(|usage| usage.idle_ns > 0).or(stored().next());
            // A window has no usage of a device that stopped before the window opened. In a whole run, it has yet to begin.
            let Some(first) = start.map(|usage| usage.bucket).or(self.window.then_some(0)) else { continue };
            for bucket in first.max(last_bucket.saturating_sub(MAX_BUCKETS))..=last_bucket {
                let span_ns = (known_until_ns - (bucket << shift)).min(1 << shift);
                let usage =
                    all.entry((device, bucket)).or_insert(Usage { device, bucket, ..Usage::default() });
                usage.idle_ns = usage.idle_ns.max(span_ns.saturating_sub(usage.busy_ns));
            }
        }
        self.usage = all.into_values().collect();
    }
}
