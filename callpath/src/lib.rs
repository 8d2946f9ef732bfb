//! Exact, memoised call paths, with native and Python frames in their true order.
//!
//! Unwinding a deep stack costs several microseconds, which is more than a GPU launch. But programs
//! launch from the same few paths over and over. [`Paths::here`] unwinds each path once, notes every
//! word that the unwind depended on, and from then on only compares those words.
//!
//! ```
//! use warpath_callpath::{Frame, Paths};
//!
//! let mut paths = Paths::new(false);
//! let (first, second) = (paths.here(), paths.here());
//! assert_ne!(first, second, "two calls, two paths");
//! let [first, second] = [first, second].map(|node| &paths.nodes()[node.0 as usize]);
//! assert_eq!(first.parent, second.parent);
//! assert!(matches!(first.frame, Frame::Native { .. }));
//! ```
//!
//! The crate knows nothing of GPUs, and turns no address into a name.

#![warn(unreachable_pub)]
// Other machines have neither the memoised unwind nor the sampler.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code, unused_imports))]

mod files;
mod frame;
mod memo;
mod memory;
mod merge;
mod modules;
mod native;
// For the injected library alone.
#[doc(hidden)]
pub mod patch;
mod paths;
mod python;
mod sampler;
mod shelter;
mod stack;
mod subjects;
mod table;
mod tree;

pub use files::{ReadFile, read_files_with};
pub use frame::{Frame, Function, FunctionName, Module, Node, NodeId, Subject, SubjectKind};
pub use modules::{hide_module, poll_unloads, watch_unloads};
pub use paths::Paths;
pub use sampler::{Sampler, Target, WorkerRules};
pub use shelter::{on_spare_stack, uncancellable};
pub use subjects::{Inspector, Object, SubjectRules, Wrapped, inspect_variable, name_subjects};
// For `warpath-gpu` alone.
#[doc(hidden)]
pub use table::prefetch_line;

/// Drops the state that is shared between threads. Call it in a forked child, before anything
/// else in this crate. It is async-signal-safe.
pub fn after_fork() {
    modules::after_fork();
}

/// What the user should be told about frames that are missing from paths.
pub fn warnings() -> Vec<String> {
    python::warning().into_iter().collect()
}
