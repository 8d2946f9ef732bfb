//! What travels to the monitor: *records* from lanes, and *reports* from collectors.

use std::sync::Arc;
use std::time::Duration;

use warpath_callpath::{Node, NodeId};
use warpath_format::{Kind, Space};

use super::gauges::LaneGauges;
use super::groups::Group;
use super::metrics::Feed;
use crate::model::{
    Activity, BackendId, Block, CorrelationId, Counter, Gpu, HostTime, Name, Origin, SampledLine,
};

/// The sampler looks at a silent thread at least this often, so no [`Record::Sample`] stands for much more time.
pub(crate) const LONGEST_SAMPLE_PERIOD: Duration = Duration::from_millis(250);

/// A light run records every wait that is at least this long, since its path costs next to nothing beside it.
pub(crate) const LONG_WAIT_NS: u64 = 1_000_000;

/// What the switch tells the monitor.
#[derive(Clone, Copy)]
pub(crate) enum Switched {
    /// Tracing has come on again, so the time before is no idle gap.
    Resumed(HostTime),
    /// A light run's glimpse has begun, or ended.
    Glimpse { on: bool, time: HostTime },
}

/// A message from an application thread or the sampler. With its link it fills one cache line.
pub(crate) enum Record {
    /// The first record of every lane.
    Opened(Box<(Arc<LaneGauges>, Feed)>),
    /// The lane now belongs to this thread.
    Thread { tid: u32, name: [u8; 16] },
    /// New nodes of the lane's tree, which come before any record that names them.
    Nodes(Box<[Node]>),
    /// The lane's thread now works for this origin.
    Origin(Origin),
    /// A call that asks for device work is about to enter the driver. It `lingers` if it may have more than one
    /// activity, and `slot` is the counter in the journal that it was added to.
    Call {
        id: CorrelationId,
        node: NodeId,
        name: Name,
        time: HostTime,
        lingers: bool,
        slot: u32,
        group: Option<Group>,
    },
    /// The call with this id, which was just sent, is made for an operator whose inputs were seen.
    Operator(CorrelationId, SeenOperator),
    /// A call that the driver may trace, made as recording was being turned on or off.
    Skipped(CorrelationId),
    /// The call with this id will have no activity.
    Ended { id: CorrelationId, fate: Fate },
    /// The call with this id, a transfer, returned after this long.
    Returned { id: CorrelationId, took_ns: u64, blocking: bool },
    /// Time that the host spent: a wait, a build, a range or a frame mark.
    Host { kind: Kind, node: NodeId, name: Name, start: HostTime, end: HostTime },
    /// A launch has begun the next step of a loop. Recording has been on since `on_since`.
    LoopStep { node: NodeId, name: Name, on_since: HostTime, time: HostTime },
    /// A range that any thread may end.
    RangeStarted { id: u64, node: NodeId, name: Name, time: HostTime },
    /// The end of such a range.
    RangeEnded { id: u64, time: HostTime },
    /// Something happened to the graph node that a backend calls `node`.
    Graph { backend: u8, node: u64, event: GraphEvent },
    /// `order` numbers the event among all threads' events of the same allocator.
    Memory { space: Space, order: u32, event: MemoryEvent },
    /// Thread `tid` was seen at `node`, which stands for the time from `start` to `end`.
    Sample { tid: u32, node: NodeId, start: HostTime, end: HostTime },
    /// Samples of the instructions that a call ran.
    Instructions(Box<Instructions>),
}

/// What was sampled inside the kernels of the call that was made at `node`.
pub(crate) struct Instructions {
    pub(crate) node: NodeId,
    pub(crate) time: HostTime,
    pub(crate) backend: BackendId,
    pub(crate) device: u32,
    pub(crate) counts: Vec<(SampledLine, u64)>,
}

/// What a framework said of the operator behind one launch.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct SeenOperator {
    /// The list of its tensors, or `None` if the lane has seen too many different lists to keep this one.
    pub(crate) inputs: Option<Name>,
    /// A number that all launches of this call of the operator have, or 0 if its FLOPs are not counted.
    pub(crate) call: u64,
    /// The call's first launch carries all of its FLOPs, and the others 0.
    pub(crate) flops: u64,
    pub(crate) is_sample: bool,
}

const _: () = assert!(size_of::<Record>() <= 56);

/// Why a call will have no activity.
#[derive(Clone, Copy)]
pub(crate) enum Fate {
    /// The driver did not accept it.
    Refused,
    /// It was accepted, and ended with an error.
    Failed,
    /// There was no room to tell the collector of it.
    Lost,
    /// It asked for no work after all: it was captured into a graph.
    Withdrawn,
}

#[derive(Clone, Copy)]
pub(crate) enum GraphEvent {
    Captured(NodeId),
    /// The node that was just captured is for an operator whose inputs were seen.
    Operator(SeenOperator),
    ClonedFrom(u64),
    UpdatedFrom(u64, HostTime),
    Destroyed,
}

#[derive(Clone, Copy)]
pub(crate) enum MemoryEvent {
    /// A block was allocated by the call `name`, at `node`. A call that was not timed took 0. That length is a float
    /// because a record has only four bytes to spare.
    Allocated {
        block: Block,
        bytes: u64,
        owner: u32,
        gpu: Option<Gpu>,
        node: NodeId,
        name: Name,
        time: HostTime,
        took_ns: f32,
    },
    /// Such a call failed.
    Failed { bytes: u64, gpu: Option<Gpu>, node: NodeId, name: Name, time: HostTime },
    /// `block` has no memory of its own, and holds a reference to `parent`.
    View { block: Block, parent: Block },
    /// Adds one reference.
    Retained { block: Block },
    /// Drops one reference. An unknown block is a mistake only if `expected`.
    Released { block: Block, expected: bool, time: HostTime, took_ns: u64 },
    /// Frees every block of an owner.
    OwnerGone { owner: u32, time: HostTime },
    /// One of a framework's pools now has this much of a device's memory.
    Reserved { pool: u64, gpu: Option<Gpu>, bytes: u64 },
    /// A stage of a step has ended, so the blocks that are live now outlast it.
    StageEnded,
    /// Uses up the number of a release that the driver refused, so that later events do not wait for it.
    Nothing,
}

/// A message from a collector.
pub(crate) enum Report {
    /// An operation has finished.
    Activity(Activity),
    /// An accepted call ended with an error.
    Failed(CorrelationId),
    /// The call is over, with or without an activity.
    Finished(CorrelationId),
    /// The driver dropped this many records, or could not say.
    Dropped(Option<u64>),
    /// No work that the driver has yet to report starts before this.
    Horizon(HostTime),
    /// Names a device.
    Device { ordinal: u32, name: Name },
    /// The counters that the device's samples hold from now on.
    Counters { ordinal: u32, counters: Box<[Counter]> },
    /// A value for each of those counters.
    CounterSample { ordinal: u32, times: (HostTime, HostTime), values: Box<[f64]> },
    /// A kernel that was run alone, with the counters that were measured over it.
    Serialised(Box<(Activity, Vec<(Counter, f64)>)>),
}
