//! A memory space as the page is sent it: the ledger's blocks, with what the analysis has concluded of them.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use warpath_format::Space;

use super::history::History;
use super::ledger::{Blocks, Failure, Ledger, Level, Peak};
use crate::analysis::{Analysis, Holding, MemoryUse};
use crate::known::{Category, Framework};
use crate::model::{Attributes, Catalog, NameId, PathId, total};
use crate::report::memory_sentences;
use crate::report::page::cell::MergedCells;
use crate::report::page::tables::Interner;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::report::page) struct MemoryData {
    allocations: u64,
    frees: u64,
    unmatched_frees: u64,
    failed: u64,
    lost_records: u64,
    /// What leaked on all paths, whichever are chosen; `None` unless a process was seen to exit or tensors piled up.
    leaked: Option<Leaked>,
    #[serde(flatten)]
    peak: PeakData,
    devices: Vec<DeviceData>,
    leaks: Vec<Held>,
    cached: Vec<Held>,
    live: Vec<Held>,
    failures: Vec<FailureData>,
    /// A sentence about each pool whose blocks were not recorded.
    unseen_pools: Vec<String>,
    levels: Vec<Level>,
    history: Option<HistoryData>,
}

#[derive(Serialize)]
struct Leaked {
    bytes: u64,
    count: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PeakData {
    peak_bytes: u64,
    peak_time: u64,
    reserved_bytes: Option<u64>,
    /// The part of the peak that lay in no framework's pool.
    outside_pools: u64,
    at_peak: Vec<Held>,
}

#[derive(Serialize)]
struct DeviceData {
    device: Option<String>,
    #[serde(flatten)]
    peak: PeakData,
}

#[derive(Serialize)]
struct Held {
    cell: usize,
    holder: usize,
    bytes: u64,
    count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    category: Option<String>,
    /// Present if it piled up as the program worked, as in `gains 12 MiB a step`.
    #[serde(skip_serializing_if = "Option::is_none")]
    growth: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FailureData {
    #[serde(flatten)]
    request: Held,
    time: u64,
    /// A library was only trying, and had another way to go on.
    is_trial: bool,
    state: Option<String>,
    holders: Vec<Held>,
}

#[derive(Serialize)]
struct HistoryData {
    start: u64,
    end: u64,
    width: f64,
    tracks: Vec<TrackData>,
}

#[derive(Serialize)]
struct TrackData {
    cell: usize,
    holder: usize,
    last: u64,
    changes: Vec<(u64, i64)>,
}

/// What the analysis tells holdings apart by.
type Origin<'a> = (PathId, NameId, &'a Attributes);

fn origin<'a>(memory: &'a MemoryUse, held: &Holding) -> Origin<'a> {
    (held.path, held.name, memory.attributes(held))
}

impl MemoryData {
    /// `None` if the space was not tracked. `analysis` must be of all paths, whichever the ledger has.
    pub(in crate::report::page) fn of(
        space: Space,
        ledger: Ledger,
        analysis: &Analysis,
        cells: &MergedCells,
        interner: &mut Interner,
    ) -> Option<MemoryData> {
        let analysed = analysis.memory(space)?;
        let of_devices = ledger.devices.values().filter_map(|peak| peak.analysed.as_ref());
        let mut describer = Describer::new(analysed, of_devices, cells, interner);
        let has_tensors = analysis.tensor_memory.is_some();

        let [leaks, cached, live] = match space {
            Space::Tensors => [describer.piled_up(&ledger), Vec::new(), Vec::new()],
            _ => describer.left_over(&ledger),
        };
        let leaked = Leaked {
            bytes: total(analysed.leaks.iter().map(|held| held.bytes)),
            count: total(analysed.leaks.iter().map(|held| held.count)),
        };
        // A pool that is refused memory frees some and tries again. If that fails too, its tensors have the failure.
        let is_told = |failure: &&Failure| !has_tensors || describer.pool_of(failure.request.cell).is_none();
        let failures: Vec<_> = ledger.failures.iter().filter(is_told).collect();
        Some(MemoryData {
            allocations: analysed.allocations,
            frees: analysed.frees,
            unmatched_frees: analysed.unmatched_frees,
            failed: analysed.failed,
            lost_records: analysed.lost_records,
            leaked: (ledger.has_exited || leaked.count > 0).then_some(leaked),
            peak: describer.peak(ledger.peak.as_ref()?),
            devices: (ledger.devices.iter())
                .map(|(device, peak)| DeviceData { device: device.clone(), peak: describer.peak(peak) })
                .collect(),
            leaks,
            cached,
            live,
            failures: failures.into_iter().map(|failure| describer.failure(failure)).collect(),
            unseen_pools: analysis
                .unseen_pools(analysed)
                .into_iter()
                .map(memory_sentences::unseen_pool)
                .collect(),
            history: ledger.history.map(|history| describer.history(history)),
            levels: ledger.levels,
        })
    }
}

/// Looks up what the analysis has said of each cell's blocks.
struct Describer<'a, 'b> {
    catalog: &'b Catalog,
    analysed: &'a MemoryUse,
    cells: &'a MergedCells,
    interner: &'a mut Interner<'b>,
    categories: FxHashMap<Origin<'a>, Option<Category>>,
}

impl<'a, 'b> Describer<'a, 'b> {
    fn new(
        analysed: &'a MemoryUse,
        of_devices: impl Iterator<Item = &'a MemoryUse>,
        cells: &'a MergedCells,
        interner: &'a mut Interner<'b>,
    ) -> Self {
        let (catalog, mut categories) = (interner.catalog(), FxHashMap::default());
        for memory in [analysed].into_iter().chain(of_devices) {
            let at_failures = memory.failures.iter().map(|failure| &failure.holders);
            let lists = [&memory.at_peak, &memory.leaks, &memory.cached, &memory.live];
            for held in lists.into_iter().chain(at_failures).flatten() {
                categories.entry(origin(memory, held)).or_insert(held.category);
            }
        }
        Describer { catalog, analysed, cells, interner, categories }
    }

    fn origin_of(&self, cell: usize) -> Origin<'a> {
        let (key, _) = self.cells.get_index(cell).expect("the ledger holds only cells that were placed");
        (key.path, key.name, &key.attributes)
    }

    fn pool_at(&self, path: PathId) -> Option<&'static Framework> {
        self.analysed.pools.at(self.catalog, path)
    }

    fn pool_of(&self, cell: usize) -> Option<&'static Framework> {
        self.pool_at(self.origin_of(cell).0)
    }

    fn holder(&mut self, cell: usize) -> usize {
        let (path, name, _) = self.origin_of(cell);
        let pool = self.pool_at(path);
        self.interner.holder(path, name, pool)
    }

    fn held(&mut self, &Blocks { cell, bytes, count }: &Blocks) -> Held {
        let category = self.categories.get(&self.origin_of(cell)).copied().flatten();
        Held {
            cell,
            holder: self.holder(cell),
            bytes,
            count,
            category: category.map(Category::label),
            growth: None,
        }
    }

    fn peak(&mut self, peak: &Peak) -> PeakData {
        let outside = peak.by_path.iter().filter(|&&(path, _)| self.pool_at(path).is_none());
        PeakData {
            peak_bytes: peak.bytes,
            peak_time: peak.time_ns,
            reserved_bytes: peak.reserved_bytes,
            outside_pools: total(outside.map(|&(_, bytes)| bytes)),
            at_peak: peak.chosen.iter().map(|blocks| self.held(blocks)).collect(),
        }
    }

    /// The tensors that piled up as the program worked, each at its most.
    fn piled_up(&mut self, ledger: &Ledger) -> Vec<Held> {
        let cells: FxHashMap<_, _> =
            ledger.climbing.iter().map(|&cell| (self.origin_of(cell), cell)).collect();
        let (analysed, catalog) = (self.analysed, self.catalog);
        let leaks = analysed.leaks.iter().filter_map(|leak| {
            let blocks =
                Blocks { cell: *cells.get(&origin(analysed, leak))?, bytes: leak.bytes, count: leak.count };
            let line = analysed.growth.iter().find(|line| catalog.lead(line.path) == catalog.lead(leak.path));
            Some(Held { growth: line.map(|line| format!("gains {}", line.gain)), ..self.held(&blocks) })
        });
        leaks.collect()
    }

    /// Divides the blocks that are still held into leaks, frameworks' own, and those that may yet be freed.
    fn left_over(&mut self, ledger: &Ledger) -> [Vec<Held>; 3] {
        let MemoryUse { leaks, cached, live, .. } = self.analysed;
        let origins = |list: &'a [Holding], test: fn(&&Holding) -> bool| -> FxHashSet<_> {
            list.iter().filter(test).map(|held| origin(self.analysed, held)).collect()
        };
        let [is_leaked, is_cached] = [leaks, cached].map(|list| origins(list, |_| true));
        let growing = [leaks, cached, live].map(|list| origins(list, |held| held.growing));
        let [mut leaks, mut cached, mut live] = <[Vec<_>; 3]>::default();
        for (&(cell, has_exited), blocks) in &ledger.live {
            let origin = self.origin_of(cell);
            // A pool grows as a matter of course.
            let grows = growing.iter().any(|set| set.contains(&origin)) && self.pool_of(cell).is_none();
            let list = match is_cached.contains(&origin) {
                true => &mut cached,
                false if has_exited && is_leaked.contains(&origin) => &mut leaks,
                false => &mut live,
            };
            list.push(Held { growth: grows.then(|| "growing".to_owned()), ..self.held(blocks) });
        }
        [leaks, cached, live]
    }

    fn failure(&mut self, failure: &Failure) -> FailureData {
        FailureData {
            is_trial: failure.is_trial,
            request: self.held(&failure.request),
            time: failure.time_ns,
            state: memory_sentences::state_at_failure(
                failure.request.bytes,
                failure.live_bytes,
                failure.reserved_bytes,
            ),
            holders: failure.holders.iter().map(|blocks| self.held(blocks)).collect(),
        }
    }

    fn history(&mut self, History { start_ns, end_ns, shift, tracks }: History) -> HistoryData {
        let tracks = tracks.into_iter().map(|(cell, track)| TrackData {
            cell,
            holder: self.holder(cell),
            last: track.last_bytes,
            changes: track.changes,
        });
        HistoryData { start: start_ns, end: end_ns, width: f64::from(shift).exp2(), tracks: tracks.collect() }
    }
}
