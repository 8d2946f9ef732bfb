//! Choosing part of a profile.

use std::ops::{Range, RangeInclusive};

use regex_lite::Regex;
use rustc_hash::FxHashMap;
use warpath_format::{DevicePeak, FrameKind, Memory, Row};

use super::{Catalog, Cell, Counters, Device, Frame, Metrics, NameId, Phase, Process, Thread};
use crate::text::file_name;

/// Which part of a profile to look at. The default is all of it, and every field that is set must match.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Filter {
    /// Only the processes with these ids.
    pub pids: Vec<u32>,
    /// Only these ranks.
    pub ranks: Vec<RangeInclusive<u32>>,
    /// Only threads with this id or name.
    pub thread: Option<String>,
    /// Only work on this device, as `0` or `cuda:0`. What happened on the host is kept.
    pub device: Option<String>,
    /// Only what happened inside the range of this name.
    pub range: Option<String>,
    /// Only cells whose name matches, or on whose path a function, `file:line` or module does.
    pub focus: Option<Pattern>,
    /// Only what was done for this layer, or one inside it: see [`crate::Layer::is_within`].
    pub layer: Option<String>,
    /// Only what was done in this phase of a training step.
    pub phase: Option<Phase>,
    /// Only time buckets whose middle is at or after this time on the profile's clock.
    pub from_ns: Option<u64>,
    /// Only time buckets whose middle is before this time.
    pub to_ns: Option<u64>,
}

impl Filter {
    /// The same part, from this time on the profile's clock.
    pub fn since(&self, from_ns: u64) -> Filter {
        Filter { from_ns: Some(from_ns), ..self.clone() }
    }

    /// Whether a process is chosen.
    pub fn has_process(&self, pid: u32, rank: Option<u32>) -> bool {
        let ranked = rank.is_some_and(|rank| self.ranks.iter().any(|ranks| ranks.contains(&rank)));
        (self.pids.is_empty() || self.pids.contains(&pid)) && (self.ranks.is_empty() || ranked)
    }

    /// Whether a thread is chosen.
    fn has_thread(&self, thread: &Thread) -> bool {
        self.thread.as_ref().is_none_or(|wanted| *wanted == thread.name || wanted.parse() == Ok(thread.tid))
    }

    /// Whether a device is chosen.
    pub(crate) fn has_device(&self, device: &Device) -> bool {
        self.device
            .as_ref()
            .is_none_or(|wanted| wanted.parse() == Ok(device.ordinal) || *wanted == device.label())
    }

    /// The peak of one of a process's memory spaces, or of the chosen device's part of it.
    pub(crate) fn peak(&self, process: &Process, memory: &Memory) -> DevicePeak {
        if self.device.is_none() || memory.devices.is_empty() {
            let Memory { peak_bytes, peak_ns, reserved_peak_bytes, reserved_bytes, .. } = *memory;
            return DevicePeak {
                device: None,
                peak_bytes,
                peak_ns,
                at_peak: memory.at_peak.clone(),
                reserved_peak_bytes,
                reserved_bytes,
            };
        }
        let chosen = memory.devices.iter().filter(|peak| self.has_peak(process, peak));
        chosen.max_by_key(|peak| peak.peak_bytes).cloned().unwrap_or_default()
    }

    /// Whether a peak is that of a chosen device, or of memory that may lie on any.
    pub(crate) fn has_peak(&self, process: &Process, peak: &DevicePeak) -> bool {
        peak.device.is_none_or(|device| self.has_device(&process.devices[device as usize]))
    }

    /// Whether a moment on the profile's clock is chosen.
    pub(crate) fn has_time(&self, ns: u64) -> bool {
        self.from_ns.is_none_or(|from| from <= ns) && self.to_ns.is_none_or(|to| ns < to)
    }

    /// Whether one of a process's time buckets is chosen.
    pub(crate) fn has_bucket(&self, process: &Process, bucket: u64) -> bool {
        let span = process.bucket_span(bucket);
        let middle = span.start.midpoint(span.end);
        // All that is left after a cut lies inside it, though a bucket at its edge may reach out.
        let inside = |cut: &Range<u64>| middle.min(cut.end.saturating_sub(1)).max(cut.start);
        self.has_time(process.cut.as_ref().map_or(middle, inside))
    }

    /// Whether it chooses a period.
    pub(crate) fn limits_time(&self) -> bool {
        self.from_ns.is_some() || self.to_ns.is_some()
    }

    /// Whether a process's figures are those of its whole run, and not of a period, a window or a stretch of a history.
    pub(crate) fn has_whole_run(&self, process: &Process) -> bool {
        !self.limits_time() && !process.window && process.cut.is_none()
    }

    /// A cell's hardware counters. They are kept for the whole run only, so a period has none.
    pub(crate) fn counters(&self, process: &Process, cell: &Cell) -> Counters {
        if self.limits_time() { Counters::default() } else { Counters::of(process, cell) }
    }

    /// Whether it chooses among the cells of a device, whose busy and idle time cannot be split so.
    pub(crate) fn limits_paths(&self) -> bool {
        self.thread.is_some()
            || self.range.is_some()
            || self.focus.is_some()
            || self.layer.is_some()
            || self.phase.is_some()
    }

    /// The same processes, devices and period, with every cell of theirs.
    pub(crate) fn on_all_paths(&self) -> Filter {
        Filter { thread: None, range: None, focus: None, layer: None, phase: None, ..self.clone() }
    }
}

/// A regular expression, as [`Filter::focus`] takes.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    /// Compiles it, or says what is wrong with it.
    pub fn new(text: &str) -> Result<Pattern, String> {
        Regex::new(text).map(Pattern).map_err(|error| error.to_string())
    }

    /// The text that it was compiled from.
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

/// A cell, with its metrics summed over the chosen period.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Operation<'a> {
    /// Its process.
    pub process: &'a Process,
    /// The cell, which may be of any kind.
    pub cell: &'a Cell,
    /// The sums.
    pub metrics: Metrics,
}

/// Applies a [`Filter`] to the cells of one catalog, matching each frame and path only once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selector {
    filter: Filter,
    frames: Vec<Matched>,
    paths: Vec<Matched>,
    names: FxHashMap<NameId, bool>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Matched {
    range: bool,
    focus: bool,
}

impl Selector {
    /// Starts with nothing matched.
    pub(crate) fn new(filter: &Filter) -> Selector {
        Selector { filter: filter.clone(), ..Selector::default() }
    }

    /// The filter.
    pub(crate) fn filter(&self) -> &Filter {
        &self.filter
    }

    /// Whether a cell is chosen, at any time.
    pub(crate) fn has_cell(&mut self, catalog: &Catalog, process: &Process, cell: &Cell) -> bool {
        let filter = &self.filter;
        let placed = filter.has_process(process.pid, process.rank)
            && filter.has_thread(&process.threads[cell.thread])
            && cell.device.is_none_or(|device| filter.has_device(&process.devices[device]))
            && filter.phase.is_none_or(|phase| cell.attributes.phase == Some(phase))
            && filter
                .layer
                .as_ref()
                .is_none_or(|wanted| cell.attributes.layer.as_ref().is_some_and(|it| it.is_within(wanted)));
        if !placed || (filter.range.is_none() && filter.focus.is_none()) {
            return placed;
        }
        self.catch_up(catalog);
        let matched = self.paths[cell.path.index()];
        let focused = self.filter.focus.as_ref().is_none_or(|Pattern(focus)| {
            matched.focus
                || *self.names.entry(cell.name).or_insert_with(|| focus.is_match(catalog.name(cell.name)))
        });
        focused && (self.filter.range.is_none() || matched.range)
    }

    /// The rows of a cell that lie in the chosen period.
    pub(crate) fn rows<'a>(&self, process: &'a Process, cell: &Cell) -> &'a [Row] {
        let rows = process.rows(cell);
        if !self.filter.limits_time() {
            return rows;
        }
        let chosen = |row: &Row| self.filter.has_bucket(process, row.bucket);
        let rest = &rows[rows.iter().position(chosen).unwrap_or(rows.len())..];
        &rest[..rest.partition_point(chosen)]
    }

    /// A cell with its sums, if it is chosen and has any row in the chosen period.
    pub(crate) fn select<'a>(
        &mut self,
        catalog: &Catalog,
        process: &'a Process,
        cell: &'a Cell,
    ) -> Option<Operation<'a>> {
        let rows = if self.has_cell(catalog, process, cell) { self.rows(process, cell) } else { &[] };
        // In a part of a run, some holders of the peak have no rows. None then has its share, so that no sum is short.
        let is_whole_run = self.filter.has_whole_run(process);
        let mut metrics =
            Metrics { peak_bytes: if is_whole_run { cell.peak_bytes } else { 0 }, ..Metrics::default() };
        rows.iter().for_each(|row| metrics.add(&row.into()));
        (!rows.is_empty()).then_some(Operation { process, cell, metrics })
    }

    /// Matches what the catalog has gained since the last call.
    fn catch_up(&mut self, catalog: &Catalog) {
        if self.paths.len() == catalog.paths().len() {
            return;
        }
        for frame in &catalog.frames()[self.frames.len()..] {
            self.frames.push(self.match_frame(frame));
        }
        for path in catalog.paths().skip(self.paths.len()) {
            self.paths.push(catalog.split(path).map_or_else(Matched::default, |(parent, frame)| {
                let (above, here) = (self.paths[parent.index()], self.frames[frame.index()]);
                Matched { range: above.range || here.range, focus: above.focus || here.focus }
            }));
        }
    }

    fn match_frame(&self, frame: &Frame) -> Matched {
        let focus = self.filter.focus.as_ref().is_some_and(|Pattern(focus)| {
            // The folders that tell two files apart may be shown only once a later process has been read.
            let with_folders = || Some(format!("{}:{}", frame.file.as_ref()?, frame.line?));
            focus.is_match(&frame.function)
                || focus.as_str().contains('/') && with_folders().is_some_and(|place| focus.is_match(&place))
                || frame
                    .location()
                    .is_some_and(|location| focus.is_match(&location) || focus.is_match(file_name(&location)))
                || frame.module_name().is_some_and(|module| focus.is_match(module))
        });
        let range = frame.kind == FrameKind::Range && self.filter.range.as_deref() == Some(&frame.function);
        Matched { range, focus }
    }
}
