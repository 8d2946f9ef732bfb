//! What a warpath profile holds on disk, and nothing that only reports need.
//!
//! A profile is a folder. Each process that used a GPU writes one `STEM.recording`: a log of [`Recording`]
//! checkpoints, which add up to its state. With `-t` it also writes `STEM.timeline`, a log of [`Spans`]. Both
//! use the container that [`ChunkReader`] reads. A release may add fields to a message, so build one from its
//! `Default`.

#![warn(unreachable_pub)]
#![forbid(unsafe_code)]

mod bins;
mod chunks;
mod counters;
pub mod inputs;
mod kind;
mod light;
mod measured;
mod memory;
mod merge;
mod omission;
mod period;
mod schema;
#[doc(hidden)]
pub mod tables;
mod timeline;

pub use bins::{bin_middle, bin_of, bin_range};
pub use chunks::{ChunkReader, ReadError, VERSION, encode_chunk, header};
pub use counters::{Counter, CounterSample, CounterSum, Meaning};
pub use inputs::FlopSum;
pub use kind::{Kind, is_collective};
pub use light::LONGEST_PAUSE;
#[doc(hidden)]
pub use measured::Measured;
pub use memory::{Change, Climb, DevicePeak, Failure, Holder, Level, Memory, Space};
pub use merge::bucket_shift_for;
pub use omission::{Omission, OmissionKind};
pub use period::{DELETED_PREFIX, PERIODS_FOLDER, period_folder};
pub use schema::*;
pub use timeline::{Reading, Span, Spans};

/// The file with which the launcher marks a folder as a profile, and describes the run.
pub const RUN_FILE: &str = "run.json";
/// The extension of a process's log of checkpoints.
pub const RECORDING_EXTENSION: &str = "recording";
/// The extension of a process's timeline.
pub const TIMELINE_EXTENSION: &str = "timeline";
/// The extension of an empty file that says that the process of this stem could not write all it recorded.
pub const UNWRITTEN_EXTENSION: &str = "unwritten";

/// The id of the process that writes a file, from its stem: `HOST-PID-UNIQUE`.
pub fn writer_of(file: &std::path::Path) -> Option<u32> {
    file.file_stem()?.to_str()?.rsplit('-').nth(1)?.parse().ok()
}

/// The longest name that is stored, in bytes. A longer one is cut and ends in `…`.
pub const MAX_NAME_BYTES: usize = 1 << 16;
/// The most nodes on a stored path.
pub const MAX_PATH_DEPTH: usize = 1 << 14;

/// The names of the frame marks that warpath makes itself, where it finds a program's steps.
pub mod found_steps {
    /// Ends each step of training.
    pub const TRAINING: &str = "optimizer.step";
    /// Begins each pass of a loop that generates tokens.
    pub const GENERATION: &str = "generation step";
    /// How the name starts of the mark, and of the range, that each call of a function compiled by XLA makes.
    pub const JITTED: &str = "jit ";
}

/// The Python functions around a [`marker::WORKER_PROCESS`], each as the end of its file's path, and its name.
pub mod loader_workers {
    /// The parent waits for a batch in it.
    pub const WAITS_IN: [&str; 2] = ["torch/utils/data/dataloader.py", "_try_get_data"];
    /// A worker spends its life in it.
    pub const LIVES_IN: [&str; 2] = ["torch/utils/data/_utils/worker.py", "_worker_loop"];
    /// A worker makes a batch in it.
    pub const WORKS_IN: [&str; 2] = ["torch/utils/data/_utils/fetch.py", "fetch"];
}

/// The texts of [`FrameKind::Marker`] nodes.
pub mod marker {
    /// The whole path of an activity whose call was not seen.
    pub const UNKNOWN_LAUNCH: &str = "<unknown launch>";
    /// The whole path of work that the driver does unasked, such as migrating managed memory on a fault.
    pub const DRIVER: &str = "<driver>";
    /// Above it, the line that is blocked in `backward()`; below it, the work done for that call.
    pub const BACKWARD: &str = "<backward pass>";
    /// Follows [`BACKWARD`]. Below it, the frames that created this step in the forward pass.
    pub const FORWARD: &str = "<gradient of>";
    /// Below it, the frames of the worker thread that made the call.
    pub const WORKER: &str = "<worker thread>";
    /// In a sample: above it, the path that waits for a data loader's worker; below it, the frames of that process.
    pub const WORKER_PROCESS: &str = "<worker process>";
    /// Above it, the path that replayed a graph; below it, the path that captured this node.
    pub const CAPTURED: &str = "<captured at>";
    /// Below it, the line that a compiler made this kernel from. The reader adds it; it is never stored.
    pub const COMPILED: &str = "<compiled from>";
    /// Ends the path of a kernel that was run alone, to count it exactly. Its times are not an ordinary launch's.
    pub const SERIALISED: &str = "<serialised>";
    /// Stands for outer frames that could not be unwound, or that lay beyond the depth limit.
    pub const TRUNCATED: &str = "<truncated>";
    /// A frame in no module, such as generated code.
    pub const UNKNOWN_CODE: &str = "<unknown code>";
    /// The whole path, once a thread has used more distinct paths than are kept.
    pub const TOO_MANY_PATHS: &str = "<too many paths>";
}
