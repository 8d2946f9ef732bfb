//! Adds to the recording of a process that has ended what only its journal has.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpath_format::tables::{NO_THREAD, ROOT, Tables};
use warpath_format::{
    Bin, Cell, FrameKind, Kind, Measured, Node, Omission, OmissionKind, Recording, Row, Status,
    bucket_shift_for, marker,
};

use super::layout::{Hindrance, PATHLESS, REFUSED};
use super::read::Contents;

impl Contents {
    /// Whether a recording with this status lacks anything that the journal has.
    pub fn adds_to(&self, status: &Status) -> bool {
        // A process that saved at its end has asked its driver, so the calls that are left were still on a device.
        let is_whole = status.complete && self.calls_made() <= status.accounting.submitted
            || status.calls_kept && !self.is_ahead_of(status);
        self.hindrance.map_or(!is_whole, |hindrance| hindrance != Hindrance::Stopped)
    }

    fn calls_made(&self) -> u64 {
        self.calls.values().fold(0, |sum, &calls| sum.saturating_add(calls))
    }

    /// Whether the process did anything after the checkpoint with this status.
    fn is_ahead_of(&self, status: &Status) -> bool {
        self.calls_made() > status.accounting.submitted || self.heard_ns > status.elapsed_ns
    }

    /// The checkpoint that finishes `recording`, if it needs one. `ending` says how the process ended if that was without
    /// warning, as in "was killed by SIGSEGV". The journal of a light run lacks the calls that were only counted.
    pub fn finish(&self, recording: &Recording, ending: &str, is_light: bool) -> Option<Recording> {
        let mut status = recording.status.clone().unwrap_or_default();
        if !self.adds_to(&status) {
            return None;
        }
        let (made, is_behind) = (self.calls_made(), self.is_ahead_of(&status));
        let cause = match self.hindrance {
            None if status.complete => "they were made while the process was exiting".to_owned(),
            None => format!("the process {ending} before the driver had reported them"),
            Some(Hindrance::SlowDriver) => "the driver did not report them within the exit limit".to_owned(),
            Some(Hindrance::DeviceFault) => {
                "the driver reports nothing after a fault on the device".to_owned()
            }
            Some(Hindrance::Stopped) => return None,
        };

        let mut left: BTreeMap<u32, u64> = self.calls.iter().map(|(&slot, &calls)| (slot, calls)).collect();
        for settled in &recording.settled {
            left.entry(settled.slot).and_modify(|left| *left = left.saturating_sub(settled.count));
        }
        left.remove(&PATHLESS);
        let refused = left.remove(&REFUSED).unwrap_or(0);

        let saved_ns = status.elapsed_ns;
        status.elapsed_ns = saved_ns.max(self.alive_ns);
        let mut addition = Addition::to(recording, self, status.elapsed_ns)?;
        let mut timed = 0;
        for (slot, is_first, measured) in self.measured_since(status.measured)? {
            let Some(left) = left.get_mut(&slot) else { continue };
            if is_first && *left != 0 {
                (*left, timed) = (*left - 1, timed + 1);
            }
            addition.add_measured(slot, measured)?;
        }
        let mut untimed = 0u64;
        for (slot, count) in left.into_iter().filter(|&(_, count)| count != 0) {
            let cell = addition.cell(slot)?;
            addition.add_row(cell, status.elapsed_ns, Row { count, ..Row::default() });
            untimed = untimed.saturating_add(count);
        }

        let counts = &mut status.accounting;
        counts.attributed = counts.attributed.checked_add(timed)?.checked_add(untimed)?;
        counts.untimed = counts.untimed.checked_add(untimed)?;
        counts.failed = counts.failed.checked_add(refused)?;
        let accounted = counts.attributed.checked_add(counts.failed)?;
        counts.submitted = counts.submitted.max(made).max(accounted);
        (counts.unfinished, counts.lost) = (0, counts.submitted - accounted);
        let what = format!("Calls that have no times, and may not all have run, because {cause}");
        status.omissions.extend(Omission::counted(OmissionKind::Times, &what, untimed));
        if !status.complete && (is_behind || timed != 0 || is_light) {
            let seconds = (status.elapsed_ns - saved_ns).max(10_000_000) as f64 / 1e9;
            let sentence = match is_light {
                true => format!("The process {ending}. Most of about its last {seconds:.2} s is lost."),
                false => format!(
                    "The process {ending}. Of about its last {seconds:.2} s, only the operations were kept: not the waits, \
                     ranges, allocations, idle time or timeline."
                ),
            };
            status.omissions.push(Omission::new(OmissionKind::CutShort, sentence));
        }
        status.calls_kept = !status.complete && self.hindrance != Some(Hindrance::SlowDriver);
        Some(Recording { process: self.process.clone(), status: Some(status), ..addition.tables.fresh })
    }
}

/// A checkpoint that is being made from a journal.
struct Addition<'a> {
    recording: &'a Recording,
    journal: &'a Contents,
    tables: Tables,
    /// The recording's ids, by slot and by a lane's own node.
    cells: FxHashMap<u32, u32>,
    nodes: FxHashMap<(u32, u32), u32>,
}

impl<'a> Addition<'a> {
    fn to(recording: &'a Recording, journal: &'a Contents, elapsed_ns: u64) -> Option<Self> {
        let mut tables = Tables::resume(recording)?;
        // A period of a history keeps its own buckets, however long the run has lasted.
        let span_ns = if recording.period.is_some() { 0 } else { elapsed_ns };
        tables.fresh.bucket_shift = recording.bucket_shift.max(bucket_shift_for(span_ns));
        Some(Addition {
            recording,
            journal,
            tables,
            cells: FxHashMap::default(),
            nodes: FxHashMap::default(),
        })
    }

    fn add_row(&mut self, cell: u32, time_ns: u64, row: Row) {
        let fresh = &mut self.tables.fresh;
        fresh.rows.push(Row { cell, bucket: time_ns >> fresh.bucket_shift, ..row });
    }

    /// An operation whose own cell came too late for the recording goes into its call's.
    fn add_measured(&mut self, slot: u32, measured: Measured) -> Option<()> {
        let is_saved = (measured.cell as usize) < self.recording.cells.len();
        let (cell, (row, bin)) =
            (if is_saved { measured.cell } else { self.cell(slot)? }, measured.metrics());
        self.add_row(cell, measured.start_ns, row);
        self.tables.fresh.bins.extend(bin.map(|bin| Bin { cell, bin, count: row.count }));
        Some(())
    }

    fn cell(&mut self, slot: u32) -> Option<u32> {
        if let Some(&cell) = self.cells.get(&slot) {
            return Some(cell);
        }
        let &(lane, about) = self.journal.slots.get(&slot)?;
        let own = self.journal.lanes.get(&lane)?;
        let mut node = self.node(lane, about.node)?;
        if (about.waiting, about.creator) != (0, 0) {
            let [waiting, creator] = [about.waiting, about.creator]
                .map(|mark| self.node((mark >> 32) as u32, mark as u32).unwrap_or(ROOT));
            node = self.tables.graft([node, waiting, creator], about.waiting >> 32 == lane.into());
        }
        // The slots do not tell apart the threads that have had one lane.
        let thread = match own.threads[..] {
            [_, only] => self.tables.thread(only.tid, own.names.get(only.name as usize)?),
            _ => NO_THREAD,
        };
        let cell = Cell {
            node,
            thread,
            kind: Kind::try_from(about.kind).ok()?.into(),
            name: self.name(own, about.name)?,
            device: (self.recording.devices.len() == 1).then_some(0),
            ..Cell::default()
        };
        let id = (self.recording.cells.len() + self.tables.fresh.cells.len()) as u32;
        self.tables.fresh.cells.push(cell);
        self.cells.insert(slot, id);
        Some(id)
    }

    fn name(&mut self, own: &Recording, name: u32) -> Option<u32> {
        Some(self.tables.name(own.names.get(name as usize)?))
    }

    /// The recording's node for one of a lane's.
    fn node(&mut self, lane: u32, mut node: u32) -> Option<u32> {
        let own = self.journal.lanes.get(&lane)?;
        let mut missing = Vec::new();
        while node != ROOT && !self.nodes.contains_key(&(lane, node)) {
            let frame = *own.nodes.get(node as usize).filter(|frame| frame.parent < node)?;
            missing.push((std::mem::replace(&mut node, frame.parent), frame));
        }
        let mut parent = self.nodes.get(&(lane, node)).copied().unwrap_or(ROOT);
        for (node, frame) in missing.into_iter().rev() {
            let (name, file) = (self.name(own, frame.name)?, self.name(own, frame.file)?);
            parent = match FrameKind::try_from(frame.kind) {
                Ok(FrameKind::Native) => {
                    let module = self.tables.module(own.modules.get(frame.module as usize)?.clone());
                    self.tables.child(parent, Node { module, ..frame })
                }
                Ok(FrameKind::Root) | Err(_) => self.tables.marker(parent, marker::UNKNOWN_CODE),
                Ok(_) => self.tables.child(parent, Node { name, file, ..frame }),
            };
            self.nodes.insert((lane, node), parent);
        }
        Some(parent)
    }
}
