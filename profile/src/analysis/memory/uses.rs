//! What an analysis says of one memory space.

use std::fmt;
use std::sync::Arc;

use super::pools::Pools;
use crate::known::{Category, Framework};
use crate::model::{Attributes, NameId, PathId};
use crate::text::bytes;

/// One memory space. Its counts are of whole processes. The lists of holders follow a choice of paths, and the
/// peaks a choice of device.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemoryUse {
    /// Blocks allocated.
    pub allocations: u64,
    /// How many of the allocated blocks were freed.
    pub frees: u64,
    /// Frees of blocks that were never seen allocated.
    pub unmatched_frees: u64,
    /// Allocations that failed.
    pub failed: u64,
    /// Records that were lost. Unless it is 0, every figure is incomplete.
    pub lost_records: u64,
    /// The highest peak of any one process.
    pub peak_bytes: u64,
    /// When it was reached, on the profile's clock.
    pub peak_ns: u64,
    /// That process, as an index into [`crate::analysis::Analysis::processes`].
    pub peak_process: usize,
    /// The most that the frameworks' pools had reserved in any one process. Only tensors have it, and only where their pool tells.
    pub reserved_peak_bytes: Option<u64>,
    /// The peak of each device of each process; `None` if a recording is too old to have them.
    pub devices: Option<Vec<DeviceUse>>,
    /// Who held memory at the highest peak. This and the other lists have the largest first.
    pub at_peak: Vec<Holding>,
    /// What processes that ran to their end never freed. Of tensors, it is what piled up, at its most, even if it was freed in the end.
    pub leaks: Vec<Holding>,
    /// The lines behind the leaks of tensors, the largest first.
    pub growth: Vec<Growth>,
    /// What frameworks still held at the end, as their pools or for their libraries. They never free that.
    pub cached: Vec<Holding>,
    /// What else was held in a window, or by processes that were cut short or still run. It may yet be freed. Of
    /// tensors, it is all that was live at the end.
    pub live: Vec<Holding>,
    /// Some of the allocations that failed, in order of process and time.
    pub failures: Vec<FailedAllocation>,
    pub(crate) pools: Pools,
    pub(super) attributes: Vec<Arc<Attributes>>,
}

impl MemoryUse {
    /// The layer, operator and phase of one of its holdings.
    pub fn attributes(&self, held: &Holding) -> &Attributes {
        &self.attributes[held.attributes]
    }
}

/// The peak of one device's part of a memory space, in one process.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceUse {
    /// The process, as an index into [`crate::analysis::Analysis::processes`].
    pub process: usize,
    /// The device, as in `cuda:0`; `None` for memory that the driver may put on any of several.
    pub device: Option<String>,
    /// The most bytes that were live at once.
    pub peak_bytes: u64,
    /// When that was reached, on the profile's clock.
    pub peak_ns: u64,
    /// As [`MemoryUse::reserved_peak_bytes`], for this device.
    pub reserved_peak_bytes: Option<u64>,
}

/// Blocks that were allocated from one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// The path.
    pub path: PathId,
    /// The allocating call.
    pub name: NameId,
    /// Their total size.
    pub bytes: u64,
    /// Their number.
    pub count: u64,
    /// The framework that took them from the driver.
    pub cache: Option<&'static Framework>,
    /// They are that framework's pool. The path is then only the one that happened to make the pool grow.
    pub is_pool: bool,
    /// What they are for, if they are PyTorch's tensors.
    pub category: Option<Category>,
    /// They piled up while the program worked, rather than as it set up.
    pub growing: bool,
    pub(super) attributes: usize,
}

/// An allocation that failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FailedAllocation {
    /// Who asked, and for how much.
    pub request: Holding,
    /// When, on the profile's clock.
    pub time_ns: u64,
    /// The process, as an index into [`crate::analysis::Analysis::processes`].
    pub process: usize,
    /// The device, as in `cuda:0`.
    pub device: Option<String>,
    /// The bytes that were live there.
    pub live_bytes: Option<u64>,
    /// The bytes that the frameworks' pools had reserved there.
    pub reserved_bytes: Option<u64>,
    /// A library was only trying whether it could have the memory, and has another way to go on.
    pub is_trial: bool,
    /// The largest holders at that moment.
    pub holders: Vec<Holding>,
}

/// A line whose tensors piled up as the program worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Growth {
    /// The path of that line which held the most.
    pub path: PathId,
    /// The most that the line came to hold, in one process.
    pub bytes: u64,
    /// How fast it grew.
    pub gain: Gain,
}

/// A rate of growth, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Gain {
    /// In each of the program's steps.
    PerStep(u64),
    /// In each second, since the program has no steps.
    PerSecond(u64),
}

impl fmt::Display for Gain {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Gain::PerStep(gain) => write!(out, "{} a step", bytes(gain)),
            Gain::PerSecond(gain) => write!(out, "{} a second", bytes(gain)),
        }
    }
}
