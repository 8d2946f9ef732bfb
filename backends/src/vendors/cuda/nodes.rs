//! Follows a graph's nodes as the driver makes, copies and updates them, so that each keeps the path of its capture.
//!
//! To instantiate a graph, the driver copies it. It then moves the nodes of all child graphs into that copy, which changes their
//! ids with no callback. Their addresses stay, so each node that was copied is asked for its id again at the end.

use std::cell::RefCell;

use cudarc::cupti::sys::CUpti_GraphData;
use rustc_hash::FxHashMap;
use warpath_gpu::Backend;

use super::cupti::{Cupti, Id, NODE_CLONED, NODE_CREATED, NODE_ENDING, NODE_UPDATED, SUCCESS};
use super::ticket::Ticket;
use crate::locks::with_local;

/// The id that each node had when it was copied, by the node's address.
type Copies = FxHashMap<usize, u64>;

thread_local! {
    /// It is there while the thread is instantiating a graph.
    static COPIES: RefCell<Option<Box<Copies>>> = const { RefCell::new(None) };
}

/// # Safety
/// The node is alive.
unsafe fn id_of(cupti: &Cupti, node: usize) -> Option<u64> {
    let mut id = 0;
    // SAFETY: by the contract.
    (unsafe { (cupti.graph_node_id)(node as *mut _, &mut id) } == SUCCESS).then_some(id)
}

/// # Safety
/// The event is one of a node's, and the data is that event's.
pub(super) unsafe fn on_event(
    cupti: &Cupti,
    backend: &Backend<Ticket>,
    event: Id,
    data: *const CUpti_GraphData,
) -> Option<()> {
    // SAFETY: by the contract. The fields are read one by one, since the node's type may be new to cudarc.
    let (node, id, original) = unsafe {
        let node = (*data).node as usize;
        (node, id_of(cupti, node)?, || id_of(cupti, (*data).originalNode as usize))
    };
    match event {
        NODE_CREATED => backend.captured(id),
        NODE_CLONED => {
            backend.cloned(id, original()?);
            with_local(&COPIES, |copies| copies.as_mut()?.insert(node, id));
        }
        // Here the original is the executable graph's node, which takes on the work of the other.
        NODE_UPDATED => backend.updated(original()?, id),
        NODE_ENDING => {
            backend.destroyed(id);
            with_local(&COPIES, |copies| copies.as_mut()?.remove(&node));
        }
        _ => {}
    }
    Some(())
}

#[inline(never)]
pub(super) fn instantiating() {
    with_local(&COPIES, |copies| copies.replace(Box::default()));
}

/// Follows the exit from a call that instantiates a graph.
#[inline(never)]
pub(super) fn instantiated(cupti: &Cupti, backend: &Backend<Ticket>, has_succeeded: bool) {
    let Some(copies) = with_local(&COPIES, Option::take).filter(|_| has_succeeded) else { return };
    for (node, earlier) in *copies {
        // SAFETY: the node belongs to the new graph, since the driver has not said that it ends.
        if let Some(id) = unsafe { id_of(cupti, node) }.filter(|&id| id != earlier) {
            backend.cloned(id, earlier);
            backend.destroyed(earlier);
        }
    }
}
