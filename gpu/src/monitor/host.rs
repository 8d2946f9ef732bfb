//! Time spent on the host: waits, builds, ranges, frame marks and samples.

use rustc_hash::FxHashMap;
use warpath_format::tables::NO_THREAD;
use warpath_format::{Kind, Row, Span};

use super::books::{Basis, Books, CellKey, Site};
use super::idle::samples::{Sample, Samples};
use super::steps::{Series, Step, Steps};
use crate::channel::StartedRanges;
use crate::model::{HostTime, Name};

/// The most halves of started ranges that wait for the other half, which may have been lost.
const MAX_HALVES: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct HostSpan {
    pub(super) kind: Kind,
    pub(super) site: Site,
    pub(super) name: Name,
    pub(super) start: HostTime,
    pub(super) end: HostTime,
    /// It is a range of the whole process, and not of its thread alone.
    pub(super) is_shared: bool,
    pub(super) basis: Basis,
}

/// A started range's two records come on two threads' channels, in either order.
pub(super) enum Half {
    Start(Site, Name, HostTime),
    End(HostTime),
}

/// A sample of a thread's stack, as the sampler sent it.
pub(super) struct EarlySample {
    pub(super) tid: u32,
    pub(super) site: Site,
    pub(super) start: HostTime,
    pub(super) end: HostTime,
}

#[derive(Default)]
pub(super) struct Host {
    /// The samples of the last drain of the lanes, and of this one. A sample can overtake the record that announces its thread, which
    /// the next drain is sure to bring.
    samples: [Vec<EarlySample>; 2],
    /// Spans whose path the next drain will complete.
    early: Vec<HostSpan>,
    halves: FxHashMap<u64, Half>,
    /// When each frame mark last came, and the length of the last step that was seen whole.
    last_marks: FxHashMap<Name, (Option<HostTime>, Option<u64>)>,
    pub(super) steps: Steps,
}

impl Host {
    pub(super) fn on_span(&mut self, span: HostSpan, books: &mut Books) {
        let HostSpan { kind, site, name, mut start, end, is_shared, basis } = span;
        books.journal.heard_at(books.elapsed_ns());
        let Some(node) = books.path(&site) else { return self.early.push(span) };
        let key = CellKey { basis, ..CellKey::on_host(node, site.thread, kind, name) };
        if kind == Kind::FrameMark {
            // Here `start` is when a mark last came while recording was off. If that was after the previous recorded mark,
            // the time between the two covers several steps, and is left out.
            let (last, length) = self.last_marks.entry(name).or_default();
            let Some(previous) = last.replace(end).filter(|&previous| previous >= start) else {
                // A glimpse has the calls of one step more than it has whole steps. That one is taken to be like the last.
                if let Some(length) = length.filter(|_| basis.is_sample) {
                    let (cell, end_ns) = (books.catalog.cell(key), books.since_start(end));
                    let step =
                        Row { count: 1, host_ns: length, wall_count: 1, wall_ns: length, ..Row::default() };
                    books.timesheet.row(cell, end_ns).add(&step);
                }
                return;
            };
            start = previous.min(end);
            *length = Some(end - start);
        }
        let cell = books.catalog.cell(key);
        let (start_ns, duration_ns) = (books.since_start(start), end - start);
        let end_ns = start_ns + duration_ns;
        if matches!(kind, Kind::Range | Kind::FrameMark) {
            // Ranges and steps are not cut at the edges of time buckets, so that their mean length is true in any period.
            let row = books.timesheet.row(cell, start_ns);
            (row.count, row.host_ns) = (row.count + 1, row.host_ns + duration_ns);
            let lane = (kind == Kind::Range && !is_shared).then_some(site.own.lane);
            let step = Step { cell, series: Series { kind, name, lane }, start: start_ns, end: end_ns };
            self.steps.step(step, &mut books.timesheet);
        } else {
            books.timesheet.charge(cell, start_ns, end_ns, |row| match kind {
                Kind::Wait => &mut row.wait_ns,
                _ => &mut row.host_ns,
            });
            books.timesheet.row(cell, end_ns).count += 1;
        }
        if let Some(timeline) = &mut books.timeline {
            timeline.push(Span { cell, start_ns, duration_ns, ..Span::default() });
        }
    }

    pub(super) fn on_range_half(&mut self, id: u64, half: Half, started: &StartedRanges, books: &mut Books) {
        match (self.halves.remove(&id), half) {
            (Some(Half::Start(site, name, start)), Half::End(end))
            | (Some(Half::End(end)), Half::Start(site, name, start)) => {
                let (kind, basis) = (Kind::Range, Basis::default());
                self.on_span(HostSpan { kind, site, name, start, end, is_shared: true, basis }, books);
            }
            (_, half) => {
                if self.halves.len() == MAX_HALVES {
                    self.halves.retain(|&id, _| started.is_open(id));
                }
                self.halves.insert(id, half);
            }
        }
    }

    pub(super) fn on_sample(&mut self, sample: EarlySample) {
        self.samples[1].push(sample);
    }

    /// Deals with what waited for another lane's records. Call it after each drain of the lanes.
    pub(super) fn settle(&mut self, books: &mut Books, samples: &mut Samples) {
        for span in std::mem::take(&mut self.early) {
            self.on_span(span, books);
        }
        self.samples.swap(0, 1);
        for EarlySample { tid, site, start, end } in std::mem::take(&mut self.samples[1]) {
            let thread = books.lanes.thread_of(tid).unwrap_or(NO_THREAD);
            if let Some(node) = books.path(&site) {
                samples.add(Sample {
                    start: books.since_start(start),
                    end: books.since_start(end),
                    node,
                    thread,
                });
            }
        }
    }
}
