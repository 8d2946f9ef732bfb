//! A hash of each of a lane's paths, which is the same for that path on every lane.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpath_callpath::{Node, NodeId, on_spare_stack};

use crate::channel::Groups;

/// By node. Only a light run fills it.
#[derive(Default)]
pub(super) struct PathHashes(Vec<u64>);

impl PathHashes {
    #[inline]
    pub(super) fn of(&mut self, node: NodeId, nodes: &[Node], groups: &Groups) -> u64 {
        if self.0.len() <= node.0 as usize {
            on_spare_stack(|| self.catch_up(nodes, groups));
        }
        self.0[node.0 as usize]
    }

    #[cold]
    fn catch_up(&mut self, nodes: &[Node], groups: &Groups) {
        for Node { parent, frame, .. } in &nodes[self.0.len()..] {
            let outer = self.0.get(parent.0 as usize).copied().unwrap_or(0);
            self.0.push(if groups.counts(frame) { FxBuildHasher.hash_one((outer, frame)) } else { outer });
        }
    }
}
