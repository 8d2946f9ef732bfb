//! What a call path is made of.

use std::hash::{BuildHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

/// A call path, as the index of its innermost node in the tree that it came from.
#[derive(Copy, Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The empty path. It is its own parent.
    pub const ROOT: NodeId = NodeId(0);

    /// The nodes of this path in its tree's `nodes`, with their ids, from the innermost outwards.
    pub fn outwards(self, nodes: &[Node]) -> impl Iterator<Item = (NodeId, &Node)> {
        let ids = std::iter::successors(Some(self), |id| Some(nodes[id.0 as usize].parent));
        ids.take_while(|&id| id != NodeId::ROOT).map(|id| (id, &nodes[id.0 as usize]))
    }
}

/// One frame, and the path that leads to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// The caller's node, which comes earlier in the tree.
    pub parent: NodeId,
    /// The innermost frame of this path.
    pub frame: Frame,
}

/// One step of a call path. Frames compare by content, not by where they were loaded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Frame {
    /// The frame of [`NodeId::ROOT`].
    Root,
    /// Machine code.
    Native {
        /// The file that holds the code.
        module: Arc<Module>,
        /// An ELF virtual address inside the call instruction, or that of an interrupted instruction.
        address: u64,
    },
    /// A line of Python.
    Python {
        /// The function that holds the line.
        function: Arc<Function>,
        /// The line, from 1, or 0 where the interpreter has none.
        line: u32,
    },
    /// A name that the caller added, such as that of a range.
    Label(&'static [u8]),
    /// An object that the frames above work for. Subjects come last in a path.
    Subject(Arc<Subject>),
    /// Stands for outer frames that could not be found, or that lie past the depth limit.
    Truncated,
    /// Machine code outside every loaded file, such as a JIT compiler's.
    UnknownCode,
    /// Stands for every new path once the tree is full.
    TooManyPaths,
    /// Above it is a thread that waits for a worker process, and below it what that process was doing.
    WorkerProcess,
}

/// An executable or shared library, as it was when a path first crossed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// The absolute path, or `[vdso]`.
    pub path: PathBuf,
    /// The GNU build id, read from memory. Empty if there is none.
    pub build_id: Vec<u8>,
    /// The file's size in bytes, or 0 if it could not be read.
    pub size: u64,
    /// When the file was last written, in nanoseconds since 1970, or 0.
    pub modified_ns: u64,
    /// A digest of the other fields, so that hashing a frame need not read the path.
    digest: u64,
}

impl Module {
    /// Describes a file.
    pub(crate) fn new(path: PathBuf, build_id: Vec<u8>, size: u64, modified_ns: u64) -> Module {
        let digest = FxBuildHasher.hash_one((&path, &build_id, size, modified_ns));
        Module { path, build_id, size, modified_ns, digest }
    }
}

impl Hash for Module {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

/// A Python object that a path works for, as the [`crate::SubjectRules`] pick it out.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Subject {
    /// What it is to the path.
    pub kind: SubjectKind,
    /// Its name, in UTF-8. That of the outermost component is empty.
    pub name: Box<[u8]>,
    /// The name of its class.
    pub class: Box<[u8]>,
}

impl Subject {
    /// A subject that the caller has found for itself.
    pub fn new(kind: SubjectKind, name: &[u8], class: &[u8]) -> Subject {
        Subject { kind, name: name.into(), class: class.into() }
    }
}

/// What a subject is to its path.
#[derive(Copy, Clone, Debug, PartialEq, Eq, Hash)]
pub enum SubjectKind {
    /// The innermost action that is being run.
    Action,
    /// The innermost component that is being run.
    Component,
    /// Anything else that the caller ends paths with.
    Other {
        /// The caller's number for this sort of subject.
        tag: i32,
        /// A number that belongs to the subject, such as its line.
        number: u32,
    },
}

/// A Python function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Function {
    /// The qualified name, in UTF-8.
    pub name: Box<[u8]>,
    /// The file name that the code was compiled with.
    pub file: Box<[u8]>,
}

/// A function of a Python library.
#[derive(Clone, Copy, Debug)]
pub struct FunctionName {
    /// How the path of its file ends.
    pub file: &'static str,
    /// Its name, without those of the classes and functions around it.
    pub name: &'static str,
}

impl FunctionName {
    /// Whether this is a frame of that function.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn runs_in(&self, frame: &Frame) -> bool {
        matches!(frame, Frame::Python { function, .. } if self.is(&function.name, &function.file))
    }

    pub(crate) fn is(&self, qualified: &[u8], file: &[u8]) -> bool {
        qualified.rsplit(|&byte| byte == b'.').next() == Some(self.name.as_bytes())
            && file.ends_with(self.file.as_bytes())
    }
}
