//! Totals by kernel, wherever it was launched.

use std::cmp::Reverse;

use warpath_format::{Kind, Shape};

use super::distribution::{Distribution, KernelKey};
use super::{Analysis, Doubt, Entry, Stage};
use crate::model::{Counters, Metrics, NameId, NumberedMap, total};

/// All the operations of one kind and name.
#[derive(Clone, Debug, Default)]
pub struct KernelTotal {
    /// A kernel, copy, fill, map or other work.
    pub kind: Kind,
    /// Its name.
    pub name: NameId,
    /// Its launch size, where totals are split by it.
    pub shape: Option<Shape>,
    /// These launches were run alone, to be counted exactly. The kernel's other launches have a total of their own.
    pub serialised: bool,
    /// The sums.
    pub metrics: Metrics,
    /// Its durations. They are kept for the whole run only, so this is empty where a period was chosen.
    distribution: Distribution,
    /// Its hardware counters, which are kept for the whole run only.
    pub counters: Counters,
    pub(crate) doubt: Doubt,
}

impl KernelTotal {
    /// The duration that this share of the operations do not exceed, to within 6.25% and within the exact minimum
    /// and maximum. It is `None` if none was timed, or a period was chosen.
    pub fn percentile(&self, percent: u8) -> Option<u64> {
        Some(self.distribution.percentile(percent)?.max(self.metrics.min_ns).min(self.metrics.max_ns))
    }

    /// The mean duration of the operations that were timed.
    pub fn mean_ns(&self) -> u64 {
        let timed = total(self.distribution.0.values().copied());
        self.metrics.gpu_ns / if timed > 0 { timed } else { self.metrics.count.max(1) }
    }
}

impl Analysis {
    /// The device work of each kind and name, and if asked of each launch size, heaviest first.
    pub fn kernels(&self, by_shape: bool) -> Vec<KernelTotal> {
        let key = |key: KernelKey| KernelKey { shape: key.shape.filter(|_| by_shape), ..key };
        let mut totals = NumberedMap::default();
        for entry in self.entries.iter().filter(|entry| entry.kind.is_device_work()) {
            let (&Entry { kind, name, serialised, .. }, shape) = (entry, entry.shape.filter(|_| by_shape));
            let new = KernelTotal { kind, name, shape, serialised, ..KernelTotal::default() };
            let total = totals.entry(KernelKey { kind, name, shape, serialised }).or_insert(new);
            total.metrics.add(&entry.metrics(Stage::Whole));
            total.doubt.add(Doubt::of(entry));
        }
        for (&stored, sums) in self.kernel_sums.iter().filter(|_| !self.query.filter.limits_time()) {
            if let Some(total) = totals.get_mut(&key(stored)) {
                sums.durations.0.iter().for_each(|(&bin, &count)| total.distribution.add(bin, count));
                total.counters.add(&sums.counters);
            }
        }
        let mut totals: Vec<_> = totals.into_values().collect();
        // A period can hold a part of the gap beside an operation, and not the operation itself.
        totals
            .retain(|total| total.metrics.count > 0 || self.query.metric.of(total.kind, &total.metrics) > 0);
        totals.sort_by_key(|total| Reverse(self.query.metric.of(total.kind, &total.metrics)));
        totals
    }
}
