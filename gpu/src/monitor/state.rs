//! The monitor's parts, and which of them deals with each record from a lane.

use warpath_format::Kind;

use super::books::{Basis, Books};
use super::correlate::calls::{Calls, Pending};
use super::correlate::graphs::Graphs;
use super::correlate::skipped::Skipped;
use super::hardware::Hardware;
use super::host::{EarlySample, Half, Host, HostSpan};
use super::idle::Idle;
use super::memory::Tracker;
use super::operators::Operators;
use crate::channel::{GraphEvent, LONG_WAIT_NS, Record, StartedRanges};
use crate::model::{Allocator, CorrelationId, PerAllocator};
use crate::process::threads;

pub(super) struct State {
    pub(super) started_ranges: &'static StartedRanges,
    pub(super) books: Books,
    pub(super) calls: Calls,
    pub(super) skipped: Skipped,
    pub(super) graphs: Graphs,
    pub(super) operators: Operators,
    pub(super) host: Host,
    pub(super) idle: Idle,
    pub(super) hardware: Hardware,
    pub(super) memory: PerAllocator<Tracker>,
}

impl State {
    pub(super) fn new(books: Books, started_ranges: &'static StartedRanges) -> State {
        let (calls, skipped, graphs, operators, host, idle, hardware, memory) = Default::default();
        State { started_ranges, books, calls, skipped, graphs, operators, host, idle, hardware, memory }
    }

    /// Whether nothing waits for more work to be reported.
    pub(super) fn is_settled(&self) -> bool {
        self.idle.is_settled() && self.host.steps.is_settled() && self.hardware.counters.is_settled()
    }

    #[inline]
    pub(super) fn on_record(&mut self, lane: u32, record: Record) {
        let books = &mut self.books;
        match record {
            Record::Opened(parts) => books.lanes.open(lane, parts.0, parts.1),
            Record::Thread { tid, name } => {
                let thread = books.catalog.tables().thread(tid, threads::unpadded(&name));
                let view = books.lanes.lane(lane);
                (view.tid, view.thread) = (tid, thread);
            }
            Record::Nodes(nodes) => books.lanes.add_nodes(lane, &nodes, &mut books.catalog),
            Record::Origin(origin) => books.lanes.lane(lane).origin = origin,
            Record::Call { id, node, name, time, lingers, slot, group } => {
                let site = books.lanes.site(lane, node);
                self.calls.submit(
                    id,
                    Pending { site, name, time, lingers, slot, group, took_ns: 0, blocked: false },
                );
            }
            Record::Skipped(id) => self.skipped.add(id),
            Record::Operator(id, operator) => {
                self.operators.add(id, operator, |id| self.calls.find(id).is_some())
            }
            Record::Ended { id, fate } => {
                self.operators.take(id);
                self.calls.end(id, fate, &mut books.journal);
            }
            Record::Returned { id, took_ns, blocking } => self.on_returned(id, took_ns, blocking),
            Record::Host { kind, node, name, start, end } => {
                let site = books.lanes.site(lane, node);
                // A light run records short waits only in its glimpses, and all else throughout.
                let basis = if kind == Kind::Wait && end - start < LONG_WAIT_NS {
                    books.basis_at(start)
                } else {
                    Basis::default()
                };
                self.host.on_span(HostSpan { kind, site, name, start, end, is_shared: false, basis }, books);
            }
            Record::LoopStep { node, name, on_since: start, time: end } => {
                let (kind, site, basis) =
                    (Kind::FrameMark, books.lanes.site(lane, node), books.basis_at(end));
                self.host.on_span(HostSpan { kind, site, name, start, end, is_shared: false, basis }, books);
            }
            Record::RangeStarted { id, node, name, time } => {
                let start = Half::Start(books.lanes.site(lane, node), name, time);
                self.host.on_range_half(id, start, self.started_ranges, books);
            }
            Record::RangeEnded { id, time } => {
                self.host.on_range_half(id, Half::End(time), self.started_ranges, books)
            }
            Record::Graph { backend, node, event } => match event {
                GraphEvent::Captured(at) => self.graphs.capture((backend, node), books.lanes.site(lane, at)),
                GraphEvent::Operator(operator) => self.graphs.set_operator((backend, node), operator),
                GraphEvent::ClonedFrom(original) => self.graphs.copy((backend, node), (backend, original)),
                GraphEvent::UpdatedFrom(from, time) => {
                    self.graphs.update((backend, node), (backend, from), time)
                }
                GraphEvent::Destroyed => self.graphs.destroy((backend, node), books.now),
            },
            Record::Memory { space, order, event } => {
                self.memory[Allocator::of(space)].on_event(lane, space, order, event, books)
            }
            Record::Sample { tid, node, start, end } => {
                self.host.on_sample(EarlySample { tid, site: books.lanes.site(lane, node), start, end })
            }
            Record::Instructions(sampled) => {
                self.hardware.on_instructions(books.lanes.site(lane, sampled.node), sampled, books)
            }
        }
    }

    /// Charges a transfer's call as a wait, if its activity has come already and shows that it blocked.
    fn on_returned(&mut self, id: CorrelationId, took_ns: u64, blocking: bool) {
        if let Some(done) = self.calls.returned(id, took_ns, blocking)
            && let (cell, pageable) = done.first
            && (blocking || pageable)
        {
            let start = self.books.since_start(done.call.time);
            self.books.timesheet.charge(cell, start, start + took_ns, |row| &mut row.wait_ns);
        }
    }

    /// Deals with the records that waited for another lane's. Call it after each drain of the lanes.
    pub(super) fn after_drain(&mut self) {
        let books = &mut self.books;
        self.graphs.settle(books.now);
        self.host.settle(books, &mut self.idle.samples);
        self.hardware.settle(books);
        Allocator::ALL.into_iter().for_each(|allocator| self.memory[allocator].settle(false, books));
    }
}
