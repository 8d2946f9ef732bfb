//! What a framework tells the runtime: which code and which operator a call is made for, and where steps begin.

use super::name::Name;

/// A call path that one thread hands to another. The default is no path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mark {
    pub(crate) lane: u32,
    pub(crate) node: u32,
}

impl Mark {
    /// The mark as one word, to be kept in an atomic. No path is 0.
    pub fn to_bits(self) -> u64 {
        u64::from(self.lane) << 32 | u64::from(self.node)
    }

    /// Undoes [`Mark::to_bits`].
    pub fn from_bits(bits: u64) -> Self {
        Mark { lane: (bits >> 32) as u32, node: bits as u32 }
    }
}

/// On whose behalf a thread is working. The default means that it works for itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The path that is blocked until this work is done.
    pub waiting: Mark,
    /// The path that created this piece of the work.
    pub creator: Mark,
}

impl Origin {
    /// The origin of a member of a team of threads, such as OpenMP's, that `path` started and waits for. The member's frames
    /// then follow that path, with no backward pass between them.
    pub fn team_of(path: Mark) -> Origin {
        Origin { waiting: path, creator: path }
    }
}

/// How new a launch is to the runtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Novelty {
    /// This kernel has been launched from these Python frames before. The journal tells that, so where there is none, or it
    /// is full, every launch counts as a repeat.
    Repeat,
    /// It has not.
    NewPath,
    /// The launch is being captured into a graph, and its replays will be made with no framework to ask.
    Capture,
}

/// The call of a framework's operator that a launch is made for.
#[derive(Clone, Copy, Debug)]
pub struct OperatorCall {
    pub(crate) flops: Option<Flops>,
    pub(crate) is_sample: bool,
}

impl OperatorCall {
    /// `is_sample` says that this call was picked at random, to stand for those that the framework does not describe.
    pub fn new(flops: Option<Flops>, is_sample: bool) -> Self {
        OperatorCall { flops, is_sample }
    }
}

/// The floating-point operations of one call of an operator. Each of its launches gives them, and they are counted once.
#[derive(Clone, Copy, Debug)]
pub struct Flops {
    /// A number from 1 on that tells this call from all others in the process.
    pub call: u64,
    /// How many operations the whole call does.
    pub count: u64,
}

/// A library that launches work for its user, and knows more about that work than its path shows. It works with every
/// backend. Add one with [`crate::Runtime::add_framework`].
///
/// [`Framework::origin`] and [`Framework::operator`] are asked at every recorded call, so they must be quick.
pub trait Framework: Sync {
    /// Whom the calling thread is working for, or the default if this framework has given it no work.
    fn origin(&self) -> Origin {
        Origin::default()
    }

    /// The operator that the calling thread is launching for, if that is known. Its tensors are to be added to `inputs`,
    /// which is empty, by [`warpath_format::inputs::write`].
    fn operator(&self, novelty: Novelty, inputs: &mut Vec<u8>) -> Option<OperatorCall> {
        let _ = (novelty, inputs);
        None
    }

    /// Whether its launches have such deep paths that a light run should count them by name alone. Such a framework
    /// should give [beats](crate::Runtime::beat), which keep the shares of its paths true.
    fn has_dear_paths(&self) -> bool {
        false
    }

    /// If each pass of the loop in this Python function is a step, the name of the frame mark to make for it.
    fn steps_of(&self, function: &[u8], file: &[u8]) -> Option<Name> {
        let _ = (function, file);
        None
    }
}
