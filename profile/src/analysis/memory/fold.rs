//! Adds up one memory space over the processes.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use warpath_format::{Holder, Memory, Space};

use super::growth::{self, Work};
use super::holders::Describer;
use super::pools::Pools;
use super::uses::{DeviceUse, FailedAllocation, Holding, MemoryUse};
use crate::known::Category;
use crate::model::{Attributes, Catalog, Grow, NameId, Numbered, PathId, Process, Selector};

/// The most failed allocations that are kept, from all processes together.
const MAX_FAILURES: usize = 64;

/// Keeps the latest failed allocations, in their order, and trials only if there is room left. `key` says whether one
/// is a trial, and gives its time.
pub(crate) fn limit_failures<T>(failures: &mut Vec<T>, key: impl Fn(&T) -> (bool, u64)) {
    if failures.len() > MAX_FAILURES {
        let mut numbered = Vec::from_iter(failures.drain(..).enumerate());
        numbered.sort_by_key(|(_, failure)| (key(failure).0, Reverse(key(failure).1)));
        numbered.truncate(MAX_FAILURES);
        numbered.sort_by_key(|&(number, _)| number);
        failures.extend(numbered.into_iter().map(|(_, failure)| failure));
    }
}

#[derive(Default)]
struct Holdings(BTreeMap<(PathId, NameId, usize, Option<Category>), Holding>);

impl Holdings {
    fn of(holdings: impl IntoIterator<Item = Holding>) -> Vec<Holding> {
        let mut sums = Holdings::default();
        holdings.into_iter().for_each(|held| sums.add(held));
        sums.sorted()
    }

    fn add(&mut self, more: Holding) {
        let key = (more.path, more.name, more.attributes, more.category);
        let sum = self.0.entry(key).or_insert(Holding { bytes: 0, count: 0, ..more });
        sum.bytes.grow(more.bytes);
        sum.count.grow(more.count);
        sum.growing |= more.growing;
    }

    fn sorted(self) -> Vec<Holding> {
        let mut holdings: Vec<_> = self.0.into_values().collect();
        holdings.sort_by_key(|holding| Reverse(holding.bytes));
        holdings
    }
}

#[derive(Default)]
pub(in crate::analysis) struct MemoryFold {
    sum: Option<MemoryUse>,
    attributes: Numbered<Arc<Attributes>>,
    leaks: Holdings,
    cached: Holdings,
    live: Holdings,
}

impl MemoryFold {
    pub(in crate::analysis) fn add(
        &mut self,
        catalog: &Catalog,
        (place, process): (usize, &Process),
        memory: &Memory,
        selector: &mut Selector,
    ) {
        let pools = Pools::of(catalog, process, memory);
        let mut describer = Describer::new(catalog, process, memory, &pools, &mut self.attributes);
        let sum = self.sum.get_or_insert_with(|| MemoryUse {
            peak_process: place,
            devices: Some(Vec::new()),
            ..MemoryUse::default()
        });
        sum.pools.add(&pools);
        if memory.space() != Space::Host && memory.allocations > 0 && memory.devices.is_empty() {
            sum.devices = None;
        }
        if let Some(devices) = &mut sum.devices {
            let chosen = memory.devices.iter().filter(|peak| selector.filter().has_peak(process, peak));
            devices.extend(chosen.map(|peak| DeviceUse {
                process: place,
                device: peak.device.map(|device| process.devices[device as usize].label()),
                peak_bytes: peak.peak_bytes,
                peak_ns: process.start_ns.saturating_add(peak.peak_ns),
                reserved_peak_bytes: peak.reserved_peak_bytes,
            }));
        }
        let peak = selector.filter().peak(process, memory);
        let mut is_chosen = |cell: u32| selector.has_cell(catalog, process, &process.cells[cell as usize]);
        sum.allocations.grow(memory.allocations);
        sum.frees.grow(memory.frees);
        sum.unmatched_frees.grow(memory.unmatched_frees);
        sum.failed.grow(memory.failed);
        sum.lost_records.grow(memory.lost_records);
        sum.reserved_peak_bytes = sum.reserved_peak_bytes.max(peak.reserved_peak_bytes);
        if peak.peak_bytes > sum.peak_bytes {
            (sum.peak_bytes, sum.peak_process) = (peak.peak_bytes, place);
            sum.peak_ns = process.start_ns.saturating_add(peak.peak_ns);
            let chosen = peak.at_peak.iter().filter(|holder| is_chosen(holder.cell));
            sum.at_peak = Holdings::of(chosen.map(|holder| describer.holding(holder)));
        }
        for failure in memory.failures.iter().filter(|failure| is_chosen(failure.cell)) {
            let request = describer.holding(&Holder { cell: failure.cell, bytes: failure.bytes, count: 1 });
            sum.failures.push(FailedAllocation {
                request,
                time_ns: process.start_ns.saturating_add(failure.time_ns),
                process: place,
                device: process.cells[failure.cell as usize]
                    .device
                    .map(|device| process.devices[device].label()),
                live_bytes: failure.live_bytes,
                reserved_bytes: failure.reserved_bytes,
                is_trial: pools.is_trial(catalog, request.path),
                holders: Holdings::of(failure.holders.iter().map(|holder| describer.holding(holder))),
            });
        }
        limit_failures(&mut sum.failures, |failure| (failure.is_trial, failure.time_ns));
        let chosen = |holder: &Holder| is_chosen(holder.cell).then(|| describer.holding(holder));
        for (growth, holdings) in growth::of_tensors(catalog, process, memory, chosen) {
            sum.growth.push(growth);
            holdings.into_iter().for_each(|held| self.leaks.add(held));
        }
        let work = LazyCell::new(|| Work::of(process));
        for holder in memory.live.iter().filter(|holder| holder.count > 0 && is_chosen(holder.cell)) {
            let held = describer.holding(holder);
            // A script has no need to free its tensors before it ends.
            if memory.space() == Space::Tensors {
                self.live.add(held);
                continue;
            }
            match (Holding { growing: holder.count > 1 && work.grew(process, holder), ..held }) {
                held if held.cache.is_some() => self.cached.add(held),
                held if process.has_exited() => self.leaks.add(held),
                held => self.live.add(held),
            }
        }
    }

    pub(in crate::analysis) fn finish(self) -> Option<MemoryUse> {
        let (leaks, cached, live) = (self.leaks.sorted(), self.cached.sorted(), self.live.sorted());
        let mut sum =
            MemoryUse { leaks, cached, live, attributes: self.attributes.into_iter().collect(), ..self.sum? };
        sum.growth.sort_by_key(|growth| Reverse(growth.bytes));
        Some(sum)
    }
}
