//! From CUPTI's activity records to warpath's. Later layouts of each record only append to the ones read here.

use std::ffi::{CStr, c_char};
use std::mem::offset_of;

use cudarc::cupti::sys::{
    CUpti_ActivityKernel9 as Kernel, CUpti_ActivityKind as RecordKind,
    CUpti_ActivityMemDecompress as Decompression, CUpti_ActivityMemcpy6 as Copy,
    CUpti_ActivityMemcpyKind as Direction, CUpti_ActivityMemcpyPtoP4 as PeerCopy,
    CUpti_ActivityMemoryKind as MemoryKind, CUpti_ActivityMemset4 as Fill,
    CUpti_ActivityUnifiedMemoryCounter2 as Migration, CUpti_ActivityUnifiedMemoryCounterKind as Counter,
};
use warpath_gpu::{Activity, CorrelationId, HostTime, Kind, Names, Shape, name};

use super::devices::Device;

pub(super) const KERNEL: u32 = RecordKind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL as u32;
const COPY: u32 = RecordKind::CUPTI_ACTIVITY_KIND_MEMCPY as u32;
pub(super) const PEER_COPY: u32 = RecordKind::CUPTI_ACTIVITY_KIND_MEMCPY2 as u32;
const FILL: u32 = RecordKind::CUPTI_ACTIVITY_KIND_MEMSET as u32;
pub(super) const MIGRATION: u32 = RecordKind::CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER as u32;
pub(super) const DECOMPRESSION: u32 = RecordKind::CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS as u32;
/// The first API version whose copy records have `copyCount`, that of CUDA 12.8.
const COUNTS_COPIES: u32 = 26;

/// The kinds of record that go on and off with recording, which [`PEER_COPY`] outlasts. Migrations cost a driver thread, so they wait for managed
/// memory to be used. Not every CUPTI and device has decompression, so that waits for its first call.
pub(super) const KINDS: [u32; 3] = [KERNEL, COPY, FILL];

/// Reads one field as a plain value, so that no enum is made from a number that it lacks.
macro_rules! field {
    ($record:expr, $layout:ty, $field:ident) => {
        std::ptr::read_unaligned($record.add(offset_of!($layout, $field)).cast())
    };
}

pub(super) struct Decoder {
    pub(super) devices: Vec<Device>,
    /// How far CUPTI's clock is ahead of the host's.
    pub(super) clock_ahead_ns: i64,
    counts_copies: bool,
    names: Names,
}

impl Decoder {
    pub(super) fn new(api_version: u32) -> Self {
        Decoder {
            devices: Vec::new(),
            clock_ahead_ns: 0,
            counts_copies: api_version >= COUNTS_COPIES,
            names: Names::default(),
        }
    }

    /// A record of a kind that we asked for. `id` gives the id of a call from CUPTI's number for it.
    ///
    /// # Safety
    /// The record is one that CUPTI gave.
    #[inline]
    pub(super) unsafe fn decode(
        &mut self,
        record: *const u8,
        id: impl FnOnce(u32) -> CorrelationId,
    ) -> Option<Activity> {
        macro_rules! operation {
            ($layout:ty, $kind:expr) => {{
                let mut activity = outside_graphs!($layout, $kind);
                activity.graph_node = field!(record, $layout, graphNodeId);
                activity
            }};
        }
        macro_rules! outside_graphs {
            ($layout:ty, $kind:expr) => {{
                let mut activity = Activity::new(id(field!(record, $layout, correlationId)), $kind);
                activity.times = self.times(field!(record, $layout, start), field!(record, $layout, end));
                activity.device = field!(record, $layout, deviceId);
                let (context, stream): (u32, u32) =
                    (field!(record, $layout, contextId), field!(record, $layout, streamId));
                activity.queue = u64::from(context) << 32 | u64::from(stream);
                activity
            }};
        }
        // SAFETY: a record starts with its kind, and has at least that kind's layout.
        unsafe {
            Some(match record.cast::<u32>().read_unaligned() {
                KERNEL => {
                    let mut activity = operation!(Kernel, Kind::Kernel);
                    let name: *const c_char = field!(record, Kernel, name);
                    activity.name =
                        (!name.is_null()).then(|| self.names.get(CStr::from_ptr(name).to_bytes()));
                    activity.shape = Some(self.shape(record, activity.device));
                    activity
                }
                COPY => {
                    let mut activity = operation!(Copy, direction(field!(record, Copy, copyKind)));
                    let sides: [u8; 2] = [field!(record, Copy, srcKind), field!(record, Copy, dstKind)];
                    activity.pageable =
                        sides.contains(&(MemoryKind::CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE as u8));
                    activity.bytes = field!(record, Copy, bytes);
                    let count: u64 = if self.counts_copies { field!(record, Copy, copyCount) } else { 1 };
                    activity.count = count.clamp(1, u32::MAX.into()) as u32;
                    activity
                }
                PEER_COPY => {
                    let mut activity = operation!(PeerCopy, Kind::CopyOnDevice);
                    activity.bytes = field!(record, PeerCopy, bytes);
                    activity
                }
                FILL => {
                    let mut activity = operation!(Fill, Kind::Fill);
                    activity.bytes = field!(record, Fill, bytes);
                    activity
                }
                DECOMPRESSION => {
                    let mut activity = outside_graphs!(Decompression, Kind::Other);
                    activity.bytes = field!(record, Decompression, sourceBytes);
                    activity.count = u32::max(field!(record, Decompression, numberOfOperations), 1);
                    activity
                }
                MIGRATION => self.migration(record)?,
                _ => return None,
            })
        }
    }

    fn times(&self, start: u64, end: u64) -> Option<(HostTime, HostTime)> {
        let on_host = |time: u64| HostTime(time.saturating_sub_signed(self.clock_ahead_ns));
        (start != 0 && end != 0).then(|| (on_host(start), on_host(end)))
    }

    /// # Safety
    /// The record is a kernel's.
    #[inline]
    unsafe fn shape(&self, record: *const u8, device: u32) -> Shape {
        // SAFETY: by the contract.
        let mut shape = unsafe {
            let (grid_x, registers): (u32, u16) =
                (field!(record, Kernel, gridX), field!(record, Kernel, registersPerThread));
            let shared: [u32; 2] =
                [field!(record, Kernel, staticSharedMemory), field!(record, Kernel, dynamicSharedMemory)];
            Shape {
                grid_x: grid_x.into(),
                grid_y: field!(record, Kernel, gridY),
                grid_z: field!(record, Kernel, gridZ),
                block_x: field!(record, Kernel, blockX),
                block_y: field!(record, Kernel, blockY),
                block_z: field!(record, Kernel, blockZ),
                registers: registers.into(),
                shared_bytes: shared[0].saturating_add(shared[1]),
                occupancy_permille: 0,
            }
        };
        shape.occupancy_permille =
            self.devices.get(device as usize).and_then(|device| device.occupancy(&shape)).unwrap_or(0);
        shape
    }

    /// Decodes a migration of managed memory. CUPTI does not say which call or kernel caused it.
    ///
    /// # Safety
    /// The record is a migration's.
    unsafe fn migration(&self, record: *const u8) -> Option<Activity> {
        const TO_DEVICE: u32 = Counter::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD as u32;
        const TO_HOST: u32 = Counter::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH as u32;
        const BETWEEN: u32 = Counter::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD as u32;
        let mut activity = Activity::new(CorrelationId::UNASKED, Kind::Other);
        // SAFETY: by the contract.
        unsafe {
            let (from, to): (u32, u32) = (field!(record, Migration, srcId), field!(record, Migration, dstId));
            (activity.name, activity.device) = match field!(record, Migration, counterKind) {
                TO_DEVICE => (Some(name!("migration to device")), to),
                TO_HOST => (Some(name!("migration to host")), from),
                BETWEEN => (Some(name!("migration between devices")), to),
                _ => return None,
            };
            activity.times = self.times(field!(record, Migration, start), field!(record, Migration, end));
            activity.bytes = field!(record, Migration, value);
        }
        Some(activity)
    }
}

fn direction(kind: u8) -> Kind {
    use Direction::*;
    let is = |any: &[Direction]| any.iter().any(|&direction| direction as u8 == kind);
    if is(&[CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMCPY_KIND_HTOA]) {
        Kind::CopyToDevice
    } else if is(&[
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
        CUPTI_ACTIVITY_MEMCPY_KIND_ATOH,
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH,
    ]) {
        Kind::CopyToHost
    } else {
        Kind::CopyOnDevice
    }
}
