//! Deals with the collectors' reports. Each activity goes to the path and the thread that asked for it, and then to every
//! part of the monitor that follows device work.

use warpath_format::tables::{NO_THREAD, ROOT};
use warpath_format::{Kind, Measured, Span, marker};

use super::books::{Basis, Catalog, CellKey, Site, cell_of_calls};
use super::hardware::counters::Operation;
use super::idle::gaps::Stretch;
use super::state::State;
use super::steps::Work;
use crate::channel::{Fate, Report};
use crate::model::{Activity, BackendId, CorrelationId, HostTime, Name};
use crate::name;

/// What an activity's call says about it.
#[derive(Clone, Copy, Default)]
struct Cause {
    cell: u32,
    thread: u32,
    lane: Option<u32>,
    /// The lane whose steps it belongs to: the one that waits for it if the call had an origin, or else its own.
    owner: Option<u32>,
    called: Option<HostTime>,
    /// The call's slot in the journal, and whether this is its first activity.
    slot: Option<(u32, bool)>,
    basis: Basis,
}

impl State {
    /// Returns false if the report's call is unknown, so that it can be tried again.
    #[inline(always)]
    pub(super) fn on_report(&mut self, backend: BackendId, report: &Report) -> bool {
        let books = &mut self.books;
        match *report {
            Report::Activity(ref activity) => return self.attribute(backend, activity, false).is_some(),
            Report::Failed(id) => return self.calls.end(id, Fate::Failed, &mut books.journal),
            Report::Finished(id) => return self.calls.finished(id, &mut books.journal),
            Report::Dropped(count) => self.on_dropped(backend, count),
            Report::Horizon(time) => self.calls.horizon(backend.index, time),
            Report::Device { ordinal, name } => drop(books.catalog.device(backend, ordinal, name.text())),
            Report::Counters { ordinal, ref counters } => {
                self.hardware.on_counters(books.catalog.device(backend, ordinal, b""), counters, books)
            }
            Report::CounterSample { ordinal, times, ref values } => {
                self.hardware.on_sample(books.catalog.device(backend, ordinal, b""), times, values, books)
            }
            Report::Serialised(ref kernel) => {
                let Some(cell) = self.attribute(backend, &kernel.0, true) else { return false };
                self.hardware.on_serialised(cell, &kernel.0, &kernel.1, &mut self.books);
            }
        }
        true
    }

    /// The work whose records were dropped ran at some time since the driver was last up to date.
    #[cold]
    fn on_dropped(&mut self, backend: BackendId, count: Option<u64>) {
        self.calls.dropped(backend.index, count);
        let (start, now) = (self.calls.watermark(&self.books), self.books.since_start(HostTime::now()));
        self.books.catalog.devices_of(backend.index).for_each(|device| self.idle.untimed(device, start, now));
    }

    /// Deals with a report whose call will never be known.
    pub(super) fn on_orphan(&mut self, backend: BackendId, report: &Report) {
        let activity = match report {
            Report::Activity(activity) => activity,
            Report::Serialised(kernel) => &kernel.0,
            _ => return,
        };
        if !self.skipped.contains(activity.id) {
            self.calls.counts.unmatched += 1;
            self.without_call(backend, activity, marker::UNKNOWN_LAUNCH);
        }
    }

    /// Measures an activity on its call's path, and gives its cell. `None` means that the call or its path is not yet known.
    #[inline(always)]
    fn attribute(&mut self, backend: BackendId, activity: &Activity, serialised: bool) -> Option<u32> {
        if activity.id == CorrelationId::UNASKED {
            return Some(self.without_call(backend, activity, marker::DRIVER));
        }
        let device = self.books.catalog.device(backend, activity.device, b"");
        let call = self.calls.find(activity.id)?;
        let (Site { own, thread, origin }, time, slot) = (call.site, call.time, call.slot);
        let mut node = self.books.path(&call.site)?;
        let mut operator = self.operators.take(activity.id).filter(|_| activity.graph_node == 0);
        if activity.graph_node != 0
            && let Some((capture, captured_for)) =
                self.graphs.captured_at((backend.index, activity.graph_node), time)
        {
            let capture = self.books.path(capture)?;
            node = self.books.lanes.replayed(node, capture, &mut self.books.catalog);
            operator = *captured_for;
        }
        if serialised {
            (node, operator) = (self.books.catalog.tables().marker(node, marker::SERIALISED), None);
        }
        if let Some(operator) = operator {
            node = self.operators.path(node, operator.inputs, &mut self.books.catalog);
        }
        let called_ns = self.books.since_start(time);
        let grouped = self.books.glimpses.as_mut().zip(call.group);
        let basis = grouped.map_or(Basis::default(), |(glimpses, group)| {
            glimpses.basis_of_call(group, called_ns, &mut self.books.catalog)
        });
        let cell = cell(&mut self.books.catalog, activity, (node, thread, call.name), device, basis);
        if let Some(operator) = operator {
            self.operators.count(operator, activity, cell);
        }
        if call.took_ns != 0 && (call.blocked || activity.pageable) {
            let took_ns = std::mem::take(&mut call.took_ns);
            self.books.timesheet.charge(cell, called_ns, called_ns + took_ns, |row| &mut row.wait_ns);
        }
        let slot = Some((slot, self.calls.matched(activity.id, (cell, activity.pageable))));
        let owner = Some(if origin.waiting.node == 0 { own.lane } else { origin.waiting.lane });
        let cause = Cause { cell, thread, lane: Some(own.lane), owner, called: Some(time), slot, basis };
        self.measure(activity, device, cause);
        Some(cell)
    }

    /// Measures an activity on a path that is only the marker `path`.
    #[cold]
    fn without_call(&mut self, backend: BackendId, activity: &Activity, path: &str) -> u32 {
        let device = self.books.catalog.device(backend, activity.device, b"");
        let node = self.books.catalog.tables().marker(ROOT, path);
        let basis = self.books.basis_at(activity.times.map_or(self.books.now, |(start, _)| start));
        let cell = cell(&mut self.books.catalog, activity, (node, NO_THREAD, name!("")), device, basis);
        self.measure(activity, device, Cause { cell, thread: NO_THREAD, ..Cause::default() });
        cell
    }

    #[inline(always)]
    fn measure(&mut self, activity: &Activity, device: u32, cause: Cause) {
        let Cause { cell, thread, lane, owner, called, slot, basis } = cause;
        let times = activity.times.filter(|(start, end)| start <= end);
        let duration_ns = times.map(|(start, end)| end - start);
        self.calls.counts.untimed += u64::from(times.is_none());
        // Clocks that disagree move an operation to just after its call; they never shorten or drop it.
        let start = times.map(|(start, _)| start).max(called).unwrap_or(self.books.now);
        let (start_ns, queued_ns) =
            (self.books.since_start(start), called.map_or(0, |called| start - called));
        let measured =
            Measured { cell, count: activity.count, start_ns, duration_ns, queued_ns, bytes: activity.bytes };
        if let Some((slot, is_first)) = slot {
            self.books.journal.measured(slot, is_first, measured);
            if is_first && basis.group != 0 {
                let calls = cell_of_calls(Kind::RecordedCalls, basis, &mut self.books.catalog);
                self.books.tally.row(calls, start_ns).count += 1;
            }
        }
        match lane {
            Some(lane) => self.books.lanes.lane(lane).feed.send(measured, &mut self.books.tally),
            None => self.books.tally.add(measured),
        }
        let Some(duration_ns) = duration_ns else {
            if let Some(called) = called.filter(|_| activity.occupies) {
                self.idle.untimed(
                    device,
                    self.books.since_start(called),
                    self.books.since_start(HostTime::now()),
                );
            }
            return;
        };
        if activity.occupies {
            let (start, end) = (start_ns, start_ns.saturating_add(duration_ns));
            let stretch = Stretch { start, end, cell, thread };
            self.idle.follow_resume(device, start - queued_ns.min(start), start);
            self.idle.on_busy(device, stretch, &mut self.books, |books| self.calls.watermark(books));
            if let Some((lane, called)) = owner.zip(called) {
                let work = Work { lane, called: self.books.since_start(called), start, end };
                self.host.steps.work(work, &mut self.books.timesheet);
            }
            // A copy to or from the host is too slow to show in the device's own traffic.
            if matches!(activity.kind, Kind::Kernel | Kind::CopyOnDevice | Kind::Fill) {
                let is_kernel = activity.kind == Kind::Kernel;
                self.hardware.counters.operation(device, Operation { start, end, cell, is_kernel });
            }
        }
        if let Some(timeline) = &mut self.books.timeline {
            let queue = self.books.queues.number(device, activity.queue);
            timeline.push(Span { cell, queue, start_ns, duration_ns, queued_ns });
        }
    }
}

#[inline(always)]
fn cell(
    catalog: &mut Catalog,
    activity: &Activity,
    (node, thread, call): (u32, u32, Name),
    device: u32,
    basis: Basis,
) -> u32 {
    let Activity { kind, name, shape, pageable, .. } = *activity;
    let (name, device) = (name.unwrap_or(call), Some(device));
    catalog.cell(CellKey { node, thread, kind, name, device, shape, pageable, basis })
}
