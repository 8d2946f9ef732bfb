//! Making a [`Process`] of a checked recording: its attributes, its estimates, and what it lacks.

use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{self as format, FrameKind, ReadError, Recording};

use super::checkpoints::Checked;
use super::folder::Listed;
use super::history::Joined;
use super::link::{Linker, find_figures, text};
use super::losses::missing_from;
use super::openmp::join_workers;
use super::running::is_running_here;
use super::{estimates, inputs};
use crate::known::{is_openmp, peak_flops};
use crate::model::limits::MAX_LABEL_BYTES;
use crate::model::{Catalog, Cell, Counter, Device, Missing, MissingKind, Process, Thread};
use crate::text::clipped;

impl Linker {
    /// Fails if the recording is over one of the [`crate::model::limits`].
    pub(super) fn link(
        &mut self,
        entry: Listed,
        checked: Checked,
        joined: Option<Joined>,
    ) -> Result<Process, ReadError> {
        let Checked { mut recording, bytes, damage } = checked;
        let Joined { start_ns, cut, timelines, missing } = joined.unwrap_or_else(|| Joined {
            start_ns: entry.start_ns,
            cut: None,
            timelines: vec![(entry.path.with_extension(format::TIMELINE_EXTENSION), entry.start_ns)],
            missing: Vec::new(),
        });
        self.catalog.size.admit(bytes, self.symbols.bytes());
        let identity = recording.process.take().unwrap_or(entry.identity);
        let status = recording.status.take().unwrap_or_default();
        let mut cells = self.cells(&recording, &String::from_utf8_lossy(&identity.directory))?;
        self.count_spelled(&recording, &cells)?;
        let ends_in_inputs = |cell: &format::Cell| {
            recording.nodes.get(cell.node as usize).is_some_and(|node| node.kind() == FrameKind::Inputs)
        };
        let is_seen: Vec<_> = recording.cells.iter().map(ends_in_inputs).collect();
        // This walks each path, so it waits until the paths are known to be within the limits.
        for cell in &mut cells {
            cell.attributes = self.attributes.of(&self.catalog, cell.path, cell.kind, cell.name);
            cell.path = self.catalog.bare(cell.path);
            if cell.kind.is_device_work()
                && !cell.attributes.sources.is_empty()
                && !self.catalog.is_serialised(cell.path)
            {
                cell.path = self.catalog.compiled_from(cell.path, &cell.attributes.sources);
            }
        }
        let has_inputs = is_seen.contains(&true);
        let uncounted =
            has_inputs.then(|| inputs::extend(&mut cells, &is_seen, &recording, &self.catalog)).flatten();
        let is_light = recording.is_light();
        let estimates =
            is_light.then(|| estimates::fill_in(&mut recording, &mut cells, status.elapsed_ns)).flatten();
        if has_inputs || is_light {
            inputs::merge_equal(&mut cells, &mut recording);
            find_figures(&mut cells, &recording);
        }
        let is_intact = damage.is_none() && !entry.unwritten;
        let complete = status.complete && is_intact;
        // A file that merely stops short is what a kill, or a checkpoint under way, leaves.
        let damage = damage.filter(|damage| !matches!(damage, ReadError::Truncated)).map(|damage| {
            let file = entry.path.file_name().unwrap_or_default().to_string_lossy();
            Missing::new(MissingKind::File, format!("Only the start of {file} could be read: {damage}."))
        });
        let name = |id| clipped(&text(&recording, id), MAX_LABEL_BYTES).into_owned();
        let device = |device: &format::Device| Device {
            backend: name(device.backend),
            ordinal: device.ordinal,
            name: name(device.name),
        };
        let counter = |counter: &format::Counter| Counter {
            name: name(counter.name).into(),
            unit: name(counter.unit).into(),
            meaning: counter.meaning(),
            additive: counter.additive,
        };
        let uses_openmp =
            recording.modules.iter().any(|module| is_openmp(&String::from_utf8_lossy(&module.path)));
        let mut process = Process {
            index: entry.index,
            file: entry.path,
            pid: identity.pid,
            rank: identity.rank,
            command: String::from_utf8_lossy(&identity.arguments.join(&b' ')).into_owned(),
            start_ns,
            cut,
            timelines,
            start_unix_ns: identity.start_unix_ns,
            elapsed_ns: status.elapsed_ns,
            unreported_ns: status.unreported_ns,
            complete,
            calls_kept: status.calls_kept && is_intact,
            window: status.window,
            running: !complete && is_running_here(&identity),
            host: clipped(&identity.host, MAX_LABEL_BYTES).into_owned(),
            accounting: status.accounting,
            is_light,
            passed_calls: estimates.as_ref().map_or(0, |estimates| estimates.passed_calls),
            missing: Vec::new(),
            unwind_check: status.unwind_check,
            sampled: status.sampled,
            threads: recording
                .threads
                .iter()
                .map(|thread| Thread { tid: thread.tid, name: name(thread.name) })
                .collect(),
            devices: recording.devices.iter().map(device).collect(),
            counters: recording.counters.iter().map(counter).collect(),
            counter_sums: recording.counter_sums,
            cells,
            bucket_shift: recording.bucket_shift,
            usage: recording.usage,
            memory: recording.memory,
            levels: recording.levels,
            changes: recording.changes,
            rows: recording.rows,
            bins: recording.bins,
        };
        set_peaks(&mut process, &self.catalog);
        process.share_out_peaks();
        process.missing = missing_from(&process, status);
        process.missing.extend(damage.into_iter().chain(uncounted).chain(missing));
        if uses_openmp {
            let unjoined = join_workers(&mut self.catalog, &mut process);
            process.missing.extend(unjoined);
            // The workers' paths have grown.
            self.catalog.size.check()?;
            self.count_spelled(&Recording::default(), &process.cells)?;
        }
        let estimated = estimates.map(estimates::Estimates::missing);
        process.missing.extend(estimated.into_iter().flatten());
        self.note_unnamed_leads(&process);
        Ok(process)
    }

    fn note_unnamed_leads(&mut self, process: &Process) {
        let work = process.cells.iter().filter(|cell| cell.kind.is_device_work());
        let leads =
            work.filter_map(|cell| self.catalog.lead(cell.path).line).map(|id| self.catalog.frame(id));
        let modules: FxHashSet<_> =
            leads.filter(|it| it.is_unnamed()).filter_map(|it| it.module.as_deref()).collect();
        modules.into_iter().for_each(|module| self.symbols.leads_unnamed(module));
    }
}

/// Gives each cell that has FLOPs its device's peak. Inputs are seen for only some launches, but a kernel always takes one type.
fn set_peaks(process: &mut Process, catalog: &Catalog) {
    let dtype = |cell: &Cell| {
        let inputs = cell.attributes.inputs.as_ref().filter(|_| cell.flops.is_some())?;
        Some((cell.name, inputs.iter().find(|tensor| tensor.dtype.contains("float"))?.dtype.clone()))
    };
    let dtypes: FxHashMap<_, _> = process.cells.iter().filter_map(dtype).collect();
    for cell in process.cells.iter_mut().filter(|cell| cell.flops.is_some()) {
        let known = cell.device.zip(dtypes.get(&cell.name));
        cell.peak_flops = known.and_then(|(device, dtype)| {
            peak_flops(&process.devices[device].name, dtype, catalog.name(cell.name))
        });
    }
}
