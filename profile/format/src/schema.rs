//! The stored messages, encoded as Protocol Buffers. Tags are never reused or renumbered.
//!
//! An id is an index into the table of that name in the merged [`Recording`]. Name 0 is the empty string, and
//! node 0 is the root of the tree. Times are nanoseconds since [`Process::start_monotonic_ns`].

use prost::{Enumeration, Message};

use crate::{Change, Counter, CounterSum, FlopSum, Kind, Level, Memory, Omission};

/// What one process recorded, or one checkpoint's addition to it: see [`Recording::merge`].
#[derive(Clone, PartialEq, Message)]
pub struct Recording {
    /// Who recorded. Replaced.
    #[prost(message, optional, tag = "1")]
    pub process: Option<Process>,
    /// How the recording stands. Replaced.
    #[prost(message, optional, tag = "2")]
    pub status: Option<Status>,
    /// Text from the program: any bytes, and mangled where it names a kernel. Appended.
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub names: Vec<Vec<u8>>,
    /// Executables and libraries that frames lie in. Appended.
    #[prost(message, repeated, tag = "4")]
    pub modules: Vec<Module>,
    /// The calling-context tree. A parent comes before its children. Appended.
    #[prost(message, repeated, tag = "5")]
    pub nodes: Vec<Node>,
    /// Appended.
    #[prost(message, repeated, tag = "6")]
    pub threads: Vec<Thread>,
    /// Appended.
    #[prost(message, repeated, tag = "7")]
    pub devices: Vec<Device>,
    /// Appended.
    #[prost(message, repeated, tag = "8")]
    pub cells: Vec<Cell>,
    /// A time bucket is `1 << bucket_shift` nanoseconds wide. The wider of two wins a merge.
    #[prost(uint32, tag = "9")]
    pub bucket_shift: u32,
    /// Each cell's metrics in each time bucket. Added up.
    #[prost(message, repeated, tag = "10")]
    pub rows: Vec<Row>,
    /// Each cell's distribution of device times, over the whole run. Added up.
    #[prost(message, repeated, tag = "11")]
    pub bins: Vec<Bin>,
    /// Each device's busy and idle time in each time bucket. Added up.
    #[prost(message, repeated, tag = "12")]
    pub usage: Vec<Usage>,
    /// One entry for each memory space that was tracked. Replaced, space by space, but for peaks that were higher.
    #[prost(message, repeated, tag = "13")]
    pub memory: Vec<Memory>,
    /// Live bytes in the time buckets in which they changed.
    #[prost(message, repeated, tag = "14")]
    pub levels: Vec<Level>,
    /// The hardware counters that were measured. Appended.
    #[prost(message, repeated, tag = "15")]
    pub counters: Vec<Counter>,
    /// Each cell's counters, over the whole run. Added up.
    #[prost(message, repeated, tag = "16")]
    pub counter_sums: Vec<CounterSum>,
    /// How much of its process's journal it accounts for. Only the launcher reads this. Added up.
    #[doc(hidden)]
    #[prost(message, repeated, tag = "17")]
    pub settled: Vec<Settled>,
    /// The floating-point operations of the cells whose inputs were seen, over the whole run. Added up.
    #[prost(message, repeated, tag = "18")]
    pub flop_sums: Vec<FlopSum>,
    /// How the bytes that each cell holds have changed, by time bucket. Added up. Format version 1 has none.
    #[prost(message, repeated, tag = "19")]
    pub changes: Vec<Change>,
    /// Its place in a history, if it is one period of one. Replaced.
    #[prost(message, optional, tag = "30")]
    pub period: Option<Period>,
    /// Time that is in no row and no usage yet. Only a history has these. Appended.
    #[prost(message, repeated, tag = "31")]
    pub long_stretches: Vec<LongStretch>,
}

/// The identity of a process.
#[derive(Clone, PartialEq, Message)]
pub struct Process {
    /// Its id, in its own pid namespace.
    #[prost(uint32, tag = "1")]
    pub pid: u32,
    /// Its host's name.
    #[prost(string, tag = "2")]
    pub host: String,
    /// Its command line.
    #[prost(bytes = "vec", repeated, tag = "3")]
    pub arguments: Vec<Vec<u8>>,
    /// Its rank in a parallel job.
    #[prost(uint32, optional, tag = "4")]
    pub rank: Option<u32>,
    /// Time zero of this recording, on `CLOCK_MONOTONIC`.
    #[prost(uint64, tag = "5")]
    pub start_monotonic_ns: u64,
    /// The same instant, since the Unix epoch.
    #[prost(uint64, tag = "6")]
    pub start_unix_ns: u64,
    /// Its working folder, against which relative Python file names are read.
    #[prost(bytes = "vec", tag = "7")]
    pub directory: Vec<u8>,
}

/// The state of a recording at its last checkpoint.
#[derive(Clone, PartialEq, Message)]
pub struct Status {
    /// The time of the checkpoint.
    #[prost(uint64, tag = "1")]
    pub elapsed_ns: u64,
    /// The process reached its exit and handed over all that it had.
    #[prost(bool, tag = "2")]
    pub complete: bool,
    /// The fate of every call.
    #[prost(message, required, tag = "3")]
    pub accounting: Accounting,
    /// Sentences about what was not measured, from a release that did not yet store `omissions`.
    #[prost(string, repeated, tag = "4")]
    pub warnings: Vec<String>,
    /// Present if the unwinder ran in its checking mode.
    #[prost(message, optional, tag = "5")]
    pub unwind_check: Option<UnwindCheck>,
    /// Silent threads were sampled, so [`Kind::HostSample`] cells say what the host did in idle gaps.
    #[prost(bool, tag = "6")]
    pub sampled: bool,
    /// It is a window into a longer run. `complete` then says that the window was closed, and memory is as of the
    /// whole process so far: its live blocks are no leaks.
    #[prost(bool, tag = "7")]
    pub window: bool,
    /// What was not measured, and why.
    #[prost(message, repeated, tag = "8")]
    pub omissions: Vec<Omission>,
    /// The process is ending, or has ended, without its exit handlers, and every call that it made is in this
    /// recording. It is not `complete`, so its live blocks are no leaks.
    #[prost(bool, tag = "9")]
    pub calls_kept: bool,
    /// How many of the operations in its process's journal it holds. Only the launcher reads this.
    #[doc(hidden)]
    #[prost(uint64, tag = "10")]
    pub measured: u64,
    /// For this long before the checkpoint, work may have been running that the driver had not yet reported.
    #[prost(uint64, tag = "11")]
    pub unreported_ns: u64,
}

/// Counts of calls that ask for device work: `submitted = attributed + failed + unfinished + lost`.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Accounting {
    /// All such calls.
    #[prost(uint64, tag = "1")]
    pub submitted: u64,
    /// Those with at least one activity on their path.
    #[prost(uint64, tag = "2")]
    pub attributed: u64,
    /// Those that the driver refused, or ended with an error.
    #[prost(uint64, tag = "3")]
    pub failed: u64,
    /// Those that the driver had not yet reported.
    #[prost(uint64, tag = "4")]
    pub unfinished: u64,
    /// Those whose records were dropped, by warpath or by the driver.
    #[prost(uint64, tag = "5")]
    pub lost: u64,
    /// Activities with no known call. They lie under `<unknown launch>`.
    #[prost(uint64, tag = "6")]
    pub unmatched: u64,
    /// Activities that came with no usable times. They are counted in their cells, with no duration.
    #[prost(uint64, tag = "7")]
    pub untimed: u64,
    /// The driver could not say how much it dropped, so some unfinished calls may in fact be lost.
    #[prost(bool, tag = "8")]
    pub lost_unknown: bool,
}

/// The outcome of unwinding every path both from the memo and in full.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct UnwindCheck {
    /// Paths compared.
    #[prost(uint64, tag = "1")]
    pub checked: u64,
    /// Paths that differed.
    #[prost(uint64, tag = "2")]
    pub disagreements: u64,
}

/// An executable or shared library.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub struct Module {
    /// Its file, when it was loaded.
    #[prost(bytes = "vec", tag = "1")]
    pub path: Vec<u8>,
    /// Its GNU build id, or empty.
    #[prost(bytes = "vec", tag = "2")]
    pub build_id: Vec<u8>,
    /// Its file's size, which with `modified_ns` identifies a file that has no build id; 0 if unknown.
    #[prost(uint64, tag = "3")]
    pub size: u64,
    /// Its file's modification time, since the Unix epoch.
    #[prost(uint64, tag = "4")]
    pub modified_ns: u64,
}

/// One frame on a call path.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Node {
    /// The caller's node.
    #[prost(uint32, tag = "1")]
    pub parent: u32,
    /// Says which of the other fields count.
    #[prost(enumeration = "FrameKind", tag = "2")]
    pub kind: i32,
    /// A native frame's module.
    #[prost(uint32, tag = "3")]
    pub module: u32,
    /// A native frame's address in its ELF file, inside the call instruction: look it up as it is.
    #[prost(uint64, tag = "4")]
    pub address: u64,
    /// A Python or device function's name, or the text of a range or marker.
    #[prost(uint32, tag = "5")]
    pub name: u32,
    /// The name of a Python or device frame's file.
    #[prost(uint32, tag = "6")]
    pub file: u32,
    /// A Python or device frame's line, or 0.
    #[prost(uint32, tag = "7")]
    pub line: u32,
}

/// What a [`Node`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Enumeration, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(i32)]
#[non_exhaustive]
pub enum FrameKind {
    /// Node 0, which is no frame.
    Root = 0,
    /// Machine code.
    Native = 1,
    /// A Python frame.
    Python = 2,
    /// A range that the program named.
    Range = 3,
    /// A joint or gap in a path: one of [`crate::marker`].
    Marker = 4,
    /// A function on the device, beneath the path that launched it. Its name is mangled.
    Device = 5,
    /// The layer that the path works for. `name` is the innermost module's dotted name, and `file` is its class.
    ///
    /// This kind and those that follow are *attributes*: they are no frames, and come after a path's frames or just
    /// before one of its joints.
    Layer = 6,
    /// `forward`, `backward`, `recompute` or `optimizer`, where the frames do not tell it.
    Phase = 7,
    /// The framework's operator, such as `aten::mm`, where the frames do not tell it.
    Operator = 8,
    /// A line that was fused into a compiled kernel, with its function and file. Several may follow each other.
    Source = 9,
    /// A collective operation between ranks. `file` is the bytes of one rank's part, in decimal, and `line` is the number
    /// of ranks, or 0.
    Collective = 10,
    /// The tensors that the launching operator was given: see [`crate::inputs`]. It is the last node of its path.
    Inputs = 11,
}

impl FrameKind {
    /// Whether a node of this kind says something about its path, instead of being one of the path's frames.
    pub fn is_attribute(self) -> bool {
        self as i32 >= FrameKind::Layer as i32
    }
}

/// A thread of the program.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Thread {
    /// Its kernel id; 0 for work of no known thread, and for threads that are pooled because they are many.
    #[prost(uint32, tag = "1")]
    pub tid: u32,
    /// Its name at its first call.
    #[prost(uint32, tag = "2")]
    pub name: u32,
}

/// A device that ran work.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Device {
    /// The name of its API, such as `cuda` or `opencl`.
    #[prost(uint32, tag = "1")]
    pub backend: u32,
    /// Its number within that API, in this process.
    #[prost(uint32, tag = "2")]
    pub ordinal: u32,
    /// Its product name.
    #[prost(uint32, tag = "3")]
    pub name: u32,
}

/// One thing that one thread did from one path: the unit that metrics are kept for.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
pub struct Cell {
    /// The path's innermost node.
    #[prost(uint32, tag = "1")]
    pub node: u32,
    /// The thread.
    #[prost(uint32, tag = "2")]
    pub thread: u32,
    /// What was done.
    #[prost(enumeration = "Kind", tag = "3")]
    pub kind: i32,
    /// The name of the kernel, range or API call.
    #[prost(uint32, tag = "4")]
    pub name: u32,
    /// The device, for device work and for an allocation that belongs to one.
    #[prost(uint32, optional, tag = "5")]
    pub device: Option<u32>,
    /// A kernel's launch size. Absent once a process has used very many.
    #[prost(message, optional, tag = "6")]
    pub shape: Option<Shape>,
    /// A copy's host side was pageable memory.
    #[prost(bool, tag = "7")]
    pub pageable: bool,
    /// In a light run, the name under which its calls are counted: a kernel's if it was launched by itself, and else the call's.
    /// Where the calls of each path are counted apart, a number and a zero byte come before that.
    #[prost(uint32, tag = "8")]
    pub group: u32,
    /// It was recorded in a light run's glimpses, so it also stands for what happened in the pauses.
    #[prost(bool, tag = "9")]
    pub is_sample: bool,
}

/// A kernel's launch size and resources. What the driver does not report is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Message)]
#[allow(missing_docs, reason = "the grid and block have a field for each axis")]
pub struct Shape {
    /// CUDA's grid, in blocks, or OpenCL's global work size, in work items.
    #[prost(uint64, tag = "1")]
    pub grid_x: u64,
    #[prost(uint32, tag = "2")]
    pub grid_y: u32,
    #[prost(uint32, tag = "3")]
    pub grid_z: u32,
    /// CUDA's block or OpenCL's local work size.
    #[prost(uint32, tag = "4")]
    pub block_x: u32,
    #[prost(uint32, tag = "5")]
    pub block_y: u32,
    #[prost(uint32, tag = "6")]
    pub block_z: u32,
    /// Registers for each thread.
    #[prost(uint32, tag = "7")]
    pub registers: u32,
    /// Static and dynamic shared memory for each block.
    #[prost(uint32, tag = "8")]
    pub shared_bytes: u32,
    /// Theoretical occupancy, in thousandths.
    #[prost(uint32, tag = "9")]
    pub occupancy_permille: u32,
}

/// A cell's metrics in one time bucket. An operation counts wholly in the bucket in which it starts.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Row {
    /// The cell.
    #[prost(uint32, tag = "1")]
    pub cell: u32,
    /// The bucket, which starts at `bucket << bucket_shift`.
    #[prost(uint64, tag = "2")]
    pub bucket: u64,
    /// Operations, calls or samples.
    #[prost(uint64, tag = "3")]
    pub count: u64,
    /// Time on the device.
    #[prost(uint64, tag = "4")]
    pub gpu_ns: u64,
    /// Bytes copied, filled, mapped or allocated.
    #[prost(uint64, tag = "5")]
    pub bytes: u64,
    /// Idle gaps of the device that these operations ended.
    #[prost(uint64, tag = "6")]
    pub idle_before_ns: u64,
    /// Idle gaps of the device that began when these operations finished.
    #[prost(uint64, tag = "7")]
    pub idle_after_ns: u64,
    /// Time for which the host was blocked, in a wait or a blocking copy.
    #[prost(uint64, tag = "8")]
    pub wait_ns: u64,
    /// Time from each call to the start of its work.
    #[prost(uint64, tag = "9")]
    pub queued_ns: u64,
    /// Time on the host, for the kinds that say so.
    #[prost(uint64, tag = "10")]
    pub host_ns: u64,
    /// The shortest device time of one operation; 0 if none was timed.
    #[prost(uint64, tag = "11")]
    pub min_ns: u64,
    /// The longest.
    #[prost(uint64, tag = "12")]
    pub max_ns: u64,
    /// Ranges or frames whose `wall_ns` begins in this bucket. That is later than on the host if the host runs ahead.
    #[prost(uint64, tag = "13")]
    pub wall_count: u64,
    /// Their wall-clock time. Each lasts until the work that was launched in it has ended, and none overlaps the last.
    #[prost(uint64, tag = "14")]
    pub wall_ns: u64,
}

/// How many of a cell's operations took about one length of time: see [`crate::bin_of`].
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Bin {
    /// The cell.
    #[prost(uint32, tag = "1")]
    pub cell: u32,
    /// The bin.
    #[prost(uint32, tag = "2")]
    pub bin: u32,
    /// The operations in it.
    #[prost(uint64, tag = "3")]
    pub count: u64,
}

/// A device's use in one time bucket. Together they cover the span from its first operation to its last.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Usage {
    /// The device.
    #[prost(uint32, tag = "1")]
    pub device: u32,
    /// The bucket.
    #[prost(uint64, tag = "2")]
    pub bucket: u64,
    /// The union of its operations.
    #[prost(uint64, tag = "3")]
    pub busy_ns: u64,
    /// The gaps between them.
    #[prost(uint64, tag = "4")]
    pub idle_ns: u64,
    /// The busy time in which only kernels ran that communicate between ranks. A checkpoint takes some back when it brings
    /// other work that ran beside them. Format 1's first release did not store it.
    #[prost(sint64, tag = "5")]
    pub exposed_ns: i64,
}

/// How many of the calls in one slot of its process's journal a recording has counted as attributed or failed.
#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Settled {
    /// The slot.
    #[prost(uint32, tag = "1")]
    pub slot: u32,
    /// The calls.
    #[prost(uint64, tag = "2")]
    pub count: u64,
}

/// A recording's place in a history.
#[derive(Clone, PartialEq, Message)]
pub struct Period {
    /// How many periods its process had closed before it.
    #[prost(uint64, tag = "1")]
    pub number: u64,
    /// When it began. A period that could not be closed goes on in a later folder, and keeps its number and start.
    #[prost(uint64, tag = "2")]
    pub start_unix_ms: u64,
    /// How its process stood when it began.
    #[prost(message, required, tag = "3")]
    pub before: Status,
    /// Present once it is closed. Work and gaps are reported after they end, so this may begin long before the period.
    #[prost(message, optional, tag = "4")]
    pub reach: Option<Reach>,
    /// When its process's period before it began.
    #[prost(uint64, tag = "5")]
    pub previous_unix_ms: u64,
}

/// The time in which a period's checkpoints, metrics and timeline lie.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Reach {
    /// Its first moment.
    #[prost(uint64, tag = "1")]
    pub first_ns: u64,
    /// Its last.
    #[prost(uint64, tag = "2")]
    pub last_ns: u64,
}

/// A gap, wait or operation that lasted for very many time buckets. It is stored whole, so that they need not be widened.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct LongStretch {
    /// When it began.
    #[prost(uint64, tag = "1")]
    pub start_ns: u64,
    /// When it ended.
    #[prost(uint64, tag = "2")]
    pub end_ns: u64,
    /// What each of its nanoseconds adds to a cell's idle, waiting or host time.
    #[prost(message, optional, tag = "3")]
    pub row: Option<Row>,
    /// What each adds to a device's use.
    #[prost(message, optional, tag = "4")]
    pub usage: Option<Usage>,
}
