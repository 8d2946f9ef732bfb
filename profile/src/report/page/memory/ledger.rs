//! The blocks of one memory space, by the page's cells.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use warpath_format::{DevicePeak, Holder, Memory, Space};

use super::history::History;
use crate::analysis::{Analyser, MemoryUse, Pools, Query, limit_failures};
use crate::model::{Catalog, Filter, Grow, PathId, Process};
use crate::text::shown;

/// Finds the page's cell for a cell of the process that is being read.
pub(in crate::report::page) trait Placing {
    fn is_chosen(&mut self, cell: u32) -> bool;

    /// The page's cell, which is made if there is none.
    fn place(&mut self, cell: u32) -> usize;

    fn place_if_chosen(&mut self, cell: u32) -> Option<usize> {
        self.is_chosen(cell).then(|| self.place(cell))
    }
}

#[derive(Default)]
pub(in crate::report::page) struct Ledger {
    /// This, `levels` and `history` are those of the process with the highest peak.
    pub(super) peak: Option<Peak>,
    pub(super) levels: Vec<Level>,
    pub history: Option<History>,
    /// The highest peak of each device among the processes, by its label.
    pub(super) devices: BTreeMap<Option<String>, Peak>,
    /// By cell, and by whether the process ran to its end.
    pub(super) live: BTreeMap<(usize, bool), Blocks>,
    /// The cells whose tensors grew for a while, whether or not that is a leak.
    pub(super) climbing: BTreeSet<usize>,
    pub(super) failures: Vec<Failure>,
    pub(super) has_exited: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Blocks {
    pub cell: usize,
    pub bytes: u64,
    pub count: u64,
}

#[derive(Default)]
pub(super) struct Peak {
    pub bytes: u64,
    pub time_ns: u64,
    pub reserved_bytes: Option<u64>,
    pub chosen: Vec<Blocks>,
    /// The bytes of every holder, chosen or not.
    pub by_path: Vec<(PathId, u64)>,
    /// The analysis of this device alone, where that of the whole may know nothing of the holders at this peak.
    pub analysed: Option<MemoryUse>,
}

pub(super) struct Failure {
    pub request: Blocks,
    pub time_ns: u64,
    pub is_trial: bool,
    pub live_bytes: Option<u64>,
    pub reserved_bytes: Option<u64>,
    /// Chosen or not, since all of them had a part in it.
    pub holders: Vec<Blocks>,
}

#[derive(Serialize)]
pub(super) struct Level {
    from: u64,
    to: u64,
    max: u64,
    last: u64,
}

impl Ledger {
    pub(in crate::report::page) fn absorb(
        &mut self,
        catalog: &Catalog,
        process: &Process,
        memory: &Memory,
        filter: &Filter,
        placing: &mut impl Placing,
    ) {
        self.has_exited |= process.has_exited();
        for peak in memory.devices.iter().filter(|peak| filter.has_peak(process, peak)) {
            let device = peak.device.map(|device| process.devices[device as usize].label());
            let label = device.as_deref().map(shown);
            if self.devices.get(&label).is_none_or(|known| known.bytes < peak.peak_bytes) {
                let is_one_of_several = memory.devices.len() > 1 || !self.devices.is_empty();
                let needs_categories = memory.space() == Space::Tensors && is_one_of_several;
                let analysed = needs_categories.then(|| tensors_on(device, catalog, process)).flatten();
                self.devices.insert(label, Peak { analysed, ..Peak::of(process, peak, placing) });
            }
        }
        let peak = filter.peak(process, memory);
        if self.peak.as_ref().is_none_or(|known| known.bytes < peak.peak_bytes) {
            self.peak = Some(Peak::of(process, &peak, placing));
            self.history = History::of(process, memory, filter, |cell| placing.place_if_chosen(cell));
            let levels = process.levels.iter().filter(|level| level.space == memory.space).map(|level| {
                let span = process.bucket_span(level.bucket);
                Level { from: span.start, to: span.end, max: level.max_bytes, last: level.last_bytes }
            });
            self.levels = levels.collect();
        }
        for more in chosen(&memory.live, placing).into_iter().filter(|blocks| blocks.count > 0) {
            let empty = Blocks { cell: more.cell, ..Blocks::default() };
            let sum = self.live.entry((more.cell, process.has_exited())).or_insert(empty);
            sum.bytes.grow(more.bytes);
            sum.count.grow(more.count);
        }
        self.climbing.extend(memory.climbs.iter().filter_map(|climb| placing.place_if_chosen(climb.cell)));
        let pools = LazyCell::new(|| Pools::of(catalog, process, memory));
        let failures = memory.failures.iter().filter_map(|failure| {
            let request =
                Blocks { cell: placing.place_if_chosen(failure.cell)?, bytes: failure.bytes, count: 1 };
            let blocks = |&Holder { cell, bytes, count }| Blocks { cell: placing.place(cell), bytes, count };
            Some(Failure {
                request,
                time_ns: process.start_ns.saturating_add(failure.time_ns),
                is_trial: pools.is_trial(catalog, process.cells[failure.cell as usize].path),
                live_bytes: failure.live_bytes,
                reserved_bytes: failure.reserved_bytes,
                holders: failure.holders.iter().map(blocks).collect(),
            })
        });
        self.failures.extend(failures);
        limit_failures(&mut self.failures, |failure| (failure.is_trial, failure.time_ns));
    }
}

impl Peak {
    fn of(process: &Process, peak: &DevicePeak, placing: &mut impl Placing) -> Peak {
        Peak {
            bytes: peak.peak_bytes,
            time_ns: process.start_ns.saturating_add(peak.peak_ns),
            reserved_bytes: peak.reserved_peak_bytes,
            chosen: chosen(&peak.at_peak, placing),
            by_path: peak.at_peak.iter().map(|it| (process.cells[it.cell as usize].path, it.bytes)).collect(),
            analysed: None,
        }
    }
}

fn chosen(holders: &[Holder], placing: &mut impl Placing) -> Vec<Blocks> {
    let blocks =
        |&Holder { cell, bytes, count }| Some(Blocks { cell: placing.place_if_chosen(cell)?, bytes, count });
    holders.iter().filter_map(blocks).collect()
}

fn tensors_on(device: Option<String>, catalog: &Catalog, process: &Process) -> Option<MemoryUse> {
    let mut analyser = Analyser::new(Query::of(&Filter { device, ..Filter::default() }), 1);
    analyser.add(catalog, process);
    analyser.finish(catalog, Vec::new()).tensor_memory
}
