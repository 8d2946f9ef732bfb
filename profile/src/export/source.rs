//! Handing the chosen part of each process to an exporter, and keeping note of what is missing.

use std::io;

use super::{Error, Format, Request, Table};
use crate::model::{
    Account, Audit, Catalog, Cell, Filter, Metric, Metrics, Missing, MissingKind, Operation, PathId, Process,
    Selector,
};
use crate::read::{Event, Reader};
use crate::text::duration;

/// The most sentences about what is missing that follow an export.
const MAX_NOTES: usize = 8;

/// A profile that is being exported. Errors of reading travel inside [`io::Error`]s.
pub(super) struct Source<'a> {
    pub request: Request<'a>,
    reader: Option<Reader>,
    /// What is missing, once the source has been read.
    missing: Account,
    chosen_processes: usize,
    has_chosen_cells: bool,
    has_cells: bool,
    timelines: usize,
    /// The end of the last process, on the profile's clock.
    end_ns: u64,
    is_history: bool,
}

/// The chosen part of one process.
pub(super) struct Part<'a> {
    pub catalog: &'a Catalog,
    pub process: &'a Process,
    pub filter: &'a Filter,
    /// The chosen cells of every kind that have a row in the chosen period.
    pub operations: Vec<Operation<'a>>,
    /// For each cell, whether it is chosen at any time.
    chosen: Vec<bool>,
    all_frames: bool,
    /// What the timelines so far lack.
    missing: &'a mut Vec<Missing>,
    timelines: &'a mut usize,
}

impl<'a> Source<'a> {
    pub(super) fn open(request: Request<'a>) -> Result<Source<'a>, Error> {
        let mut reader = Reader::open(request.dir, request.options)?;
        reader.retain(request.filter);
        reader.require_match()?;
        Ok(Source {
            request,
            chosen_processes: reader.remaining(),
            is_history: reader.stretch().is_some(),
            reader: Some(reader),
            missing: Account::default(),
            has_chosen_cells: false,
            has_cells: false,
            timelines: 0,
            end_ns: 0,
        })
    }

    /// Visits each chosen process, by rank and then by start, and returns the catalog of them all.
    pub(super) fn read(&mut self, mut visit: impl FnMut(&mut Part) -> io::Result<()>) -> io::Result<Catalog> {
        let mut reader = self.reader.take().expect("an export reads its source once");
        let Request { filter, all_frames, progress, .. } = self.request;
        let mut selector = Selector::new(filter);
        let (mut audit, mut of_timelines) = (Audit::new(filter), Vec::new());
        reader.visit(progress, |catalog, process| {
            let cells = process.cells.iter();
            let chosen: Vec<_> =
                cells.clone().map(|cell| selector.has_cell(catalog, process, cell)).collect();
            let operations = cells.filter_map(|cell| selector.select(catalog, process, cell)).collect();
            self.has_cells |= !chosen.is_empty();
            self.has_chosen_cells |= chosen.contains(&true);
            self.end_ns = self.end_ns.max(process.end_ns());
            audit.add(catalog, process);
            let (missing, timelines) = (&mut of_timelines, &mut self.timelines);
            visit(&mut Part { catalog, process, filter, operations, chosen, all_frames, missing, timelines })
        })?;
        let (catalog, missing) = reader.finish().map_err(wrap)?;
        self.missing = audit.finish(&catalog, missing);
        of_timelines.into_iter().for_each(|missing| self.missing.add(missing));
        Ok(catalog)
    }

    /// After [`Source::read`]: fails if no process had a timeline, and notes it if only some had.
    pub(super) fn require_timeline(&mut self) -> io::Result<()> {
        let (with, all) = (self.timelines, self.chosen_processes);
        if with == 0 && all > 0 {
            return Err(io::Error::other(Error::NoTimeline(self.request.dir.to_owned())));
        }
        if with < all {
            let sentence = format!("Only {with} of {all} processes have a timeline.");
            self.missing.add(Missing::new(MissingKind::Timeline, sentence));
        }
        Ok(())
    }

    /// What the profile lacks. If the export in some format is empty, its reason comes first.
    pub(super) fn notes(&self, empty: Option<Format>) -> Vec<String> {
        let is_empty = empty.is_some();
        let empty = empty.map(|format| format!("The export is empty: {}.", self.why_empty(format)));
        // A timeline is chosen by exact times, so it can have entries in a period that holds no time bucket.
        let has_entries = !is_empty && self.timelines > 0 && self.has_chosen_cells;
        let is_said = |kind| match kind {
            MissingKind::Nothing | MissingKind::NoWork => is_empty,
            kind => kind == MissingKind::NoMatch && has_entries,
        };
        empty.into_iter().chain(self.missing.sentences(MAX_NOTES, |kind| !is_said(kind))).collect()
    }

    fn why_empty(&self, format: Format) -> String {
        if self.chosen_processes == 0 && self.is_history {
            return "no process was recording at that time".to_owned();
        } else if self.chosen_processes == 0 {
            return "the program used no GPU while it was recorded".to_owned();
        } else if !self.has_cells {
            return "the program did no GPU work while it was recorded".to_owned();
        } else if !self.has_chosen_cells {
            return "nothing matches the filters".to_owned();
        }
        let wanted = match format {
            Format::Folded(Metric::HostAllocated) => "host allocations (`run -e host-memory`)".to_owned(),
            Format::Folded(metric) => format!("value for the metric {metric}"),
            Format::Csv(Table::Host) | Format::Parquet(Table::Host) | Format::ParquetByRank(Table::Host) => {
                "ranges, frame marks, builds, samples or allocations".to_owned()
            }
            Format::Csv(Table::Counters)
            | Format::Parquet(Table::Counters)
            | Format::ParquetByRank(Table::Counters) => {
                if self.request.filter.limits_time() {
                    return "counters are kept for the whole run only".to_owned();
                }
                "counters (`run -e gpu-counters`)".to_owned()
            }
            _ => "finished operations".to_owned(),
        };
        if self.request.filter.limits_time() && self.is_history {
            format!("this stretch of the history has no {wanted}")
        } else if self.request.filter.limits_time() {
            format!("the chosen period has no {wanted}; the run lasted {}", duration(self.end_ns))
        } else {
            format!("the chosen paths have no {wanted}")
        }
    }
}

impl<'a> Part<'a> {
    /// A cell's path, in the form that was asked for.
    pub(super) fn path(&self, cell: &Cell) -> PathId {
        if self.all_frames { cell.path } else { self.catalog.readable(cell.path) }
    }

    /// The chosen cells that held memory at the peak. That is of the whole run, whichever period is chosen.
    pub(super) fn holders(&self) -> Vec<Operation<'a>> {
        let process = self.process;
        let chosen = process.cells.iter().zip(&self.chosen).filter(|&(cell, &is)| is && cell.peak_bytes > 0);
        let held = |cell: &Cell| Metrics { peak_bytes: cell.peak_bytes, ..Metrics::default() };
        chosen.map(|(cell, _)| Operation { process, cell, metrics: held(cell) }).collect()
    }

    /// Visits the timeline's memory readings and counters, and those chosen spans that touch the chosen period.
    /// Returns whether there is a timeline.
    pub(super) fn read_timeline(
        &mut self,
        mut visit: impl FnMut(&Self, Event<'a>) -> io::Result<()>,
    ) -> io::Result<bool> {
        let Some(mut timeline) = self.process.timeline().map_err(wrap)? else { return Ok(false) };
        let from_ns = self.filter.from_ns.unwrap_or(0);
        for event in &mut timeline {
            if let Event::Span(span, _) = event {
                let runs_into = span.start_ns < from_ns && from_ns < span.start_ns + span.duration_ns;
                if !self.chosen[span.cell as usize] || !(runs_into || self.filter.has_time(span.start_ns)) {
                    continue;
                }
            }
            visit(self, event)?;
        }
        self.missing.extend(timeline.warning().map(|sentence| Missing::new(MissingKind::Timeline, sentence)));
        *self.timelines += 1;
        Ok(true)
    }
}

fn wrap(error: crate::read::Error) -> io::Error {
    io::Error::other(Error::Profile(error))
}
