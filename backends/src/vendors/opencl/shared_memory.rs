//! Which addresses are a device's: SVM, and unified memory other than the host's. A copy between two pointers may have
//! host memory on either side, and does not say.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl3::error_codes::CL_SUCCESS;
use opencl3::types::cl_int;
use warpath_gpu::{Block, Kind, Space};

use super::ask::clocked;
use super::collector::backend;
use crate::locks::ProcessMutex;

/// The stretches that each thread remembers, so that a repeated copy takes no lock.
const REMEMBERED: usize = u16::BITS as usize;

/// Counts changes to the blocks, from 1. Whoever hands an address to another thread orders the change before it.
static VERSION: AtomicU64 = AtomicU64::new(1);

/// A block, or the gap between two.
#[derive(Clone, Copy)]
struct Stretch {
    start: usize,
    end: usize,
}

/// The stretches that a thread has met since the blocks last changed. It is kept small, because thread-local storage comes out
/// of every thread's stack.
struct Recent {
    version: Cell<u64>,
    stretches: [Cell<Stretch>; REMEMBERED],
    /// A bit for each stretch that is a block.
    blocks: Cell<u16>,
    oldest: Cell<u8>,
}

/// Each block's end, by its start.
static BLOCKS: ProcessMutex<BTreeMap<usize, usize>> = ProcessMutex::new();

pub(super) fn add(address: *const c_void, bytes: usize) {
    let mut blocks = BLOCKS.lock();
    blocks.insert(address as usize, (address as usize).saturating_add(bytes));
    VERSION.fetch_add(1, Ordering::Relaxed);
}

/// Forgets a block, and gives its size if there was one. Call it before the driver can reuse the address.
fn remove(address: *const c_void) -> Option<usize> {
    let mut blocks = BLOCKS.lock();
    let end = blocks.remove(&(address as usize))?;
    VERSION.fetch_add(1, Ordering::Relaxed);
    Some(end - address as usize)
}

/// Makes a call that frees the blocks at these addresses. Each is forgotten before the driver can reuse its address, and stays
/// as it was if the driver refuses.
pub(super) fn freeing(addresses: &[*mut c_void], real: impl FnOnce() -> cl_int) -> cl_int {
    let forget = |&address: &*mut c_void| {
        let bytes = remove(address);
        (
            address,
            bytes,
            backend().and_then(|it| it.runtime().releasing(Space::Device, Block::at(address as u64), true)),
        )
    };
    let forgotten = Vec::from_iter(addresses.iter().filter(|address| !address.is_null()).map(forget));
    let (status, took_ns) = clocked(real);
    for (address, bytes, release) in forgotten {
        if let Some(bytes) = bytes.filter(|_| status != CL_SUCCESS) {
            add(address, bytes);
        }
        if let Some(release) = release {
            release.finish_in(took_ns / addresses.len() as u64, status == CL_SUCCESS);
        }
    }
    status
}

/// A copy from host to host counts as one to the host, as it does on CUDA.
pub(super) fn kind_of_copy(to: *const c_void, from: *const c_void) -> Kind {
    match (is_shared(to as usize), is_shared(from as usize)) {
        (true, false) => Kind::CopyToDevice,
        (false, _) => Kind::CopyToHost,
        (true, true) => Kind::CopyOnDevice,
    }
}

fn is_shared(address: usize) -> bool {
    const NONE: Stretch = Stretch { start: 0, end: 0 };
    thread_local! {
        static RECENT: Recent = const {
            let stretches = [const { Cell::new(NONE) }; REMEMBERED];
            Recent { version: Cell::new(0), stretches, blocks: Cell::new(0), oldest: Cell::new(0) }
        };
    }
    let version = VERSION.load(Ordering::Relaxed);
    RECENT.with(|Recent { version: known, stretches, blocks, oldest }| {
        if known.replace(version) != version {
            stretches.iter().for_each(|stretch| stretch.set(NONE));
        }
        let holds = |stretch: &Cell<Stretch>| (stretch.get().start..stretch.get().end).contains(&address);
        let index = stretches.iter().position(holds).unwrap_or_else(|| {
            let (found, is_block) = stretch_around(address);
            let index = usize::from(oldest.replace((oldest.get() + 1) % REMEMBERED as u8));
            stretches[index].set(found);
            blocks.set(blocks.get() & !(1 << index) | u16::from(is_block) << index);
            index
        });
        blocks.get() >> index & 1 == 1
    })
}

/// The stretch that holds an address, and whether that is a block.
#[cold]
fn stretch_around(address: usize) -> (Stretch, bool) {
    let blocks = BLOCKS.lock();
    match blocks.range(..=address).next_back() {
        Some((&start, &end)) if address < end => (Stretch { start, end }, true),
        below => {
            let end = blocks.range(address..).next().map_or(usize::MAX, |(&start, _)| start);
            (Stretch { start: below.map_or(0, |(_, &end)| end), end }, false)
        }
    }
}
