//! The calls that allocate and free.

use warpath_gpu::{Backend, Block, Name, Pool, Release, Space};

use super::record::Region;
use super::runtime_api::{INVALID_VALUE, OUT_OF_MEMORY, SUCCESS};
use super::session::{Session, Ticket};
use super::streams::PER_THREAD;
use super::work::element_bytes;
use crate::locks::lock;
use crate::vendors::allocations::{Mappings, MemoryCall, array_elements};
use crate::vendors::arguments::Arguments;

const REGISTER_IO_MEMORY: u32 = 0x04;
const LOCATION_DEVICE: u32 = 1;

/// How a call changes the memory that is held. Each comment gives the arguments, where what is written out takes two words.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Change {
    /// `(address out, bytes)`.
    Allocate,
    AllocateManaged,
    AllocatePinned,
    /// `(address out, bytes)`, and a stream at this place.
    AllocatePooled(usize),
    /// `(address out, pitch out, width, height)`.
    AllocatePitched,
    /// `(pitched pointer out, extent)`.
    Allocate3D,
    /// `(array out, format, sizes)`, with this many sizes; with mipmaps, then their number; then flags.
    AllocateArray {
        axes: usize,
        mipmapped: bool,
    },
    /// `(array out, descriptor)`, whose descriptor has this many sizes; with mipmaps, then their number.
    CreateArray {
        axes: usize,
        mipmapped: bool,
    },
    /// `(address, bytes, flags)`: the program's own memory is pinned.
    Register,
    /// `(address or array)`, which counts against this space if it was never allocated.
    Free(Space),
    /// `(address, stream)`.
    FreePooled,
    Unregister,
    /// Physical memory, which lives until its handle is released and its last mapping is gone.
    CreateHandle,
    RetainHandle,
    ReleaseHandle,
    Map,
    Unmap,
}

static MAPPINGS: Mappings = Mappings::new();

/// The owner of the blocks that a reset of this device frees.
pub(super) fn owner(device: i32) -> u32 {
    // These numbers differ from CUDA's owners, which are made from addresses.
    !(device as u32 & 0xffff)
}

impl Change {
    pub(super) fn of(function: &str) -> Option<Self> {
        Some(match function.strip_prefix("hip")? {
            "Malloc" | "ExtMallocWithFlags" => Change::Allocate,
            "MallocManaged" => Change::AllocateManaged,
            "HostMalloc" | "HostAlloc" | "MallocHost" | "MemAllocHost" => Change::AllocatePinned,
            "MallocAsync" => Change::AllocatePooled(3),
            "MallocFromPoolAsync" => Change::AllocatePooled(4),
            "MallocPitch" | "MemAllocPitch" => Change::AllocatePitched,
            "Malloc3D" => Change::Allocate3D,
            "MallocArray" => Change::AllocateArray { axes: 2, mipmapped: false },
            "Malloc3DArray" => Change::AllocateArray { axes: 3, mipmapped: false },
            "MallocMipmappedArray" => Change::AllocateArray { axes: 3, mipmapped: true },
            "ArrayCreate" => Change::CreateArray { axes: 2, mipmapped: false },
            "Array3DCreate" => Change::CreateArray { axes: 3, mipmapped: false },
            "MipmappedArrayCreate" => Change::CreateArray { axes: 3, mipmapped: true },
            "HostRegister" => Change::Register,
            "HostUnregister" => Change::Unregister,
            "Free" | "FreeArray" | "ArrayDestroy" | "FreeMipmappedArray" | "MipmappedArrayDestroy" => {
                Change::Free(Space::Device)
            }
            "FreeAsync" => Change::FreePooled,
            "HostFree" | "FreeHost" => Change::Free(Space::Pinned),
            "MemCreate" => Change::CreateHandle,
            "MemRetainAllocationHandle" => Change::RetainHandle,
            "MemRelease" => Change::ReleaseHandle,
            "MemMap" => Change::Map,
            "MemUnmap" => Change::Unmap,
            _ => return None,
        })
    }

    /// The stream of a call that takes one.
    pub(super) fn stream(self, arguments: Arguments) -> Option<u64> {
        match self {
            Change::AllocatePooled(place) => Some(arguments.word(place)),
            Change::FreePooled => Some(arguments.word(1)),
            _ => None,
        }
    }

    pub(super) fn before(self, session: &Session, arguments: Arguments) -> Option<Release> {
        let (runtime, first) = (session.runtime, arguments.word(0));
        if matches!(self, Change::Free(_) | Change::FreePooled | Change::Unregister) {
            lock(&session.regions).end(first, session.now());
        }
        match self {
            Change::Free(space) if first != 0 => runtime.releasing(space, Block::at(first), true),
            Change::FreePooled if first != 0 => runtime.releasing(Space::Device, Block::at(first), true),
            // Another device's I/O memory is unregistered without having been recorded, which is no mistake.
            Change::Unregister => runtime.releasing(Space::Pinned, Block::at(first), false),
            // A handle that was imported from another process is released without having been seen, which is no mistake.
            Change::ReleaseHandle => runtime.releasing(Space::Device, Block::handle(first), false),
            Change::Unmap => {
                MAPPINGS.unmapping(runtime, arguments);
                None
            }
            _ => None,
        }
    }

    pub(super) fn after(
        self,
        (session, backend): (&Session, &Backend<Ticket>),
        (name, arguments): (Name, Arguments),
        result: u32,
        call: MemoryCall,
    ) {
        let (runtime, took_ns) = (session.runtime, call.took_ns());
        if let Some(release) = call.release {
            // HIP calls an address that it never handed out an invalid value.
            return release.finish_in(
                took_ns,
                result == SUCCESS
                    || result == INVALID_VALUE && matches!(self, Change::Free(_) | Change::FreePooled),
            );
        }
        if result != SUCCESS && result != OUT_OF_MEMORY {
            return;
        }
        let Some(bytes) = self.bytes(arguments, result == SUCCESS) else {
            match self {
                Change::RetainHandle if result == SUCCESS => {
                    runtime.retained(Space::Device, Block::handle(arguments.out(0)))
                }
                Change::Map if result == SUCCESS => MAPPINGS.mapped(runtime, arguments),
                _ => {}
            }
            return;
        };
        let (space, device) = self.space_and_device(session, arguments);
        let known = usize::try_from(device).ok().and_then(|ordinal| session.devices.get(ordinal));
        let pool = Pool { space, gpu: known.and_then(|known| backend.gpu(device as u32, || known.name)) };
        if result == OUT_OF_MEMORY {
            return runtime.allocation_failed(pool, name, bytes);
        }
        let address = if self == Change::Register { arguments.word(0) } else { arguments.out(0) };
        match self {
            _ if address == 0 => {}
            Change::Register if arguments.half(4) & REGISTER_IO_MEMORY != 0 => {}
            Change::CreateHandle => {
                runtime.allocated_in(took_ns, pool, name, Block::handle(address), bytes, 0)
            }
            _ => {
                let is_pinned = space == Space::Pinned;
                if is_pinned || self == Change::AllocateManaged {
                    lock(&session.regions).begin(address, session.now(), Region { bytes, is_pinned });
                }
                let owner = if is_pinned || self == Change::AllocateManaged { 0 } else { owner(device) };
                runtime.allocated_in(took_ns, pool, name, Block::at(address), bytes, owner);
            }
        }
    }

    /// An allocation's space and device.
    fn space_and_device(self, session: &Session, arguments: Arguments) -> (Space, i32) {
        let device_of = session.hip.device_of_stream;
        match self {
            Change::AllocatePinned | Change::Register => (Space::Pinned, device_of(0)),
            Change::AllocatePooled(stream) => (
                Space::Device,
                device_of(Some(arguments.word(stream)).filter(|&it| it > PER_THREAD).unwrap_or(0)),
            ),
            Change::CreateHandle => match arguments.behind(3).map(|it| (it.half(2), it.half(3))) {
                Some((LOCATION_DEVICE, device)) => (Space::Device, device as i32),
                _ => (Space::Pinned, device_of(0)),
            },
            _ => (Space::Device, device_of(0)),
        }
    }

    /// The size of an allocation. HIP's padding is left out, but for a pitch that it has `chosen`.
    fn bytes(self, arguments: Arguments, chosen: bool) -> Option<u64> {
        Some(match self {
            Change::Allocate
            | Change::AllocateManaged
            | Change::AllocatePinned
            | Change::AllocatePooled(_)
            | Change::CreateHandle => arguments.word(2),
            Change::Register => arguments.word(1),
            Change::AllocatePitched if chosen => arguments.out(2).saturating_mul(arguments.word(5)),
            Change::AllocatePitched => arguments.product(&[4, 5]),
            Change::Allocate3D if chosen => {
                arguments.behind(0)?.word(1).saturating_mul(arguments.product(&[6, 7]))
            }
            Change::Allocate3D => arguments.product(&[5, 6, 7]),
            Change::AllocateArray { axes, mipmapped } => {
                let (sizes, rest) = (arguments.after(6), arguments.after(6 + axes));
                let (levels, flags) =
                    if mipmapped { (rest.half(0), rest.half(1)) } else { (1, rest.half(0)) };
                array_elements(sizes, axes, flags, levels).saturating_mul(element_bytes(arguments.behind(2)?))
            }
            Change::CreateArray { axes, mipmapped } => {
                let (sizes, levels) = (arguments.behind(2)?, if mipmapped { arguments.half(16) } else { 1 });
                let rest = sizes.after(axes);
                let channel_bytes = match rest.half(0) {
                    0x03 | 0x0a | 0x20 => 4,
                    0x02 | 0x09 | 0x10 => 2,
                    _ => 1,
                };
                let flags = if axes == 3 { rest.half(2) } else { 0 };
                array_elements(sizes, axes, flags, levels)
                    .saturating_mul(channel_bytes * u64::from(rest.half(1)))
            }
            _ => return None,
        })
    }
}
