//! Asks the frameworks which operator a launch is made for.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashSet, FxHasher};
use warpath_callpath::{Frame, Node, NodeId};

use crate::channel::SeenOperator;
use crate::model::{Flops, Framework, Names, Novelty, OperatorCall, Origin};

/// The most different lists of inputs that a lane keeps. Sequences of ever-changing length would otherwise fill memory.
const MAX_LISTS: usize = 1 << 13;

#[derive(Default)]
pub(super) struct Operators {
    /// Where a framework writes its list of inputs.
    text: Vec<u8>,
    lists: Names,
    /// The operator's call whose FLOPs were last sent with a launch, and with a captured graph node.
    last_launched: u64,
    last_captured: u64,
    /// A hash of each launch so far, which leaves out the native frames of its path.
    launches: FxHashSet<u64>,
}

impl Operators {
    /// How new a launch is whose whole path is new. Native frames do not count, since a framework may take another route
    /// through its own code while it is describing operators.
    #[cold]
    pub(super) fn novelty(&mut self, nodes: &[Node], node: NodeId, origin: Origin, kernel: &[u8]) -> Novelty {
        let mut hasher = FxHasher::default();
        (origin, kernel).hash(&mut hasher);
        for (_, Node { frame, .. }) in node.outwards(nodes) {
            if !matches!(frame, Frame::Native { .. }) {
                frame.hash(&mut hasher);
            }
        }
        if self.launches.insert(hasher.finish()) { Novelty::NewPath } else { Novelty::Repeat }
    }

    #[inline(always)]
    pub(super) fn ask(
        &mut self,
        frameworks: impl IntoIterator<Item = &'static dyn Framework>,
        novelty: Novelty,
    ) -> Option<SeenOperator> {
        let call =
            frameworks.into_iter().find_map(|framework| framework.operator(novelty, &mut self.text))?;
        Some(self.seen(call, novelty))
    }

    #[inline(never)]
    fn seen(&mut self, OperatorCall { flops, is_sample }: OperatorCall, novelty: Novelty) -> SeenOperator {
        let inputs = self.lists.get_within(&self.text, MAX_LISTS);
        self.text.clear();
        let last =
            if novelty == Novelty::Capture { &mut self.last_captured } else { &mut self.last_launched };
        let (call, flops) = flops.map_or((0, 0), |Flops { call, count }| {
            (call, if std::mem::replace(last, call) == call { 0 } else { count })
        });
        SeenOperator { inputs, call, flops, is_sample }
    }
}
