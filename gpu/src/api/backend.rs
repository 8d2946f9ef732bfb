//! What a backend's hooks call, on the program's own threads.

use std::marker::PhantomData;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use warpath_callpath::{NodeId, on_spare_stack, uncancellable};
use warpath_format::{Kind, OmissionKind};
use warpath_lean::bichannel::{Full, Sender};
use warpath_lean::registry::Registrar;

use super::collector::{self, Collector};
use super::runtime::{Runtime, lane_registry};
use crate::channel::{Fate, GraphEvent, Group, Instructions, Loss, Record};
use crate::control::collectors::CollectorThread;
use crate::lane::Lane;
use crate::lane::local::OnThisThread;
use crate::model::{BackendId, CorrelationId, Gpu, HostTime, MAX_BACKENDS, Name, SampledLine};
use crate::process::threads;

/// A thread wakes the collector after this many tickets, in case it is in a long sleep.
const TICKETS_PER_NUDGE: u64 = 1 << 13;
/// After a wait, a thread runs the collector itself only if it has sent this many tickets since it last did so.
const TICKETS_PER_BATCH: u64 = 64;

/// What recording one launch of a graph is taken to cost, in ordinary calls.
const GRAPH_CALLS: u64 = 256;

/// One lane's channel to one collector. A *ticket* is what a hook hands over so that the collector can find its result.
struct Tickets<T> {
    sender: Sender<T>,
    sent: u64,
    sent_when_collected: u64,
}

/// A call that asks for device work.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    name: Name,
    kind: CallKind,
    number: Option<u64>,
    work: Kind,
    kernel: &'a [u8],
}

/// What to expect of a [`Call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallKind {
    /// It has one activity, and does not wait for it.
    Launch,
    /// It may have several, and counts as a wait if one of them turns out to use pageable memory.
    Transfer,
    /// It may have several, and returns only when they are done.
    BlockingTransfer,
    /// It may have any number.
    Graph,
}

impl<'a> Call<'a> {
    /// A call of the API function `name`, to which the runtime gives an id.
    pub fn new(name: Name, kind: CallKind) -> Self {
        let work = if kind == CallKind::Launch { Kind::Kernel } else { Kind::Other };
        Call { name, kind, number: None, work, kernel: b"" }
    }

    /// Says what its activity will be, and the kernel's name if it has one. They stand in for the activity if the process
    /// ends before that is reported. Without this, a launch is a kernel that is named after its call.
    pub fn asking_for(self, work: Kind, kernel: &'a [u8]) -> Self {
        Call { work, kernel, ..self }
    }

    /// Uses the driver's own number as the id. It must not repeat, and has 60 bits.
    pub fn numbered(self, number: u64) -> Self {
        Call { number: Some(number), ..self }
    }

    /// Its kernel's name, or else its own.
    #[inline(always)]
    fn title(&self) -> &'a [u8] {
        if self.kernel.is_empty() { self.name.text() } else { self.kernel }
    }
}

/// One GPU API's place in the runtime. `T` is its collector's ticket.
pub struct Backend<T> {
    runtime: &'static Runtime,
    id: BackendId,
    collector: &'static CollectorThread,
    tickets: Registrar<T, ()>,
}

impl Runtime {
    /// Adds a backend, and starts the runtime and a thread for `collector`. Call it once the driver is up, so
    /// that the last collection comes before the driver's own exit handlers. A failure becomes a warning.
    pub fn register<C: Collector>(&'static self, name: Name, collector: C) -> Option<Backend<C::Ticket>> {
        self.start();
        on_spare_stack(|| self.add_backend(name, collector))
    }

    fn add_backend<C: Collector>(&'static self, name: Name, collector: C) -> Option<Backend<C::Ticket>> {
        let index = self.backend_count.fetch_add(1, Ordering::Relaxed);
        let refuse = |cause: &dyn std::fmt::Display| {
            let name = String::from_utf8_lossy(name.text());
            self.omit(OmissionKind::Work, format!("{name} was not recorded: {cause}."));
        };
        let Some(slot) = self.collectors.threads.get(usize::from(index)) else {
            refuse(&format_args!("a process can have {MAX_BACKENDS} backends"));
            return None;
        };
        let (tickets, registry) = lane_registry(&self.shared.settings);
        let id = BackendId { index, name };
        _ = self.shared.groups.drivers[usize::from(index)].set(C::DRIVER_LIBRARIES);
        let collector = slot.get_or_init(|| collector::connect(collector, self, id, registry));
        let started = threads::spawn("warpath-collect", move || collector.run(self.shared));
        started.map_err(|error| refuse(&error)).ok()?;
        self.collect_at_exit();
        Some(Backend { runtime: self, id, collector, tickets })
    }
}

impl<T: Send + 'static> Backend<T> {
    /// The runtime that it belongs to.
    pub fn runtime(&self) -> &'static Runtime {
        self.runtime
    }

    /// Ties the next device work to the caller's path. Call it before the driver's own function.
    ///
    /// `None` means that the call is not being recorded, or was counted as lost: just pass it on.
    #[inline(always)]
    pub fn begin(&self, call: Call<'_>) -> Option<Submission<'_, T>> {
        if !self.runtime.is_recording() {
            call.number.inspect(|&number| self.skip(number));
            return None;
        }
        let group = self.runtime.counts_calls().then(|| self.runtime.group_of(&call)).flatten();
        let (id, node, time, slot) = self.runtime.lanes.with_lane_or_count(Loss::Call, |lane| {
            let node = lane.here();
            let number = lane.next_number();
            let id = CorrelationId::new(self.id.index, call.number.unwrap_or(number));
            let time = HostTime::now();
            let lingers = call.kind != CallKind::Launch;
            let name = call.title();
            let record = |slot| Record::Call { id, node, name: call.name, time, lingers, slot, group };
            let slot = lane.send_call(node, (call.work, name), record)?;
            lane.explain_call(id, node, name, time);
            Some((id, node, time, slot))
        })??;
        Some(Submission { backend: self, id, node, time, kind: call.kind, slot, _thread: PhantomData })
    }

    /// Begins to count a call that is not recorded, if [`Runtime::counts_calls`]. Call it where you would call
    /// [`Backend::begin`].
    #[inline]
    pub fn pass(&self, call: Call<'_>) -> Option<Passed> {
        let group = self.runtime.counts_calls().then(|| self.runtime.group_of(&call))??;
        Some(Passed { runtime: self.runtime, group, is_graph: call.kind == CallKind::Graph })
    }

    /// Leaves out the activities of the call with this number, rather than count them as unmatched. The runtime
    /// does so for a call that the driver may trace as recording is being turned on or off.
    #[cold]
    pub fn skip(&self, number: u64) {
        self.send(Record::Skipped(CorrelationId::new(self.id.index, number)));
    }

    /// Ties a graph node to the caller's path. The number is the one in [`crate::Activity::graph_node`].
    #[inline(never)]
    pub fn captured(&self, node: u64) {
        self.runtime.lanes.with_lane(|lane| lane.capture(self.id.index, node));
    }

    /// Gives a graph node the path of the one that it is a copy of.
    pub fn cloned(&self, node: u64, original: u64) {
        self.send(Record::Graph { backend: self.id.index, node, event: GraphEvent::ClonedFrom(original) });
    }

    /// Gives a graph node the path of the one whose work it has taken on. Earlier launches keep the path that it had.
    pub fn updated(&self, node: u64, from: u64) {
        let event = GraphEvent::UpdatedFrom(from, HostTime::now());
        self.send(Record::Graph { backend: self.id.index, node, event });
    }

    /// Forgets a graph node, once its last activities have had time to arrive.
    pub fn destroyed(&self, node: u64) {
        self.send(Record::Graph { backend: self.id.index, node, event: GraphEvent::Destroyed });
    }

    #[inline(never)]
    fn send(&self, record: Record) {
        self.runtime.lanes.with_lane(|lane| lane.send_host(record));
    }

    /// Hands the collector a ticket that belongs to no submission. It comes in order with this thread's others, or is
    /// dropped if there is no room for it. The result says whether there was.
    #[inline]
    pub fn tell(&self, ticket: T) -> bool {
        self.runtime.lanes.with_lane(|lane| self.tickets_of(lane).sender.send(ticket).is_ok()) == Some(true)
    }

    /// The device of this number, for the [`crate::Pool`] of an allocation. `name` gives its product name, and is
    /// called only the first time. A process can tell 256 devices apart.
    pub fn gpu(&self, ordinal: u32, name: impl FnOnce() -> Name) -> Option<Gpu> {
        Gpu::new(self.id, ordinal, name)
    }

    /// Wakes the collector. A driver's callback may call it.
    pub fn wake(&self) {
        self.collector.requests.nudge();
    }

    /// Call it after a wait, when this thread's work has likely finished. If the thread has handed over a batch of
    /// tickets since it last did so, and the collector is not running, it runs a [`crate::Round::Brief`] itself.
    ///
    /// That is for a driver with one lock, where a collector that reads events costs a launching thread more than
    /// reading them would.
    pub fn collect_after_wait(&self) {
        let due = self.runtime.lanes.with_lane(|lane| {
            let tickets = self.tickets_of(lane);
            let due = tickets.sent - tickets.sent_when_collected >= TICKETS_PER_BATCH;
            if due {
                tickets.sent_when_collected = tickets.sent;
            }
            due
        });
        if due == Some(true) {
            self.runtime.contain(|| uncancellable(|| self.collector.try_brief_round()));
        }
    }

    #[inline]
    fn tickets_of<'a>(&self, lane: &'a mut Lane) -> &'a mut Tickets<T> {
        let open = || self.tickets.open(self.runtime.shared.settings.channel_capacity, ());
        lane.extension(self.id.index, || Tickets { sender: open(), sent: 0, sent_when_collected: 0 })
    }

    /// Has the collector do a [`crate::Round::Flush`], and says whether it finished within `limit`.
    pub fn collect_now(&self, limit: Duration) -> bool {
        self.collector.requests.wait_for(self.collector.requests.ask(), Instant::now() + limit)
    }
}

impl Runtime {
    /// Puts a light run's call in its group, and tells the schedule of it.
    #[inline(never)]
    fn group_of(&'static self, call: &Call<'_>) -> Option<Group> {
        let groups = &self.shared.groups;
        let name = if call.kind == CallKind::Launch { call.title() } else { call.name.text() };
        let has_path = !groups.go_by_name.load(Ordering::Relaxed);
        let path = has_path.then(|| self.lanes.with_lane(Lane::hash_here)?).flatten();
        self.lanes.switch.called(if call.kind == CallKind::Graph { GRAPH_CALLS } else { 1 });
        groups.find(name, path, || {
            self.lanes.switch.met_new_group();
            self.name(name)
        })
    }
}

/// A call that a light run passes on without recording it.
#[derive(Clone, Copy)]
pub struct Passed {
    runtime: &'static Runtime,
    group: Group,
    is_graph: bool,
}

impl Passed {
    /// The driver accepted the call, and it does ask for work. Any other call is not counted.
    #[inline]
    pub fn accepted(self) {
        self.runtime.shared.groups.count_passed(self.group);
        if self.is_graph {
            self.runtime.shared.gauges.graph_launches.fetch_add(1, Ordering::Relaxed);
        }
    }
}

/// A call that is inside the driver. Settle it when the driver returns.
///
/// It has room reserved in its thread's channel, so it cannot be sent to another thread:
///
/// ```compile_fail,E0277
/// fn settle(submission: warpath_gpu::Submission<'static, ()>) {
///     std::thread::spawn(move || submission.accepted());
/// }
/// ```
///
/// ```
/// fn settle(submission: warpath_gpu::Submission<'static, ()>) {
///     std::thread::spawn(move || ());
///     submission.accepted();
/// }
/// ```
#[must_use]
pub struct Submission<'a, T> {
    backend: &'a Backend<T>,
    id: CorrelationId,
    node: NodeId,
    time: HostTime,
    kind: CallKind,
    /// The counter in the journal that the call was added to.
    slot: u32,
    _thread: OnThisThread,
}

impl<T: Send + 'static> Submission<'_, T> {
    /// The id that the call's activities must carry.
    pub fn id(&self) -> CorrelationId {
        self.id
    }

    /// When the call began.
    pub fn time(&self) -> HostTime {
        self.time
    }

    /// Records how many instruction samples each line of the call's kernels had on a device, beneath the call's path.
    pub fn instructions(&self, device: u32, counts: Vec<(SampledLine, u64)>) {
        let Submission { backend, node, time, .. } = *self;
        let sampled = Instructions { node, time, backend: backend.id, device, counts };
        backend.send(Record::Instructions(Box::new(sampled)));
    }

    /// The driver accepted the call.
    #[inline(always)]
    pub fn accepted(self) {
        let _ = self.accept(None);
    }

    /// The driver accepted the call, and the collector needs `ticket` to learn how it ends. If there is no
    /// room for the ticket, it comes back and the call counts as lost.
    #[inline]
    pub fn accepted_with(self, ticket: T) -> Result<(), T> {
        self.accept(Some(ticket)).map_or(Ok(()), Err)
    }

    /// The driver refused the call: it counts as failed.
    pub fn refused(self) {
        self.end(Fate::Refused);
    }

    /// The call asked for no work after all, as when it was captured into a graph: it is not counted.
    pub fn withdrawn(self) {
        self.end(Fate::Withdrawn);
    }

    #[inline(always)]
    fn accept(self, mut ticket: Option<T>) -> Option<T> {
        let Submission { backend, id, time, kind, .. } = self;
        let blocking = kind == CallKind::BlockingTransfer;
        if kind == CallKind::Graph {
            backend.runtime.shared.gauges.graph_launches.fetch_add(1, Ordering::Relaxed);
        }
        backend.runtime.lanes.with_lane(|lane| {
            lane.leave_driver();
            if blocking || kind == CallKind::Transfer {
                lane.send_reserved(Record::Returned { id, took_ns: HostTime::now() - time, blocking });
            }
            let Some(given) = ticket.take() else { return };
            let Tickets { sender, sent, .. } = backend.tickets_of(lane);
            *sent += 1;
            if sent.is_multiple_of(TICKETS_PER_NUDGE) {
                backend.wake();
            }
            if let Err(Full(refused)) = sender.send(given) {
                ticket = Some(refused);
                lane.send_reserved(Record::Ended { id, fate: Fate::Lost });
            }
        });
        backend.runtime.exit.after_call(blocking);
        ticket
    }

    #[inline(never)]
    fn end(self, fate: Fate) {
        self.backend.runtime.lanes.with_lane(|lane| {
            lane.leave_driver();
            lane.uncount(self.slot, matches!(fate, Fate::Refused));
            lane.send_reserved(Record::Ended { id: self.id, fate });
        });
        self.backend.runtime.exit.after_call(false);
    }
}
