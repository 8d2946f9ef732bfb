//! Records the driver calls that allocate and free, and where each allocation lies.
//!
//! Most calls allocate on the device of the current context. The stream-ordered ones go by their stream or pool, so
//! the calls that make those are followed too. All is read from arguments, which cannot disturb a capture.

use std::collections::BTreeMap;

use cudarc::cupti::sys::CUpti_CallbackData;
use cudarc::driver::sys::{CU_MEMHOSTREGISTER_IOMEMORY, CUmemLocationType as LocationType, CUresult};
use warpath_gpu::{Block, Gpu, Name, Pool, Release, Runtime, Space, name};

use super::changes::{Change, Whence};
use super::cupti::SUCCESS;
use super::session::Session;
use crate::locks::ProcessMutex;
use crate::vendors::allocations::{Mappings, MemoryCall, MemoryNode};
use crate::vendors::arguments::Arguments;

const OUT_OF_MEMORY: u32 = CUresult::CUDA_ERROR_OUT_OF_MEMORY as u32;
const INVALID_VALUE: u32 = CUresult::CUDA_ERROR_INVALID_VALUE as u32;
const ON_DEVICE: u32 = LocationType::CU_MEM_LOCATION_TYPE_DEVICE as u32;
const ON_HOST: [u32; 3] = [
    LocationType::CU_MEM_LOCATION_TYPE_HOST as u32,
    LocationType::CU_MEM_LOCATION_TYPE_HOST_NUMA as u32,
    LocationType::CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT as u32,
];

static MAPPINGS: Mappings = Mappings::new();
/// Where the allocations of each live stream and pool lie.
static POOLS: ProcessMutex<BTreeMap<u64, Pool>> = ProcessMutex::new();

/// The owner of the blocks that a context's end frees. Contexts that are alive together lie closer than 32 GB, so these
/// bits of their addresses tell them apart.
fn owner(context: usize) -> u32 {
    (context >> 3) as u32
}

pub(super) fn context_ending(runtime: &'static Runtime, context: usize) {
    // Blocks that the CUDA runtime tears down at exit were left allocated by the program, and are shown so.
    if !runtime.is_exiting() {
        runtime.owner_gone(Space::Device, owner(context));
    }
}

/// Follows the entry to a call. A free begins here, before the driver can reuse the address.
#[inline(never)]
pub(super) fn before(session: &Session, change: Change, arguments: Arguments) -> Option<Release> {
    let (runtime, first) = (session.runtime, arguments.word(0));
    match change {
        Change::Free(space) if first != 0 => return runtime.releasing(space, Block::at(first), true),
        // Another device's I/O memory is unregistered without having been recorded, which is no mistake.
        Change::Unregister => return runtime.releasing(Space::Pinned, Block::at(first), false),
        // Nor is it one to release a handle that was imported from another process.
        Change::ReleaseHandle => return runtime.releasing(Space::Device, Block::handle(first), false),
        Change::Close => _ = POOLS.lock().remove(&first),
        Change::Unmap => MAPPINGS.unmapping(runtime, arguments),
        Change::AllocateManaged => session.count_migrations(),
        _ => {}
    }
    None
}

/// Follows the exit from a call. Its release is what [`before`] gave.
#[inline(never)]
pub(super) fn after(
    session: &'static Session,
    change: Change,
    (name, arguments, data): (Name, Arguments, &CUpti_CallbackData),
    result: u32,
    call: MemoryCall,
) {
    let took_ns = call.took_ns();
    if let Some(release) = call.release {
        // The driver calls an address that it never handed out an invalid value.
        return release.finish_in(
            took_ns,
            result == SUCCESS || result == INVALID_VALUE && matches!(change, Change::Free(_)),
        );
    }
    let (runtime, owner) = (session.runtime, owner(data.context as usize));
    let pool = || pool(session, change.whence(), arguments, data);
    if result == OUT_OF_MEMORY {
        change.bytes(arguments, false).inspect(|&bytes| runtime.allocation_failed(pool(), name, bytes));
    }
    if result != SUCCESS {
        return;
    }
    let allocated = |block, bytes, owner| runtime.allocated_in(took_ns, pool(), name, block, bytes, owner);
    match (change, change.bytes(arguments, true)) {
        (Change::Register, _) if arguments.half(4) & CU_MEMHOSTREGISTER_IOMEMORY != 0 => {}
        (Change::Register, Some(bytes)) => allocated(Block::at(arguments.word(0)), bytes, owner),
        (_, Some(_)) if arguments.out(0) == 0 => {}
        (Change::CreateHandle, Some(bytes)) => allocated(Block::handle(arguments.out(0)), bytes, 0),
        (Change::AllocatePooled, Some(bytes)) => allocated(Block::at(arguments.out(0)), bytes, 0),
        (_, Some(bytes)) => allocated(Block::at(arguments.out(0)), bytes, owner),
        (Change::Open(_), _) => {
            let pool = pool();
            POOLS.lock().insert(arguments.out(0), pool);
        }
        (Change::RetainHandle, _) => runtime.retained(Space::Device, Block::handle(arguments.out(0))),
        (Change::Map, _) => MAPPINGS.mapped(runtime, arguments),
        _ => {}
    }
}

/// Follows a graph's launch. Its nodes count as if they all ran at once, in their order.
#[inline]
pub(super) fn graph_launched(session: &'static Session, name: Name, nodes: &[MemoryNode]) {
    nodes.iter().for_each(|node| node.run(session.runtime, name, |ordinal| gpu(session, ordinal)));
}

fn gpu(session: &'static Session, ordinal: u32) -> Option<Gpu> {
    let name = || session.queries.map_or(name!(""), |queries| queries.name(ordinal as i32));
    session.backend.get()?.as_ref()?.gpu(ordinal, name)
}

/// Where the memory of a call lies, whose arguments the driver found valid.
fn pool(session: &'static Session, whence: Whence, arguments: Arguments, data: &CUpti_CallbackData) -> Pool {
    let gpu = |ordinal| gpu(session, ordinal);
    let by_context = |space| {
        let (context, mut ordinal) = (data.context.cast::<std::ffi::c_void>(), 0);
        // SAFETY: CUPTI gave the context with this call, and only writes the ordinal.
        let is_known =
            !context.is_null() && unsafe { (session.cupti.device_id)(context, &mut ordinal) } == SUCCESS;
        Pool { space, gpu: is_known.then(|| gpu(ordinal)).flatten() }
    };
    match whence {
        Whence::Context => by_context(Space::Device),
        Whence::Host => by_context(Space::Pinned),
        Whence::Device(argument) => Pool { space: Space::Device, gpu: gpu(arguments.half(2 * argument)) },
        // A `CUmemLocation` is a type and an id, of four bytes each.
        Whence::Location { argument, offset } => {
            match arguments.behind(argument).map(|it| [0, 1].map(|field| it.half(offset / 4 + field))) {
                Some([ON_DEVICE, ordinal]) => Pool { space: Space::Device, gpu: gpu(ordinal) },
                Some([kind, _]) if ON_HOST.contains(&kind) => by_context(Space::Pinned),
                _ => by_context(Space::Device),
            }
        }
        Whence::Handle(argument) => {
            let known = POOLS.lock().get(&arguments.word(argument)).copied();
            known.unwrap_or_else(|| by_context(Space::Device))
        }
    }
}
