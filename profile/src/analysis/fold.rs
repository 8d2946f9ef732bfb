//! Adding processes to an analysis, one at a time.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpath_format::{Accounting, Kind, Shape, Space, is_collective};

use super::distribution::KernelKey;
use super::entry::ByStage;
use super::memory::MemoryFold;
use super::parked::Parking;
use super::stages::Stages;
use super::steps::Extents;
use super::{
    Analysis, Entry, FlopRate, Group, Loop, ProcessTotal, Query, Stage, Usage, findings, stages, steps,
    straggler,
};
use crate::known::{Cause, is_interpreter, multiprocessors, tracing_ns};
use crate::model::{
    Audit, Catalog, Cell, Filter, Grow, Metric, Missing, MissingKind, NameId, PathId, Process, Selector,
};
use crate::read::Profile;
use crate::text::percent;

/// GPU time with no Python frame is remarked on from this part of the whole: one twentieth.
const UNLINKED_SHARE: u64 = 20;

/// What tells entries apart. The last is the address of their attributes, which the entry keeps alive.
type EntryKey = (PathId, Kind, NameId, Option<Shape>, [bool; 2], usize);

/// Builds an [`Analysis`] from processes that need not stay in memory.
pub struct Analyser {
    analysis: Analysis,
    selector: Selector,
    index: FxHashMap<EntryKey, usize>,
    /// One for each of the analysis's entries.
    targets: Vec<Targets>,
    /// There are several processes, so spreads are kept.
    compares: bool,
    memory: [MemoryFold; Space::ALL.len()],
    audit: Audit,
    /// The GPU time of Python processes that has no Python frame above it.
    unlinked_ns: u64,
}

/// The other sums that each cell of an entry is added to.
struct Targets {
    /// The place of its kernel in [`Analysis::kernel_sums`].
    kernel: usize,
    communication: bool,
    /// The entry's slots in the spreads across processes. The first is that of [`Group::SteadyLead`].
    slots: Box<[u32]>,
}

impl Analyser {
    /// Starts an analysis of at most this many processes.
    pub fn new(query: Query, processes: usize) -> Analyser {
        Analyser {
            selector: Selector::new(&query.filter),
            audit: Audit::new(&query.filter),
            analysis: Analysis { query, ..Analysis::default() },
            index: FxHashMap::default(),
            targets: Vec::new(),
            compares: processes > 1,
            memory: Default::default(),
            unlinked_ns: 0,
        }
    }

    /// Adds a process, if the filter chooses it.
    pub fn add(&mut self, catalog: &Catalog, process: &Process) {
        let filter = &self.analysis.query.filter;
        if !filter.has_process(process.pid, process.rank) {
            return;
        }
        // A part from the middle of a run has no start-up and no teardown.
        let stages =
            if filter.has_whole_run(process) { Stages::of(process, catalog) } else { Stages::default() };
        let mut total = self.describe(process, &stages);
        let mut extents = Extents::default();
        let mut runs_python = is_interpreter(process.command.split(' ').next().unwrap_or(""));
        let mut outside_python_ns = 0;
        let parking = Parking::of(process, catalog);
        let used = || process.usage.iter().map(|usage| usage.bucket);
        let amid_work = used().min().unwrap_or(0).saturating_add(1)..=used().max().unwrap_or(0);
        for cell in &process.cells {
            let rows = self.selector.rows(process, cell);
            // A peak is of the whole run, whichever period is chosen.
            let peak_bytes = if self.analysis.query.metric == Metric::Peak { cell.peak_bytes } else { 0 };
            if rows.is_empty() && peak_bytes == 0 || !self.selector.has_cell(catalog, process, cell) {
                continue;
            }
            let mut sums = ByStage::default();
            sums.steady.peak_bytes = peak_bytes;
            rows.iter().for_each(|row| sums.add(stages.at(row.bucket), &row.into()));
            let (whole, steady) = (sums.of(Stage::Whole), sums.steady);

            let index = self.entry(catalog, cell, parking.is_parked(process, cell, catalog));
            let (entry, targets) = (&mut self.analysis.entries[index], &self.targets[index]);
            entry.stages.merge(&sums);
            if let Some(estimate) = process.estimate(cell, whole.gpu_ns) {
                entry.estimate.get_or_insert_default().add(&estimate);
            }
            entry.rate.add(&FlopRate::of(process, cell, &whole));
            let steady_rows = || rows.iter().filter(|row| stages.at(row.bucket) == Stage::Steady);
            extents.add(cell, steady_rows(), process.bucket_shift);
            entry.lone_gaps_ns.grow(stages::lone_gap_ns(steady_rows(), process.bucket_shift));
            if cell.kind == Kind::Build {
                for row in steady_rows().filter(|row| amid_work.contains(&row.bucket)) {
                    entry.amid_work.count.grow(row.count);
                    entry.amid_work.host_ns.grow(row.host_ns);
                }
            }
            total.count(entry, targets.communication, &whole, &steady);
            runs_python |= entry.flags.python;
            // A compiler tunes kernels on threads of its own, and no line could be given for those.
            let is_linked = entry.flags.python || entry.cause() == Some(Cause::Compile);
            outside_python_ns.grow(if is_linked { 0 } else { whole.gpu_ns });
            self.analysis.kernel_sums[targets.kernel].add(process, cell);
            if let Some((&steady_lead, slots)) = targets.slots.split_first() {
                let metric = self.analysis.query.metric;
                self.analysis.spreads.add(steady_lead, metric.of(cell.kind, &steady));
                let value = metric.of(cell.kind, &whole);
                slots.iter().for_each(|&slot| self.analysis.spreads.add(slot, value));
            }
        }
        extents.finish(&mut self.analysis);
        let place = self.analysis.processes.len();
        self.analysis.spreads.close(place, total.devices > 0);
        for memory in &process.memory {
            let fold = &mut self.memory[memory.space() as usize];
            fold.add(catalog, (place, process), memory, &mut self.selector);
        }
        self.audit.add(catalog, process);
        self.unlinked_ns.grow(if runs_python { outside_python_ns } else { 0 });
        add_accounting(&mut self.analysis.accounting, &process.accounting);
        if let Some(check) = process.unwind_check {
            let sum = self.analysis.unwind_check.get_or_insert_default();
            sum.checked.grow(check.checked);
            sum.disagreements.grow(check.disagreements);
        }
        self.analysis.processes.push(total);
    }

    /// Draws the conclusions. `missing` is what the reader found the profile as a whole to lack.
    pub fn finish(self, catalog: &Catalog, missing: Vec<Missing>) -> Analysis {
        let mut analysis = self.analysis;
        analysis.missing = self.audit.finish(catalog, missing);
        [analysis.device_memory, analysis.host_memory, analysis.pinned_memory, analysis.tensor_memory] =
            self.memory.map(MemoryFold::finish);
        stages::agree(&mut analysis);
        analysis.steps = steps::find(&analysis, catalog);
        // Stragglers and findings weigh cells against the devices' idle time. A filter on paths cannot divide that time, so
        // neither is looked for under one.
        if !analysis.query.filter.limits_paths() {
            analysis.straggler = straggler::find(&analysis.processes);
            analysis.findings = findings::find(&analysis, catalog);
            findings::withhold_the_doubtful(&mut analysis);
        }
        analysis.sentence_on_errors().into_iter().for_each(|missing| analysis.missing.add(missing));
        let gpu_ns = analysis.total(Metric::GpuTime, Stage::Whole);
        if self.unlinked_ns > gpu_ns / UNLINKED_SHARE {
            let sentence = format!(
                "{} of the GPU time has no Python line above it: it was launched from threads with no link to \
                 the caller, and is shown on their native paths.",
                percent(self.unlinked_ns, gpu_ns)
            );
            analysis.missing.add(Missing::new(MissingKind::Remark, sentence));
        }
        analysis
    }

    fn describe(&self, process: &Process, stages: &Stages) -> ProcessTotal {
        let start_ns = |bucket| process.bucket_span(bucket).start;
        let loops = stages.loops.iter().map(|it| Loop {
            period_ns: start_ns(it.buckets.start)..start_ns(it.buckets.end),
            usage: Usage::default(),
            path: it.heaviest,
        });
        let mut total = ProcessTotal {
            index: process.index,
            pid: process.pid,
            rank: process.rank,
            label: process.label(),
            host: process.host.clone(),
            command: process.command.clone(),
            start_ns: process.start_ns,
            elapsed_ns: process.elapsed_ns,
            complete: process.complete,
            window: process.window,
            running: process.running,
            sampled: process.sampled,
            accounting: process.accounting,
            passed_calls: process.passed_calls,
            steady_from_ns: stages.loops.first().map(|first| start_ns(first.buckets.start)),
            loops: loops.collect(),
            tracing_ns: (process.devices.iter().map(|it| tracing_ns(&it.backend, &it.name)).min().flatten())
                .filter(|_| process.passed_calls == 0),
            multiprocessors: process
                .devices
                .iter()
                .map(|it| multiprocessors(&it.backend, &it.name))
                .min()
                .flatten(),
            ..ProcessTotal::default()
        };
        let filter = &self.analysis.query.filter;
        let by_device = process.usage.chunk_by(|a, b| a.device == b.device);
        for usage in by_device.filter(|usage| filter.has_device(&process.devices[usage[0].device as usize])) {
            total.devices += 1;
            for usage in usage.iter().filter(|usage| filter.has_bucket(process, usage.bucket)) {
                let sum = match stages.at(usage.bucket) {
                    Stage::Startup => &mut total.startup,
                    Stage::Whole | Stage::Steady => &mut total.steady,
                    Stage::Teardown => &mut total.teardown,
                };
                let used = Usage { busy_ns: usage.busy_ns, idle_ns: usage.idle_ns };
                *sum = sum.plus(used);
                if let Some(index) = stages.loop_at(usage.bucket) {
                    total.loops[index].usage = total.loops[index].usage.plus(used);
                }
                total.exposed_ns = total.exposed_ns.saturating_add(usage.exposed_ns);
                let end_ns = process.bucket_span(usage.bucket).start.saturating_add(used.span_ns());
                total.work_end_ns = total.work_end_ns.max(end_ns);
            }
        }
        total
    }

    fn entry(&mut self, catalog: &Catalog, cell: &Cell, parked: bool) -> usize {
        let &Cell { path, kind, name, shape, pageable, .. } = cell;
        *self
            .index
            .entry((path, kind, name, shape, [pageable, parked], Arc::as_ptr(&cell.attributes) as usize))
            .or_insert_with(|| {
                let Analysis { query, entries, spreads, kernel_sums, .. } = &mut self.analysis;
                let (lead, serialised) = (catalog.lead_of(path, kind), catalog.is_serialised(path));
                let shown = if query.all_frames { path } else { catalog.readable(path) };
                let above = catalog.beginnings(shown);
                let groups = [
                    Group::SteadyLead(lead),
                    Group::Lead(lead),
                    Group::Name(kind, name),
                    Group::At(shown, kind, name),
                ];
                let groups = groups.into_iter().chain(above.map(Group::Below)).take_while(|_| self.compares);
                let kernel = kernel_sums.entry(KernelKey { kind, name, shape, serialised });
                self.targets.push(Targets {
                    kernel: kernel.index(),
                    communication: kind == Kind::Kernel && is_collective(catalog.name(name).as_bytes()),
                    slots: groups.map(|group| spreads.slot(group)).collect(),
                });
                kernel.or_default();
                let (flags, attributes) = (catalog.flags(path), cell.attributes.clone());
                entries.push(Entry {
                    path,
                    lead,
                    kind,
                    name,
                    shape,
                    pageable,
                    serialised,
                    parked,
                    attributes,
                    flags,
                    ..Entry::default()
                });
                entries.len() - 1
            })
    }
}

fn add_accounting(sum: &mut Accounting, more: &Accounting) {
    sum.submitted.grow(more.submitted);
    sum.attributed.grow(more.attributed);
    sum.failed.grow(more.failed);
    sum.unfinished.grow(more.unfinished);
    sum.lost.grow(more.lost);
    sum.unmatched.grow(more.unmatched);
    sum.untimed.grow(more.untimed);
    sum.lost_unknown |= more.lost_unknown;
}

impl Analysis {
    /// Analyses a profile that is in memory.
    pub fn of(profile: &Profile, filter: &Filter) -> Analysis {
        let mut analyser = Analyser::new(Query::of(filter), profile.processes.len());
        profile.processes.iter().for_each(|process| analyser.add(&profile.catalog, process));
        analyser.finish(&profile.catalog, profile.missing_under(filter))
    }
}
