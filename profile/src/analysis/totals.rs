//! The result of an analysis.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{Accounting, Kind, Space, UnwindCheck};

use super::distribution::{KernelKey, KernelSums};
use super::spread::Spreads;
use super::{Entry, Finding, Group, Loop, MemoryUse, ProcessTotal, Spread, Stage, Straggler, Usage};
use crate::known::Framework;
use crate::model::{Account, Filter, Metric, MissingKind, NameId, NumberedMap, total};

/// What to analyse.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Query {
    /// The part of the profile.
    pub filter: Filter,
    /// What trees and [`Spread`]s measure.
    pub metric: Metric,
    /// Trees keep every frame, rather than readable paths.
    pub all_frames: bool,
}

impl Query {
    /// This part of a profile, by GPU time and on readable paths.
    pub fn of(filter: &Filter) -> Query {
        Query { filter: filter.clone(), ..Query::default() }
    }
}

/// The chosen part of a profile, summed up.
#[derive(Debug, Default)]
pub struct Analysis {
    /// What was asked for.
    pub query: Query,
    /// The chosen processes.
    pub processes: Vec<ProcessTotal>,
    /// What became of all the calls of those processes, whatever paths and period were chosen.
    pub accounting: Accounting,
    /// Present if any process checked its unwinder.
    pub unwind_check: Option<UnwindCheck>,
    /// Their cells, merged across processes, threads and devices.
    pub entries: Vec<Entry>,
    /// Device memory, if it was tracked.
    pub device_memory: Option<MemoryUse>,
    /// The blocks that frameworks handed out from their pools of device memory, if any were seen.
    pub tensor_memory: Option<MemoryUse>,
    /// Pinned host memory, if it was tracked apart from device memory.
    pub pinned_memory: Option<MemoryUse>,
    /// Host memory, if it was tracked.
    pub host_memory: Option<MemoryUse>,
    /// The time per step, where frame marks or a repeating range mark steps.
    pub steps: Option<Steps>,
    /// The rank that the others wait for.
    pub straggler: Option<Straggler>,
    /// What is worth changing, by the time at stake. A healthy program has none.
    pub findings: Vec<Finding>,
    /// All that was not measured or is in doubt, each process's own included.
    pub missing: Account,
    /// For each range and frame mark, the steady state's GPU time before it first occurs and after it last does.
    pub(super) gpu_ns_beside_steps: FxHashMap<(Kind, NameId), u64>,
    pub(super) spreads: Spreads,
    pub(super) kernel_sums: NumberedMap<KernelKey, KernelSums>,
}

impl Analysis {
    /// One memory space, if it was tracked.
    pub fn memory(&self, space: Space) -> Option<&MemoryUse> {
        match space {
            Space::Device => self.device_memory.as_ref(),
            Space::Tensors => self.tensor_memory.as_ref(),
            Space::Pinned => self.pinned_memory.as_ref(),
            _ => self.host_memory.as_ref(),
        }
    }

    /// The frameworks that held some of the driver's memory in a pool whose blocks were not recorded.
    pub(crate) fn unseen_pools(&self, memory: &MemoryUse) -> BTreeSet<&'static Framework> {
        let pools = memory.at_peak.iter().chain(&memory.cached).filter(|held| held.is_pool);
        let is_seen = |framework: &Framework| framework.shows_tensors && self.tensor_memory.is_some();
        pools.filter_map(|held| held.cache).filter(|framework| !is_seen(framework)).collect()
    }

    /// Each memory space that was tracked.
    pub fn memories(&self) -> impl Iterator<Item = (Space, &MemoryUse)> {
        Space::ALL.into_iter().filter_map(|space| Some((space, self.memory(space)?)))
    }

    /// The highest peak of any chosen device: of tensors if there are any, and else of device memory.
    pub(crate) fn peak_bytes(&self) -> u64 {
        let memory = self.tensor_memory.as_ref().or(self.device_memory.as_ref());
        memory.map_or(0, |memory| {
            memory
                .devices
                .as_ref()
                .map_or(memory.peak_bytes, |all| all.iter().fold(0, |most, it| it.peak_bytes.max(most)))
        })
    }

    /// A metric's total over a stage.
    pub fn total(&self, metric: Metric, stage: Stage) -> u64 {
        total(self.entries.iter().map(|entry| metric.of(entry.kind, &entry.metrics(stage))))
    }

    /// Busy and idle time over a stage, summed over [`Analysis::devices`]. Choosing paths does not change it.
    pub fn usage(&self, stage: Stage) -> Usage {
        self.processes.iter().fold(Usage::default(), |sum, process| sum.plus(process.usage(stage)))
    }

    /// The processes that ran work on a device.
    pub(crate) fn device_users(&self) -> impl Iterator<Item = &ProcessTotal> {
        self.processes.iter().filter(|process| process.devices > 0)
    }

    /// How many devices ran work, where each process counts its own.
    pub fn devices(&self) -> u64 {
        total(self.processes.iter().map(|process| process.devices))
    }

    /// When the last process reached its steady state; `None` if the run has no stages.
    pub fn steady_from_ns(&self) -> Option<u64> {
        self.processes.iter().filter_map(|process| process.steady_from_ns).max()
    }

    /// When the first process began its teardown; `None` if none had one to speak of.
    pub fn steady_to_ns(&self) -> Option<u64> {
        let torn_down = self.processes.iter().filter(|process| process.teardown.span_ns() > 0);
        let ends = torn_down.filter_map(|process| Some(process.loops.last()?.period_ns.end));
        // Processes that ran one after the other have no steady state in common.
        ends.min().filter(|&end| Some(end) > self.steady_from_ns())
    }

    /// The unbroken stretches of the steady state; none if the run has no stages. Several processes have one in common.
    pub(crate) fn steady_periods_ns(&self) -> Vec<Range<u64>> {
        if self.device_users().count() > 1 {
            let to_ns =
                self.steady_to_ns().or(self.processes.iter().map(|process| process.work_end_ns).max());
            return Vec::from_iter(self.steady_from_ns().zip(to_ns).map(|(from, to)| from..to));
        }
        let unbroken = self.loops().chunk_by(|before, after| before.period_ns.end == after.period_ns.start);
        unbroken.map(|loops| loops[0].period_ns.start..loops[loops.len() - 1].period_ns.end).collect()
    }

    /// The process whose steady state is the longest.
    pub(crate) fn steadiest(&self) -> Option<&ProcessTotal> {
        self.processes.iter().max_by_key(|process| process.steady.span_ns())
    }

    /// The loops of the process whose steady state is the longest.
    pub fn loops(&self) -> &[Loop] {
        self.steadiest().map_or(&[], |process| &process.loops)
    }

    /// How the query's metric varies across the processes that used a device; `None` unless there are several.
    pub fn spread(&self, group: Group) -> Option<Spread> {
        self.spreads.get(group)
    }

    /// How many hosts the processes ran on. Times on different hosts agree only as well as their clocks do.
    pub fn hosts(&self) -> usize {
        self.processes.iter().map(|process| &process.host).collect::<FxHashSet<_>>().len()
    }

    /// Whether work is missing or untimed, so that a device may have been busy where it seems idle.
    pub(crate) fn may_hide_work(&self) -> bool {
        let kinds = [MissingKind::Work, MissingKind::Lost, MissingKind::Untimed, MissingKind::Other];
        kinds.into_iter().any(|kind| self.missing.has(kind))
    }

    /// Whether any process could say what its host was doing while a device sat idle.
    pub fn sampled(&self) -> bool {
        self.processes.iter().any(|process| process.sampled)
    }
}

/// The steps of the steady state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steps {
    /// The frame mark or range that marks them.
    pub name: String,
    /// How many there were, in all processes together.
    pub count: u64,
    /// The mean wall-clock time of one, which lasts until its work on the device has ended.
    pub wall_ns: u64,
    /// The mean time that the host spent in one. It is shorter if the host runs ahead of the device.
    pub host_ns: u64,
    /// The mean device time of one.
    pub gpu_ns: u64,
}
