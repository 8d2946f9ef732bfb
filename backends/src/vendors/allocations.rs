//! What CUDA's and HIP's allocations have in common: a call that is under way, mapped physical memory, and the sizes of arrays.

use std::collections::BTreeMap;

use warpath_gpu::{Block, Gpu, HostTime, Name, Pool, Release, Runtime, Space};

use super::arguments::Arguments;
use crate::locks::ProcessMutex;

/// A call that allocates or frees, from its entry to its exit.
pub(super) struct MemoryCall {
    pub(super) release: Option<Release>,
    start: HostTime,
}

impl MemoryCall {
    pub(super) fn begin(release: Option<Release>) -> Self {
        MemoryCall { release, start: HostTime::now() }
    }

    pub(super) fn took_ns(&self) -> u64 {
        HostTime::now() - self.start
    }
}

/// The handle of physical memory that is mapped at each address. A mapping keeps its memory alive.
pub(super) struct Mappings(ProcessMutex<BTreeMap<u64, u64>>);

impl Mappings {
    pub(super) const fn new() -> Self {
        Mappings(ProcessMutex::new())
    }

    /// Follows a call that succeeded, whose arguments are `(address, bytes, offset, handle)`.
    pub(super) fn mapped(&'static self, runtime: &'static Runtime, arguments: Arguments) {
        self.0.lock().insert(arguments.word(0), arguments.word(3));
        runtime.retained(Space::Device, Block::handle(arguments.word(3)));
    }

    /// Precedes a call whose arguments are `(address, bytes)`. It may end several mappings.
    pub(super) fn unmapping(&'static self, runtime: &'static Runtime, arguments: Arguments) {
        let addresses = arguments.word(0)..arguments.word(0).saturating_add(arguments.word(1));
        let unmapped: Vec<_> = self.0.lock().extract_if(addresses, |_, _| true).collect();
        for (_, handle) in unmapped {
            runtime.released(Space::Device, Block::handle(handle), false);
        }
    }
}

/// The elements of an array or texture, whose first `axes` sizes are given. Each further level of a mipmap halves every size
/// but the number of layers.
pub(super) fn array_elements(sizes: Arguments, axes: usize, flags: u32, levels: u32) -> u64 {
    const LAYERED_OR_CUBEMAP: u32 = 0x01 | 0x04;
    let [width, height, depth] = [0, 1, 2].map(|axis| if axis < axes { sizes.word(axis) } else { 1 });
    let layered = flags & LAYERED_OR_CUBEMAP != 0;
    let last = width.max(height).max(if layered { 1 } else { depth }).max(1).ilog2();
    let level = |level: u32| [width >> level, height >> level, if layered { depth } else { depth >> level }];
    let volume =
        |sizes: [u64; 3]| sizes.iter().fold(1u64, |product, &size| product.saturating_mul(size.max(1)));
    (0..=last.min(levels.saturating_sub(1))).map(level).map(volume).fold(0, u64::saturating_add)
}

/// What one of a graph's nodes does to memory, at each launch.
#[derive(Clone, Copy)]
pub(super) enum MemoryNode {
    /// With no `device`, the block is pinned host memory.
    Allocate {
        address: u64,
        bytes: u64,
        device: Option<u32>,
    },
    Free {
        address: u64,
    },
}

/// Asks for a node's parameters, and gives 0 if it succeeds.
pub(super) type GetParameters = unsafe extern "C" fn(u64, *mut u64) -> u32;

impl MemoryNode {
    /// CUDA and HIP number the types of node alike, and lay their parameters out alike.
    ///
    /// # Safety
    /// The node is valid and has the type `kind`. The functions are the vendor's for a node that allocates, and one that frees.
    pub(super) unsafe fn of(
        node: u64,
        kind: u32,
        allocation: GetParameters,
        free: GetParameters,
    ) -> Option<MemoryNode> {
        const ALLOCATES: u32 = 10;
        const FREES: u32 = 11;
        const ON_DEVICE: u32 = 1;
        let mut words = [0; 15];
        // SAFETY: by the contract. A `CUDA_MEM_ALLOC_NODE_PARAMS` has this many words, and a free's parameter is one.
        let mut ask =
            |question: GetParameters| (unsafe { question(node, words.as_mut_ptr()) } == 0).then_some(words);
        match kind {
            ALLOCATES => ask(allocation).map(|[_, location, .., bytes, address]| {
                let device = (location as u32 == ON_DEVICE).then_some((location >> 32) as u32);
                MemoryNode::Allocate { address, bytes, device }
            }),
            FREES => ask(free).map(|[address, ..]| MemoryNode::Free { address }),
            _ => None,
        }
    }

    /// Records it, for the launch that is called `name`.
    pub(super) fn run(self, runtime: &'static Runtime, name: Name, gpu: impl FnOnce(u32) -> Option<Gpu>) {
        match self {
            MemoryNode::Allocate { address, bytes, device } => {
                let pool =
                    device.map_or(Space::Pinned.into(), |it| Pool { space: Space::Device, gpu: gpu(it) });
                runtime.allocated(pool, name, Block::at(address), bytes, 0);
            }
            MemoryNode::Free { address } => runtime.released(Space::Device, Block::at(address), true),
        }
    }
}
