//! Graphs with no kernel, copy or fill in them. Launching one asks for no device work and yields no record, so it
//! must not be counted as a call that never finished. PyTorch makes them whenever a capture launches nothing.

use std::ptr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use cudarc::driver::sys::CUgraphNodeType as NodeType;

use super::cupti::SUCCESS;
use crate::libraries::Library;

/// The most empty executable graphs that are known at once.
const SLOTS: usize = 1024;
const IDLE_NODES: [NodeType; 4] = [
    NodeType::CU_GRAPH_NODE_TYPE_HOST,
    NodeType::CU_GRAPH_NODE_TYPE_EMPTY,
    NodeType::CU_GRAPH_NODE_TYPE_WAIT_EVENT,
    NodeType::CU_GRAPH_NODE_TYPE_EVENT_RECORD,
];

pub(super) struct EmptyGraphs {
    nodes: unsafe extern "C" fn(u64, *mut u64, &mut usize) -> u32,
    node_type: unsafe extern "C" fn(u64, &mut u32) -> u32,
    /// Handles, or 0. None lies past `used`.
    slots: [AtomicU64; SLOTS],
    used: AtomicUsize,
}

impl EmptyGraphs {
    pub(super) fn bind(driver: Library) -> Option<Self> {
        // SAFETY: these are their types in `cuda.h`.
        let (nodes, node_type) =
            unsafe { (driver.function(c"cuGraphGetNodes")?, driver.function(c"cuGraphNodeGetType")?) };
        Some(EmptyGraphs {
            nodes,
            node_type,
            slots: [const { AtomicU64::new(0) }; SLOTS],
            used: AtomicUsize::new(0),
        })
    }

    /// The program orders making a graph before launching it.
    #[inline]
    pub(super) fn contains(&self, executable: u64) -> bool {
        executable != 0 && self.slot_of(executable).is_some()
    }

    #[inline(never)]
    pub(super) fn destroyed(&self, executable: u64) {
        self.slot_of(executable).inspect(|slot| slot.store(0, Ordering::Relaxed));
    }

    /// # Safety
    /// The executable graph has just been made from `graph`.
    #[inline(never)]
    pub(super) unsafe fn instantiated(&self, executable: u64, graph: u64) {
        self.destroyed(executable);
        let claim = |slot: &AtomicU64| {
            slot.compare_exchange(0, executable, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        // SAFETY: by the contract.
        if unsafe { self.is_empty(graph) }
            && let Some(index) = self.slots.iter().position(claim)
        {
            self.used.fetch_max(index + 1, Ordering::Relaxed);
        }
    }

    #[inline]
    fn slot_of(&self, executable: u64) -> Option<&AtomicU64> {
        self.slots[..self.used.load(Ordering::Relaxed)]
            .iter()
            .find(|slot| slot.load(Ordering::Relaxed) == executable)
    }

    /// # Safety
    /// The graph is valid.
    unsafe fn is_empty(&self, graph: u64) -> bool {
        let (mut count, mut kind) = (0, 0);
        // SAFETY: by the contract; the list has the room stated.
        unsafe {
            if (self.nodes)(graph, ptr::null_mut(), &mut count) != SUCCESS {
                return false;
            }
            let mut nodes = vec![0; count];
            let mut is_idle = |node| {
                (self.node_type)(node, &mut kind) == SUCCESS
                    && IDLE_NODES.iter().any(|&idle| idle as u32 == kind)
            };
            count == 0
                || (self.nodes)(graph, nodes.as_mut_ptr(), &mut count) == SUCCESS
                    && nodes.iter().all(|&node| is_idle(node))
        }
    }
}
