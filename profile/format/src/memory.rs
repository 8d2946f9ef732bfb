//! The stored messages about memory: who holds it, and how that changes.

use std::collections::BTreeMap;

use prost::{Enumeration, Message};

use crate::Kind;

/// A kind of memory that is tracked as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Enumeration, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[repr(i32)]
#[non_exhaustive]
pub enum Space {
    /// What a GPU API allocated on any device. In format version 1 it includes what is now [`Space::Pinned`].
    Device = 0,
    /// The `malloc` family and C++ `new`.
    Host = 1,
    /// Host memory that a GPU API allocated or locked, for devices to reach directly.
    Pinned = 2,
    /// The blocks that a framework has handed out from its pool. That pool lies inside [`Space::Device`].
    Tensors = 3,
}

impl Space {
    /// Every space, in the order in which reports show them.
    pub const ALL: [Space; 4] = [Space::Tensors, Space::Device, Space::Pinned, Space::Host];

    /// Its name in JSON and in prose, such as `pinned`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// The kind of the cells that allocate in it.
    pub fn allocation(self) -> Kind {
        match self {
            Space::Device => Kind::DeviceAllocation,
            Space::Host => Kind::HostAllocation,
            Space::Pinned => Kind::PinnedAllocation,
            Space::Tensors => Kind::TensorAllocation,
        }
    }
}

/// The state of one memory space.
#[derive(Clone, PartialEq, Message)]
pub struct Memory {
    /// The space.
    #[prost(enumeration = "Space", tag = "1")]
    pub space: i32,
    /// Blocks allocated.
    #[prost(uint64, tag = "2")]
    pub allocations: u64,
    /// How many of the allocated blocks were freed.
    #[prost(uint64, tag = "3")]
    pub frees: u64,
    /// Frees of blocks that were never seen allocated.
    #[prost(uint64, tag = "4")]
    pub unmatched_frees: u64,
    /// The most bytes that were live at once.
    #[prost(uint64, tag = "5")]
    pub peak_bytes: u64,
    /// When that was first reached.
    #[prost(uint64, tag = "6")]
    pub peak_ns: u64,
    /// Who held memory at the peak.
    #[prost(message, repeated, tag = "7")]
    pub at_peak: Vec<Holder>,
    /// Who holds memory now. In a complete recording, these are the leaks.
    #[prost(message, repeated, tag = "8")]
    pub live: Vec<Holder>,
    /// Some of the allocations that failed, with the first and the latest among them.
    #[prost(message, repeated, tag = "9")]
    pub failures: Vec<Failure>,
    /// How many failed in all.
    #[prost(uint64, tag = "10")]
    pub failed: u64,
    /// Allocations and frees whose records were lost. Unless it is 0, every figure is incomplete.
    #[prost(uint64, tag = "11")]
    pub lost_records: u64,
    /// The peak of each device on which anything was allocated. Format version 1 has none.
    #[prost(message, repeated, tag = "12")]
    pub devices: Vec<DevicePeak>,
    /// The most bytes that the pools had reserved at once. Only tensors have it, and only where their pool tells.
    #[prost(uint64, optional, tag = "13")]
    pub reserved_peak_bytes: Option<u64>,
    /// The cells of tensors that held a block when a backward pass or an optimizer's step ended.
    #[prost(uint32, repeated, tag = "14")]
    pub lasting: Vec<u32>,
    /// The paths whose tensors have grown several times since they were last freed.
    #[prost(message, repeated, tag = "15")]
    pub climbs: Vec<Climb>,
    /// What the pools have reserved now, which is where the next period's peak starts.
    #[prost(uint64, optional, tag = "16")]
    pub reserved_bytes: Option<u64>,
}

impl Memory {
    /// Takes over each peak of an earlier state that is no lower. In a history, peaks start anew with each period.
    pub(crate) fn keep_peaks_of(&mut self, earlier: Memory) {
        if earlier.peak_bytes >= self.peak_bytes {
            (self.peak_bytes, self.peak_ns, self.at_peak) =
                (earlier.peak_bytes, earlier.peak_ns, earlier.at_peak);
        }
        self.reserved_peak_bytes = self.reserved_peak_bytes.max(earlier.reserved_peak_bytes);
        let mut earlier: BTreeMap<_, _> =
            earlier.devices.into_iter().map(|peak| (peak.device, peak)).collect();
        for peak in &mut self.devices {
            let Some(earlier) = earlier.remove(&peak.device) else { continue };
            peak.reserved_peak_bytes = peak.reserved_peak_bytes.max(earlier.reserved_peak_bytes);
            if earlier.peak_bytes >= peak.peak_bytes {
                (peak.peak_bytes, peak.peak_ns, peak.at_peak) =
                    (earlier.peak_bytes, earlier.peak_ns, earlier.at_peak);
            }
        }
    }

    /// Every moment that it states.
    pub fn times_mut(&mut self) -> impl Iterator<Item = &mut u64> {
        let failures = self.failures.iter_mut().map(|failure| &mut failure.time_ns);
        failures
            .chain(self.devices.iter_mut().map(|peak| &mut peak.peak_ns))
            .chain(self.climbs.iter_mut().flat_map(|climb| [&mut climb.first_ns, &mut climb.last_ns]))
            .chain([&mut self.peak_ns])
    }
}

/// The peak of one device's part of a memory space. Pinned memory belongs to the device whose context pinned it.
#[derive(Clone, PartialEq, Message)]
pub struct DevicePeak {
    /// The device. It is absent for memory that the driver may put on any of several.
    #[prost(uint32, optional, tag = "1")]
    pub device: Option<u32>,
    /// The most bytes that were live at once.
    #[prost(uint64, tag = "2")]
    pub peak_bytes: u64,
    /// When that was first reached.
    #[prost(uint64, tag = "3")]
    pub peak_ns: u64,
    /// Who held them.
    #[prost(message, repeated, tag = "4")]
    pub at_peak: Vec<Holder>,
    /// As [`Memory::reserved_peak_bytes`], for this device.
    #[prost(uint64, optional, tag = "5")]
    pub reserved_peak_bytes: Option<u64>,
    /// As [`Memory::reserved_bytes`], for this device.
    #[prost(uint64, optional, tag = "6")]
    pub reserved_bytes: Option<u64>,
}

/// Blocks that one cell allocated and has not freed.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Holder {
    /// The cell.
    #[prost(uint32, tag = "1")]
    pub cell: u32,
    /// Their total size.
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
    /// Their number.
    #[prost(uint64, tag = "3")]
    pub count: u64,
}

/// An allocation that failed.
#[derive(Clone, PartialEq, Message)]
pub struct Failure {
    /// The cell that asked.
    #[prost(uint32, tag = "1")]
    pub cell: u32,
    /// The size that it asked for.
    #[prost(uint64, tag = "2")]
    pub bytes: u64,
    /// When.
    #[prost(uint64, tag = "3")]
    pub time_ns: u64,
    /// The largest holders at that moment, largest first.
    #[prost(message, repeated, tag = "4")]
    pub holders: Vec<Holder>,
    /// The bytes that were live on its device. Format version 1 has none.
    #[prost(uint64, optional, tag = "5")]
    pub live_bytes: Option<u64>,
    /// The bytes that the pools had reserved there, live or not.
    #[prost(uint64, optional, tag = "6")]
    pub reserved_bytes: Option<u64>,
}

/// The latest stretch in which one path's tensors grew, and never fell to half. Each new high is a *rise*.
///
/// Its place in the run is given in allocations, as numbered by [`Memory::allocations`], since those follow the program's
/// work however long its start-up or its pauses are.
#[derive(Clone, Copy, PartialEq, Message)]
pub struct Climb {
    /// The first of the path's cells. Cells that differ only in their threads or ranges climb together.
    #[prost(uint32, tag = "1")]
    pub cell: u32,
    /// The number of rises.
    #[prost(uint64, tag = "2")]
    pub rises: u64,
    /// The bytes that were held after the first rise.
    #[prost(uint64, tag = "3")]
    pub first_bytes: u64,
    /// The bytes that were held after the last.
    #[prost(uint64, tag = "4")]
    pub bytes: u64,
    /// The blocks that those were in.
    #[prost(uint64, tag = "5")]
    pub count: u64,
    /// The allocation that made the first rise.
    #[prost(uint64, tag = "6")]
    pub first: u64,
    /// The allocation that made the last.
    #[prost(uint64, tag = "7")]
    pub last: u64,
    /// The mean of the allocations that made the later rises, each weighted by the bytes that it added.
    #[prost(double, tag = "8")]
    pub middle: f64,
    /// The time of the first rise.
    #[prost(uint64, tag = "9")]
    pub first_ns: u64,
    /// The time of the last.
    #[prost(uint64, tag = "10")]
    pub last_ns: u64,
    /// The most bytes that the path held before, and then freed.
    #[prost(uint64, tag = "11")]
    pub earlier_bytes: u64,
    /// More than half has been freed since the last rise, and nothing allocated after that.
    #[prost(bool, tag = "12")]
    pub has_ended: bool,
    /// The most allocations that lay between one rise and the next.
    #[prost(uint64, tag = "13")]
    pub longest_pause: u64,
}

/// The bytes that one cell allocated in one time bucket, less those of its blocks that were freed in it.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Change {
    /// The cell.
    #[prost(uint32, tag = "1")]
    pub cell: u32,
    /// The bucket.
    #[prost(uint64, tag = "2")]
    pub bucket: u64,
    /// The difference.
    #[prost(sint64, tag = "3")]
    pub bytes: i64,
}

/// Live bytes of one space in one time bucket. They stay at `last_bytes` until the next entry.
#[derive(Clone, Copy, PartialEq, Eq, Message)]
pub struct Level {
    /// The space.
    #[prost(enumeration = "Space", tag = "1")]
    pub space: i32,
    /// The bucket.
    #[prost(uint64, tag = "2")]
    pub bucket: u64,
    /// The most within it.
    #[prost(uint64, tag = "3")]
    pub max_bytes: u64,
    /// The level at its end.
    #[prost(uint64, tag = "4")]
    pub last_bytes: u64,
}
