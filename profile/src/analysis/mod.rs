//! What reports show: totals, stages, memory, the balance of ranks, findings, and what is missing.
//!
//! An [`Analyser`] takes processes one at a time and keeps a few hundred bytes of each. All else is merged by
//! path, so its memory grows with the distinct paths of a job, and not with paths times processes.

mod compilations;
mod distribution;
mod entry;
mod errors;
mod finding;
mod findings;
mod fold;
mod kernels;
mod layers;
mod lines;
mod loops;
mod median;
mod memory;
mod operators;
mod parked;
pub(crate) mod parts;
mod process_total;
mod ranges;
mod rate;
mod spread;
mod stages;
mod steps;
mod straggler;
mod totals;
mod tracing;
mod tree;

pub use self::compilations::Compilation;
pub(crate) use self::entry::operation_label;
pub use self::entry::{Entry, Stage, Usage};
pub(crate) use self::errors::Doubt;
pub use self::finding::{Finding, FindingKind};
pub use self::fold::Analyser;
pub use self::kernels::KernelTotal;
pub use self::layers::{Excess, LayerGroup, LayerSums, Layers};
pub(crate) use self::layers::{LayerTree, ROOT, stem};
pub use self::lines::Line;
pub(crate) use self::lines::SampledFunction;
pub use self::memory::{DeviceUse, FailedAllocation, Gain, Growth, Holding, MemoryUse};
pub(crate) use self::memory::{Pools, limit_failures};
pub use self::operators::WorkTotal;
pub use self::process_total::{Lateness, Loop, ProcessTotal};
pub use self::ranges::RangeTotal;
pub use self::rate::FlopRate;
pub use self::spread::{Group, Spread};
pub(crate) use self::steps::Repeated;
pub use self::straggler::Straggler;
pub use self::totals::{Analysis, Query, Steps};
pub use self::tree::{Subject, TreeRow};
