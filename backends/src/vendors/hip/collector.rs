//! Joins HIP's records to what their calls asked for, and has HIP give up those that it holds back.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpath_gpu::{Activity, Collector, CorrelationId, Kind, OmissionKind, Round, Sink};

use super::devices::Clock;
use super::record::{Detail, Record, mend_packet_times};
use super::replay::Plan;
use super::session::{NO_CALL, Session, Ticket};
use super::streams::Stream;
use super::work::Work;
use crate::locks::lock;

const BUSY_REST: Duration = Duration::from_millis(10);
const QUIET_REST: Duration = Duration::from_millis(50);
/// The collector queries a stream once a call on it has gone unreported for between one and two of these periods.
const ASK_PERIOD: Duration = Duration::from_millis(125);
/// How long a flush waits for the records of work that has finished, and for those of a stream that cannot be asked.
const FINISHED_LIMIT: Duration = Duration::from_millis(250);
const UNKNOWN_LIMIT: Duration = Duration::from_millis(20);
/// The last flush waits this long for a record that is sure to come, since a busy machine can hold HIP's thread up.
const LAST_LIMIT: Duration = Duration::from_secs(1);
/// HIP goes on tracing for this long after recording is turned off, for the sake of calls that were just beginning.
const AFTERGLOW: Duration = Duration::from_secs(1);
/// That would be much of a light run's pause.
const LIGHT_AFTERGLOW: Duration = Duration::from_millis(50);
/// Past this many unreported calls, the sizes and streams of the older half are forgotten.
const MAX_PENDING: usize = 1 << 21;

thread_local! {
    /// The collector's own calls of HIP are not the program's.
    pub(super) static IS_COLLECTOR: Cell<bool> = const { Cell::new(false) };
}

/// A call whose records have not all come.
struct Pending {
    stream: Stream,
    first: Detail,
    rest: Option<Box<Rest>>,
}

enum Rest {
    /// The later pieces of a call that asked for several.
    Pieces(VecDeque<(Detail, Stream)>),
    Graph(Replay),
}

/// A graph's records are held until all have come, since their order tells their nodes.
struct Replay {
    plan: Arc<Plan>,
    /// The details of each of the graph's copies, by the number of its node.
    copies: FxHashMap<u64, Detail>,
    records: Vec<Record>,
}

impl Drop for Replay {
    fn drop(&mut self) {
        // Release pairs with the load of a thread that is about to destroy the graph.
        self.plan.awaited.fetch_sub(1, Ordering::Release);
    }
}

pub(super) struct Records {
    session: &'static Session,
    clock: Clock,
    pending: FxHashMap<u64, Pending>,
    /// The records of the last drain, and the graph launches that may be complete.
    arrived: Vec<Record>,
    touched: Vec<u64>,
    named_devices: bool,
    /// When streams were last queried, and the number of the next call at that moment.
    asked: (Instant, u64),
    wanted_at: Option<Instant>,
    /// The number of the next call when tracing was last wanted or within its `AFTERGLOW`. Later calls were not
    /// recorded.
    recorded_until: u64,
    is_displaced: bool,
    warned_of_nodes: bool,
    warned_of_packets: bool,
}

impl Records {
    pub(super) fn new(session: &'static Session) -> Self {
        Records {
            session,
            clock: Clock::new(&session.hip),
            pending: FxHashMap::default(),
            arrived: Vec::new(),
            touched: Vec::new(),
            named_devices: false,
            asked: (Instant::now(), 0),
            wanted_at: None,
            recorded_until: 0,
            is_displaced: false,
            warned_of_nodes: false,
            warned_of_packets: false,
        }
    }

    /// Reports the records that have come, and says whether there was any news.
    fn read(&mut self, sink: &mut Sink<Ticket>) -> bool {
        let began = self.session.now();
        let tickets = self.take_tickets(sink);
        let mut records = std::mem::take(&mut self.arrived);
        // A call comes before its records, but by another thread's channel, which may have been drained first.
        if !records.is_empty() {
            self.take_tickets(sink);
            self.clock.follow();
        }
        records.drain(..).for_each(|record| self.join(record, sink));
        if self.arrived.is_empty() {
            self.arrived = records;
        }
        let mut touched = std::mem::take(&mut self.touched);
        touched.dedup();
        touched.into_iter().for_each(|number| self.finish_graph(number, false, sink));
        lock(&self.session.regions).forget_before(began);
        lock(&self.session.plans).forget_before(began);
        if let dropped @ 1.. = self.session.dropped.swap(0, Ordering::Relaxed) {
            sink.dropped(Some(dropped));
        }
        if self.session.lacks_sizes.swap(false, Ordering::Relaxed) {
            self.session.runtime.warn("Some HIP operations lack their sizes, because warpath fell behind.");
        }
        if self.pending.len() > MAX_PENDING {
            self.session.lacks_sizes.store(true, Ordering::Relaxed);
            let oldest_kept = self.session.now() - MAX_PENDING as u64 / 2;
            self.pending.retain(|&number, _| number >= oldest_kept);
        }
        tickets != 0
    }

    fn take_tickets(&mut self, sink: &mut Sink<Ticket>) -> usize {
        sink.take_tickets(|ticket| match ticket {
            Ticket::Asked { number, work, stream } => self.expect(number, work, stream),
            Ticket::Withdrawn { number } => _ = self.pending.remove(&number),
            Ticket::Finished(record) => self.arrived.push(record),
        })
    }

    fn expect(&mut self, number: u64, work: Work, stream: Stream) {
        let detail = |work| Detail::of(work, &self.session.regions, number);
        let mut rest = None;
        if let Work::Graph(executable) = work
            && let Some(plan) = { lock(&self.session.plans).get(executable, number).cloned() }
        {
            plan.awaited.fetch_add(1, Ordering::Relaxed);
            let copies = plan.nodes().iter().filter_map(|node| match node.work {
                Some(work @ Work::Copy { .. }) => Some((node.number, detail(work))),
                _ => None,
            });
            rest =
                Some(Box::new(Rest::Graph(Replay { copies: copies.collect(), plan, records: Vec::new() })));
            self.touched.push(number);
        }
        let first = detail(work);
        let add = |call: &mut Pending| {
            if let Rest::Pieces(pieces) =
                &mut **call.rest.get_or_insert_with(|| Box::new(Rest::Pieces(VecDeque::new())))
            {
                pieces.push_back((first, stream));
            }
        };
        self.pending.entry(number).and_modify(add).or_insert(Pending { stream, first, rest });
    }

    fn join(&mut self, record: Record, sink: &mut Sink<Ticket>) {
        let mut activity = self.activity(record, sink);
        if let Some(call) = self.pending.get_mut(&record.number) {
            let (detail, stream) = (call.first, call.stream);
            match call.rest.as_deref_mut() {
                Some(Rest::Graph(replay)) => {
                    replay.records.push(record);
                    return self.touched.push(record.number);
                }
                Some(Rest::Pieces(pieces)) if !pieces.is_empty() => {
                    (call.first, call.stream) = pieces.pop_front().unwrap_or((detail, stream));
                }
                _ => _ = self.pending.remove(&record.number),
            }
            detail.add_to(&mut activity);
            on_stream(&mut activity, stream);
        }
        sink.activity(activity);
    }

    /// The activity for a record, without what its call adds.
    fn activity(&self, record: Record, sink: &Sink<Ticket>) -> Activity {
        let id = if record.number == NO_CALL { CorrelationId::UNASKED } else { sink.id(record.number) };
        let mut activity = Activity::new(id, record.kind);
        let device = self.session.devices.iter().position(|device| device.node == Some(record.node));
        (activity.name, activity.device, activity.queue) =
            (record.name, device.unwrap_or(0) as u32, record.queue);
        activity.times = record.is_timed().then(|| record.times.map(|time| self.clock.to_host(time)).into());
        activity
    }

    /// Reports a graph's launch if all of its records have come, or if no more will.
    fn finish_graph(&mut self, number: u64, is_over: bool, sink: &mut Sink<Ticket>) {
        let Some(Pending { stream, rest: Some(rest), .. }) = self.pending.get(&number) else { return };
        let Rest::Graph(Replay { plan, copies, records }) = &**rest else { return };
        if records.len() < plan.records() && (!is_over || records.is_empty()) {
            return;
        }
        let mut records = records.clone();
        if self.session.hip.shifts_packet_times() {
            mend_packet_times(&mut records);
        }
        let (nodes, is_complete) = plan.assign(&mut records);
        if !is_complete && !is_over {
            return;
        }
        let has_one_stream = records.windows(2).all(|pair| pair[0].queue == pair[1].queue);
        for (&record, node) in records.iter().zip(&nodes) {
            let mut activity = self.activity(record, sink);
            if let Some(node) = node {
                activity.graph_node = node.number;
                activity.name = node.names.map(|[stored, _]| stored).or(activity.name);
                let detail = || Some(Detail::of(node.work?, &self.session.regions, number));
                copies.get(&node.number).copied().or_else(detail).unwrap_or_default().add_to(&mut activity);
            }
            if has_one_stream {
                on_stream(&mut activity, *stream);
            }
            sink.activity(activity);
        }
        if records.iter().any(|record| record.is_packet && !record.is_timed())
            && self.session.hip.shifts_packet_times()
            && !std::mem::replace(&mut self.warned_of_packets, true)
        {
            self.session.runtime.omit(
                OmissionKind::Times,
                "HIP before 6.4 loses the time of the last kernel in some launches of a graph. To have every time, at the \
                 price of slower launches, set DEBUG_CLR_GRAPH_PACKET_CAPTURE=0.",
            );
        }
        if records.is_empty() {
            sink.finished(sink.id(number));
        }
        if nodes.iter().any(Option::is_none) && !std::mem::replace(&mut self.warned_of_nodes, true) {
            self.session.runtime.omit(
                OmissionKind::Paths,
                "Some work in HIP graphs has only the path of its replay, and no size: HIP does not say which node a \
                 record is for, and nodes that look alike ran side by side.",
            );
        }
        self.pending.remove(&number);
    }

    /// Asks about each stream that has an unreported call from before `horizon`, and gives the answers.
    fn ask_streams(&self, horizon: u64) -> FxHashMap<Stream, Option<bool>> {
        let mut answers = FxHashMap::default();
        for (_, call) in self.pending.iter().filter(|&(&number, _)| number < horizon) {
            answers
                .entry(call.stream)
                .or_insert_with(|| self.session.streams.ask(&self.session.hip, call.stream));
        }
        answers
    }

    /// Reports what has come of the graphs' launches before `horizon` whose streams `is_over` picks.
    fn give_up_graphs(&mut self, horizon: u64, is_over: impl Fn(Stream) -> bool, sink: &mut Sink<Ticket>) {
        let over = self
            .pending
            .iter()
            .filter(|&(&number, call)| number < horizon && call.rest.is_some() && is_over(call.stream));
        for number in over.map(|(&number, _)| number).collect::<Vec<_>>() {
            self.finish_graph(number, true, sink);
        }
    }

    /// Waits briefly for the records of finished work. HIP reports on a thread of its own, a little after a wait has
    /// returned. It reports a stream's work only once all of that has finished, so the last round gives busy streams
    /// some time too.
    fn flush(&mut self, is_last: bool, sink: &mut Sink<Ticket>) {
        let (horizon, began) = (self.session.now(), Instant::now());
        self.read(sink);
        let answers = self.ask_streams(horizon);
        let limit = |stream, is_graph: bool| match answers.get(&stream) {
            Some(Some(true)) if is_last && !is_graph => LAST_LIMIT,
            Some(Some(true)) => FINISHED_LIMIT,
            Some(_) if is_last => FINISHED_LIMIT,
            Some(None) => UNKNOWN_LIMIT,
            _ => Duration::ZERO,
        };
        while {
            let waited = began.elapsed();
            self.pending
                .iter()
                .any(|(&number, call)| number < horizon && waited < limit(call.stream, call.rest.is_some()))
        } {
            std::thread::sleep(Duration::from_micros(200));
            self.read(sink);
        }
        self.read(sink);
        self.give_up_graphs(horizon, |stream| is_last || answers.get(&stream) == Some(&Some(true)), sink);
    }

    /// Notices another tracer taking the hook's slot, and takes that back once it is free.
    fn watch_slot(&mut self, sink: &mut Sink<Ticket>) {
        let Session { slot, runtime, .. } = *self.session;
        if slot.is_ours() {
            return;
        }
        if !std::mem::replace(&mut self.is_displaced, true) {
            runtime.omit(
                OmissionKind::Work,
                "HIP was not recorded while another tracer, such as PyTorch's profiler, had its one tracing hook.",
            );
            runtime.omit(OmissionKind::Memory, "HIP's allocations and frees in that time are missing too.");
            self.session.streams.lose_track();
            self.read(sink);
            self.give_up_graphs(u64::MAX, |_| true, sink);
            // The other tracer gets the records of these.
            for (number, call) in std::mem::take(&mut self.pending) {
                let kind = if call.first.is_launch() { Kind::Kernel } else { Kind::Other };
                sink.activity(Activity::new(sink.id(number), kind));
            }
        }
        if slot.take_back() {
            self.is_displaced = false;
            runtime.tracing_resumed();
        }
    }
}

/// Names an activity's queue by its stream's handle, because HIP's own number for a stream can change. A handle never
/// equals such a number.
fn on_stream(activity: &mut Activity, stream: Stream) {
    if let Stream::Created(handle) = stream {
        activity.queue = handle;
    }
}

impl Collector for Records {
    type Ticket = Ticket;

    const DRIVER_LIBRARIES: &[&str] = &["libamdhip64"];

    fn collect(&mut self, round: Round, sink: &mut Sink<Ticket>) -> Duration {
        let session = self.session;
        IS_COLLECTOR.set(true);
        if !std::mem::replace(&mut self.named_devices, true) {
            (0..).zip(&session.devices).for_each(|(ordinal, device)| sink.device(ordinal, device.name));
            self.clock.follow();
        }
        self.watch_slot(sink);
        let is_busy = self.read(sink);
        if round != Round::Routine {
            self.flush(round == Round::Last, sink);
        } else if self.asked.0.elapsed() >= ASK_PERIOD {
            let (_, horizon) = std::mem::replace(&mut self.asked, (Instant::now(), session.now()));
            let answers = self.ask_streams(horizon);
            if self
                .pending
                .values()
                .any(|call| call.rest.is_some() && answers.get(&call.stream) == Some(&Some(true)))
            {
                self.flush(false, sink);
            }
        }
        if session.runtime.wants_tracing() {
            self.wanted_at = Some(Instant::now());
        }
        let afterglow = if session.runtime.counts_calls() { LIGHT_AFTERGLOW } else { AFTERGLOW };
        let glows = self.wanted_at.is_some_and(|at| at.elapsed() < afterglow);
        if glows {
            self.recorded_until = session.now();
        }
        let is_tracing = glows || self.pending.keys().any(|&number| number < self.recorded_until);
        if !is_tracing {
            self.pending.clear();
        }
        session.is_tracing.store(is_tracing, Ordering::Relaxed);
        if is_busy { BUSY_REST } else { QUIET_REST }
    }
}
