//! The attributes that a framework has set for a thread, and the paths that end with them.

use rustc_hash::FxHashMap;
use warpath_callpath::{Frame, NodeId, Paths};

use crate::model::Attributes;

/// The cache is emptied at this size.
const MAX_CACHED: usize = 1 << 17;

#[derive(Default)]
pub(crate) struct CurrentAttributes {
    pub(crate) list: Option<Attributes>,
    /// Those of a library that the framework calls, which follow its own.
    pub(crate) inner: Option<Attributes>,
    /// A path with its attributes, by the id of their list and the path without them.
    ended: FxHashMap<(u64, NodeId), NodeId>,
}

impl CurrentAttributes {
    #[inline(always)]
    pub(super) fn apply(&mut self, node: NodeId, paths: &mut Paths) -> NodeId {
        if self.list.is_none() && self.inner.is_none() { node } else { self.end(node, paths) }
    }

    #[inline(never)]
    fn end(&mut self, node: NodeId, paths: &mut Paths) -> NodeId {
        self.list.iter().chain(&self.inner).fold(node, |node, Attributes { id, subjects }| {
            self.ended.get(&(*id, node)).copied().unwrap_or_else(|| {
                if self.ended.len() >= MAX_CACHED {
                    self.ended.clear();
                }
                let ended = subjects
                    .iter()
                    .fold(node, |parent, subject| paths.child(parent, Frame::Subject(subject.clone())));
                self.ended.insert((*id, node), ended);
                ended
            })
        })
    }
}
