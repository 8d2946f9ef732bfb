//! One application thread's side of the pipeline.
//!
//! A *lane* is a thread's paths, its channel to the monitor and the tree of its metrics. Lanes are never
//! freed: when a thread ends, its lane waits for the next new thread. Memory therefore follows the most threads
//! alive at once, and a node id stays valid for work that finishes after its thread.

mod attributes;
mod journal;
pub(crate) mod local;
mod loops;
mod operators;
mod path_hashes;
pub(crate) mod ranges;
pub(crate) mod sampler;
pub(crate) mod watched;

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;
use warpath_callpath::{NodeId, Paths, on_spare_stack};
use warpath_format::Kind;
use warpath_lean::Stack;
use warpath_lean::bichannel::Sender;
use warpath_lean::bistack::{Node, Producer};
use warpath_lean::registry::Registrar;
use warpath_protocol::journal::PATHLESS;

use self::attributes::CurrentAttributes;
use self::journal::{Key, Slots, UNCOUNTED};
use self::loops::Loops;
use self::operators::Operators;
use self::path_hashes::PathHashes;
use self::ranges::{Closer, Domain, Open, OpenRanges};
use self::watched::Watched;
use crate::channel::{GraphEvent, LaneGauges, Loss, Record, Shared, StartedRanges, Tree, metrics};
use crate::control::switch::Switch;
use crate::model::{
    Allocator, CorrelationId, Framework, HostTime, MAX_BACKENDS, Mark, Name, Names, Novelty, Origin,
    PerAllocator,
};
use crate::process::threads;

pub(crate) const MAX_FRAMEWORKS: usize = 4;
/// The free places in the channel that `prepare` insists on: for what it sends itself, for the caller's record, and for
/// the record of how the call ends.
const RESERVE: usize = 16;
/// A thread wakes the monitor after this many records, in case it is in a long sleep.
const RECORDS_PER_NUDGE: u64 = 1 << 13;
/// A thread adds waiting measurements to its tree once in this many calls.
const CALLS_PER_TURN: u64 = 64;
/// Until a GPU is used there is no monitor, and only this many records of ranges are kept for it.
const RECORDS_BEFORE_START: u64 = 1 << 12;

/// What all lanes of a process have in common.
pub(crate) struct Lanes {
    shared: &'static Shared,
    pub(crate) switch: Switch,
    /// They fill in order.
    pub(crate) frameworks: [OnceLock<&'static dyn Framework>; MAX_FRAMEWORKS],
    pub(crate) started_ranges: StartedRanges,
    /// Opens each lane's channel to the monitor, which knows it by the lane's index.
    channels: Registrar<Record, u32>,
    count: AtomicU32,
    /// Lanes of ended threads, for new threads to take over.
    spare: Stack<Box<Lane>>,
    /// Tells the sampler of each thread that has launched.
    watched: Producer<Watched>,
    /// The number that each allocator's next event will get.
    pub(crate) memory_order: PerAllocator<CachePadded<AtomicU32>>,
}

impl Lanes {
    pub(crate) fn new(
        shared: &'static Shared,
        switch: Switch,
        channels: Registrar<Record, u32>,
        watched: Producer<Watched>,
    ) -> Lanes {
        let (frameworks, started_ranges, count, spare, memory_order) = Default::default();
        Lanes { shared, switch, frameworks, started_ranges, channels, count, spare, watched, memory_order }
    }

    #[inline(always)]
    fn frameworks(&'static self) -> impl Iterator<Item = &'static dyn Framework> {
        self.frameworks.iter().map_while(OnceLock::get).copied()
    }

    /// Opens the channel of a new lane, and gives the lane's index.
    fn open_channel(&self, capacity: usize) -> (u32, Sender<Record>) {
        let index = self.count.fetch_add(1, Ordering::Relaxed);
        (index, self.channels.open(capacity, index))
    }
}

pub(crate) struct Lane {
    lanes: &'static Lanes,
    shared: &'static Shared,
    index: u32,
    /// The heap was short when this hook began, so it finds no path and sends nothing new.
    is_starved: bool,
    pub(crate) paths: Paths,
    pub(crate) ranges: OpenRanges,
    pub(crate) attributes: CurrentAttributes,
    pub(crate) names: Names,
    pub(crate) gauges: Arc<LaneGauges>,
    /// Its part of the journal, once the process has one.
    slots: Option<Slots>,
    loops: Loops,
    operators: Operators,
    path_hashes: PathHashes,
    records: Sender<Record>,
    tree: Tree,
    /// How many nodes the monitor has been sent.
    published: usize,
    /// The thread that has the lane.
    tid: u32,
    /// The monitor has yet to hear of that thread.
    unannounced: bool,
    /// The sampler has yet to hear of that thread.
    unwatched: bool,
    /// The origin that the monitor last heard of.
    origin: Origin,
    sent: u64,
    calls: u64,
    /// What each backend keeps for this lane.
    extensions: [Option<Box<dyn Any + Send>>; MAX_BACKENDS],
}

impl Lane {
    /// A lane for the calling thread: an ended thread's, or else a new one.
    fn acquire(lanes: &'static Lanes) -> Box<Lane> {
        let mut lane = lanes.spare.pop().unwrap_or_else(|| Lane::new(lanes));
        lane.paths.adopt();
        lane.tid = threads::id();
        lane.unannounced = true;
        lane.unwatched = lanes.shared.settings.sample;
        lane.gauges.tid.set(lane.tid.into());
        lane
    }

    fn new(lanes: &'static Lanes) -> Box<Lane> {
        let (shared, (tree, feed)) = (lanes.shared, metrics::new());
        let (index, records) = lanes.open_channel(shared.settings.channel_capacity.max(2 * RESERVE));
        let mut lane = Box::new(Lane {
            lanes,
            shared,
            index,
            is_starved: false,
            paths: Paths::new(shared.settings.check_unwind),
            ranges: OpenRanges::default(),
            attributes: CurrentAttributes::default(),
            names: Names::default(),
            gauges: Arc::default(),
            records,
            slots: None,
            loops: Loops::default(),
            operators: Operators::default(),
            path_hashes: PathHashes::default(),
            tree,
            published: 0,
            tid: 0,
            unannounced: false,
            unwatched: false,
            origin: Origin::default(),
            sent: 0,
            calls: 0,
            extensions: Default::default(),
        });
        lane.send_reserved(Record::Opened(Box::new((lane.gauges.clone(), feed))));
        lane
    }

    /// Puts the lane aside for a later thread, as its own is ending.
    fn release(mut self: Box<Lane>) {
        self.gauges.abandoned_ranges.add(self.ranges.pushed());
        self.gauges.open_ranges.set(0);
        self.gauges.tid.set(0);
        (self.attributes.list, self.attributes.inner) = (None, None);
        let (lanes, holds) = (self.lanes, self.ranges.clear());
        lanes.spare.push(self);
        // A forked child gives back a lane of its parent's runtime, whose locks and threads it must not wait for.
        if holds != 0 && lanes.shared.pid == std::process::id() {
            lanes.shared.contain(|| (0..holds).for_each(|_| lanes.switch.release()));
        }
    }

    /// The caller's path, with its open ranges as frames, and then its attributes.
    #[inline(always)]
    pub(crate) fn here(&mut self) -> NodeId {
        if self.is_starved {
            return NodeId::ROOT;
        }
        let node = self.paths.here();
        if self.shared.settings.check_unwind {
            let (checked, disagreements) = self.paths.checks();
            self.gauges.checked.set(checked);
            self.gauges.disagreements.set(disagreements);
        }
        let node = self.ranges.apply(node, &mut self.paths, &self.lanes.started_ranges);
        self.attributes.apply(node, &mut self.paths)
    }

    /// The caller's Python frames alone.
    #[inline(always)]
    pub(crate) fn python_here(&mut self) -> NodeId {
        if self.is_starved { NodeId::ROOT } else { self.paths.python_here() }
    }

    /// A hash of the caller's frames, which is the same on every thread. It leaves ranges out, whose names may never recur.
    pub(crate) fn hash_here(&mut self) -> Option<u64> {
        let node = (!self.is_starved).then(|| self.paths.frames_here())?;
        Some(self.path_hashes.of(node, self.paths.nodes(), &self.shared.groups))
    }

    /// Turns a node into a mark that another thread can use. The monitor is told of the node first.
    #[inline(always)]
    pub(crate) fn mark(&mut self, node: NodeId) -> Mark {
        let known = (node.0 as usize) < self.published || self.publish();
        if known && node != NodeId::ROOT { Mark { lane: self.index, node: node.0 } } else { Mark::default() }
    }

    /// Calls `prepare` without inlining it, for the hooks that seldom need it.
    #[cold]
    fn publish(&mut self) -> bool {
        self.prepare()
    }

    /// A number that no other call in the process has.
    #[inline]
    pub(crate) fn next_number(&mut self) -> u64 {
        self.calls += 1;
        u64::from(self.index) << 44 | self.calls & ((1 << 44) - 1)
    }

    /// Sends what the monitor must know before the next record, and secures room for that record and for how
    /// its call ends. It fails, and sends nothing, if the channel is full.
    #[inline(always)]
    fn prepare(&mut self) -> bool {
        if self.is_starved || !self.records.has_room(RESERVE) {
            self.shared.checkpoints.nudge();
            return false;
        }
        if self.unannounced || self.published != self.paths.nodes().len() {
            self.catch_up();
        }
        let mut origins = self.lanes.frameworks().map(|framework| framework.origin());
        let origin = origins.find(|&origin| origin != Origin::default()).unwrap_or_default();
        if origin != self.origin {
            self.origin = origin;
            self.push(Record::Origin(origin));
        }
        true
    }

    /// Tells the monitor of the lane's new nodes, and of its thread if that is new.
    #[cold]
    fn catch_up(&mut self) {
        self.describe();
        if std::mem::take(&mut self.unannounced) {
            self.send_reserved(Record::Thread { tid: self.tid, name: threads::name() });
        }
        let nodes = self.paths.nodes();
        if let Some(new) = nodes.get(self.published..).filter(|new| !new.is_empty()) {
            let record = Record::Nodes(new.into());
            self.loops.add_nodes(nodes, self.published, |function| {
                self.lanes
                    .frameworks()
                    .find_map(|framework| framework.steps_of(&function.name, &function.file))
            });
            self.published = nodes.len();
            self.send_reserved(record);
        }
    }

    /// Writes the lane's new nodes and thread to the journal, if there is one. The first call writes all nodes so far.
    #[cold]
    fn describe(&mut self) {
        let Some(&journal) = self.shared.journal.get() else { return };
        on_spare_stack(|| {
            let thread = (self.unannounced || self.slots.is_none()).then(threads::name);
            let thread = thread.as_ref().map(|name| (self.tid, threads::unpadded(name)));
            self.slots
                .get_or_insert_with(|| Slots::new(journal, self.index))
                .describe(self.paths.nodes(), thread);
        });
    }

    /// Sends into the room that `prepare` secured.
    #[inline(never)]
    pub(crate) fn send_reserved(&mut self, record: Record) {
        self.push(record);
    }

    /// The body of `send_reserved`, which is inlined for the records of a launch.
    #[inline(always)]
    fn push(&mut self, record: Record) {
        if self.records.send(record).is_err() {
            self.gauges.lost.count(Loss::Host);
        }
        self.sent += 1;
        if self.sent.is_multiple_of(RECORDS_PER_NUDGE) {
            self.shared.checkpoints.nudge();
        }
    }

    /// Sends a call that asks for device work, or counts it as lost. The call is first counted in the journal, as work
    /// of this kind and name. The journal's slot is passed to `record`, and returned.
    #[inline(always)]
    pub(crate) fn send_call(
        &mut self,
        node: NodeId,
        (kind, name): (Kind, &[u8]),
        record: impl FnOnce(u32) -> Record,
    ) -> Option<u32> {
        if !self.prepare() {
            self.shared.journal.get().inspect(|journal| journal.count_shared(PATHLESS, 1));
            self.gauges.lost.count(Loss::Call);
            return None;
        }
        if self.slots.is_none() {
            self.describe();
        }
        let key = Key { node, kind, origin: self.origin, name };
        let slot = self.slots.as_mut().map_or(UNCOUNTED, |slots| slots.count(key, &mut self.names));
        self.push(record(slot));
        if self.calls.is_multiple_of(CALLS_PER_TURN) {
            self.tree.take_turn();
        }
        if std::mem::take(&mut self.unwatched) {
            self.lanes.watched.push(Node::new(Watched::current(self.tid, self.gauges.clone())));
        }
        self.enter_driver();
        Some(slot)
    }

    /// Sends what the frameworks know of the call that has just been sent: its operator, and whether it begins a step.
    #[inline(always)]
    pub(crate) fn explain_call(&mut self, id: CorrelationId, node: NodeId, kernel: &[u8], time: HostTime) {
        if self.lanes.frameworks[0].get().is_none() {
            return;
        }
        let novelty = match self.slots.as_mut().is_some_and(Slots::take_is_new) {
            true => self.operators.novelty(self.paths.nodes(), node, self.origin, kernel),
            false => Novelty::Repeat,
        };
        if let Some(operator) = self.operators.ask(self.lanes.frameworks(), novelty) {
            self.send_reserved(Record::Operator(id, operator));
        }
        if let Some((node, name)) = self.loops.step_begun_at(node) {
            // Steps that passed while recording was off went unseen, so none is counted across that time.
            self.send_reserved(Record::LoopStep { node, name, on_since: self.lanes.switch.on_since(), time });
        }
    }

    /// Ties a graph's node to the caller's path, and to its operator if that is known.
    pub(crate) fn capture(&mut self, backend: u8, node: u64) {
        let captured = GraphEvent::Captured(self.here());
        let operator = self.operators.ask(self.lanes.frameworks(), Novelty::Capture);
        for event in [captured].into_iter().chain(operator.map(GraphEvent::Operator)) {
            self.send_host(Record::Graph { backend, node, event });
        }
    }

    /// Takes back the journal's count of a call that the driver refused, or that asked for no work after all.
    pub(crate) fn uncount(&self, slot: u32, was_refused: bool) {
        self.slots.as_ref().inspect(|slots| slots.take_back(slot, was_refused));
    }

    /// Numbers an allocator's next event, or counts it as lost. A number is taken only with room to send the event, so
    /// that the monitor never waits for one in vain.
    #[inline]
    pub(crate) fn number_memory_event(&mut self, allocator: Allocator) -> Option<u32> {
        if !self.prepare() {
            self.gauges.lost.count(Loss::Memory(allocator));
            return None;
        }
        // The allocator's own synchronisation orders a release before the allocation that reuses the block.
        Some(self.lanes.memory_order[allocator].fetch_add(1, Ordering::Relaxed))
    }

    /// Sends any other record, or counts it as lost.
    pub(crate) fn send_host(&mut self, record: Record) {
        if self.prepare() { self.send_reserved(record) } else { self.gauges.lost.count(Loss::Host) }
    }

    /// Sends the time of a range or frame mark, which can come long before any use of a GPU.
    pub(crate) fn send_timed(&mut self, record: Record) {
        if self.sent >= RECORDS_BEFORE_START && !self.shared.has_started() {
            self.gauges.lost.count(Loss::Host);
        } else if self.lanes.switch.keeps_rare_events() {
            self.send_host(record);
        }
    }

    #[inline]
    pub(crate) fn enter_driver(&mut self) {
        self.gauges.crossings.set((self.gauges.crossings.get() + 1) | 1);
    }

    #[inline]
    pub(crate) fn leave_driver(&mut self) {
        self.gauges.crossings.set((self.gauges.crossings.get() | 1) + 1);
    }

    /// What a backend keeps for this lane.
    #[inline]
    pub(crate) fn extension<T: Any + Send>(&mut self, backend: u8, make: impl FnOnce() -> T) -> &mut T {
        let slot = self.extensions[usize::from(backend)].get_or_insert_with(|| Box::new(make()));
        slot.downcast_mut().expect("a backend keeps one type")
    }

    /// Opens a range, and returns its node, name and start, unless too many are open or memory is short.
    pub(crate) fn open_range(&mut self, closer: Closer, text: &[u8]) -> Option<(NodeId, Name, HostTime)> {
        let site = (!self.is_starved).then(|| self.paths.frames_here());
        let opened = self.ranges.open(closer, text, site, &mut self.paths, &self.lanes.started_ranges);
        self.gauges.open_ranges.set(self.ranges.pushed());
        if opened.is_none() {
            self.gauges.lost.count(Loss::Host);
        }
        opened
    }

    /// Closes the newest range of a domain, if there is one.
    pub(crate) fn pop_range(&mut self, domain: Domain, end: HostTime) -> bool {
        let popped = self.ranges.pop(domain);
        self.gauges.open_ranges.set(self.ranges.pushed());
        match popped {
            Some(Some(Open { closer, node, name, start, .. })) => {
                self.send_timed(Record::Host { kind: Kind::Range, node, name, start, end });
                if matches!(closer, Closer::Pop { holds: true, .. }) {
                    self.lanes.switch.release();
                }
            }
            Some(None) => {}
            None => self.gauges.stray_pops.add(1),
        }
        popped.is_some()
    }
}
