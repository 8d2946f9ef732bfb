//! Call paths of other threads, taken without disturbing them.

mod target;
mod worker_rules;
pub use target::Target;
pub use worker_rules::WorkerRules;

#[cfg(target_arch = "x86_64")]
mod x86_64;
#[cfg(target_arch = "x86_64")]
use x86_64::Engine;

use crate::frame::{Node, NodeId};
use crate::tree::Tree;

/// Says what other threads of this process are doing, as paths in a tree of its own.
///
/// A blocked thread is read through `/proc`, and never notices. A computing thread is asked to copy
/// its own stack, by a `SIGURG` that the kernel raises only on the way back to user mode, where it
/// interrupts no system call. The sampler holds no file open between calls. A forked child needs a
/// new sampler and new targets.
pub struct Sampler {
    tree: Tree,
    engine: Engine,
}

impl Sampler {
    /// A sampler with an empty tree. It changes nothing in the process until it is used.
    pub fn new() -> Sampler {
        Sampler { tree: Tree::new(), engine: Engine::new() }
    }

    /// Where `target` is, or `None` if that is not known: it has ended, it moved while it was being
    /// read, or it has only just begun to compute. Call it every few milliseconds; it never waits.
    ///
    /// The answer for a computing thread is where it was at a recent clock tick, so the first comes
    /// one call later.
    pub fn sample(&mut self, target: &Target) -> Option<NodeId> {
        self.engine.sample(target, &mut self.tree)
    }

    /// If `sample`, which was just taken of `target`, shows it waiting for worker processes: the path that waits,
    /// then [`Frame::WorkerProcess`](crate::Frame::WorkerProcess), then the Python frames of one worker's task.
    ///
    /// It is `None` if no worker has a task, or the system does not let this process read its children.
    pub fn sample_worker(&mut self, target: &Target, sample: NodeId, rules: &WorkerRules) -> Option<NodeId> {
        self.engine.sample_worker((target, sample), rules, &mut self.tree)
    }

    /// Ends a series of samples of `target`: withdraws any request for its stack, and keeps the
    /// last answer from being given again. It is cheap when there is nothing to do.
    pub fn rest(&mut self, target: &Target) {
        self.engine.rest(target);
    }

    /// Every node so far, indexed by [`NodeId`]. Parents come before their children.
    pub fn nodes(&self) -> &[Node] {
        self.tree.nodes()
    }

    /// Why some threads could not be sampled so far, as sentences for the user. It only grows.
    pub fn obstacles(&self) -> &[&'static str] {
        self.engine.obstacles()
    }
}

impl Default for Sampler {
    fn default() -> Sampler {
        Sampler::new()
    }
}

#[cfg(not(target_arch = "x86_64"))]
struct Engine;

#[cfg(not(target_arch = "x86_64"))]
impl Engine {
    fn new() -> Engine {
        Engine
    }

    fn sample(&mut self, _: &Target, _: &mut Tree) -> Option<NodeId> {
        None
    }

    fn sample_worker(&mut self, _: (&Target, NodeId), _: &WorkerRules, _: &mut Tree) -> Option<NodeId> {
        None
    }

    fn rest(&mut self, _: &Target) {}

    fn obstacles(&self) -> &[&'static str] {
        &["host threads are not sampled: that works on x86-64 only"]
    }
}
