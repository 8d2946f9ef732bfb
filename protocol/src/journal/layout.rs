//! How a journal is laid out.
//!
//! The journal is an array of words. A header of one cache line is followed by blocks of whole lines. A block's first word
//! holds its length, and is set by an exchange, so the blocks can be walked whenever the process stops. An entry is marked
//! as one only once it is whole. A slot's number is the index of its word.

use prost::Message;
use warpath_format::{Kind, Recording};

pub(super) const LINE_WORDS: usize = 8;

/// The slot of calls that have no path, because a channel or the journal was full.
pub const PATHLESS: u32 = 0;
/// The slot of calls that the driver refused.
pub const REFUSED: u32 = 1;
/// The index of a block's first word, or of the first free one. It only shortens the search for room.
pub(super) const NEWEST: usize = 2;
/// When the process was last known to be alive.
pub(super) const ALIVE_NS: usize = 3;
/// A [`Hindrance`], or 0.
pub(super) const HINDRANCE: usize = 4;
/// The index of the ring.
pub(super) const RING: usize = 5;
/// How many spare recordings there have been, in the upper half, and the index of the newest one's length.
pub(super) const SPARE: usize = 6;
/// When the monitor last heard of a wait, a range or an allocation, none of which the journal holds.
pub(super) const HEARD_NS: usize = 7;

/// Marks a block's first word when the block is an entry: its length in bytes, and then the message.
pub(super) const IS_ENTRY: u64 = 1 << 63;

/// The ring is a count of all that it has been given, then this many places of this many words.
pub(super) const RING_PLACES: u64 = if cfg!(test) { 1 << 4 } else { 1 << 17 };
pub(super) const PLACE_WORDS: usize = 6;

/// Why a process that is still running will not learn how some of its calls ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// The driver did not answer within the exit limit.
    SlowDriver = 1,
    /// Work on a device faulted, and the driver gave up its context.
    DeviceFault = 2,
    /// A fault in warpath stopped the recording, and with it the journal.
    Stopped = 3,
}

/// Additions to what one lane has said. A lane is the state of one launching thread at a time.
#[derive(Clone, PartialEq, Message)]
pub struct Entry {
    /// The lane.
    #[prost(uint32, tag = "1")]
    pub lane: u32,
    /// Names, modules, nodes and threads, with ids of the lane's own. The journal's first entry has the process instead.
    #[prost(message, required, tag = "2")]
    pub tables: Recording,
    /// New slots.
    #[prost(message, repeated, tag = "3")]
    pub slots: Vec<Slot>,
}

/// What the calls in a slot have in common.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Slot {
    /// The slot.
    #[prost(uint32, tag = "1")]
    pub number: u32,
    /// The path.
    #[prost(uint32, tag = "2")]
    pub node: u32,
    /// If the call is made for another thread, the path that waits: its lane in the upper half, and its node.
    #[prost(uint64, tag = "3")]
    pub waiting: u64,
    /// Likewise, the path that created this step.
    #[prost(uint64, tag = "4")]
    pub creator: u64,
    /// What they ask for.
    #[prost(enumeration = "Kind", tag = "5")]
    pub kind: i32,
    /// The name of the kernel, or else of the call.
    #[prost(uint32, tag = "6")]
    pub name: u32,
}
