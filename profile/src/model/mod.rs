//! What a profile is once it has been read: paths, processes, metrics, filters, and what is missing.
//!
//! Nothing here opens a file.

mod attributes;
mod audit;
mod catalog;
mod choices;
mod counters;
mod estimate;
mod filter;
pub(crate) mod limits;
mod metrics;
mod missing;
mod numbered;
mod open_gaps;
mod process;

pub(crate) use self::attributes::AttributeTable;
pub use self::attributes::{Attributes, Collective, Flops, Layer, Phase, Tensor};
pub(crate) use self::audit::Audit;
pub use self::catalog::{Catalog, Frame, FrameId, Lead, NameId, PathId, Role};
pub(crate) use self::catalog::{FrameKey, Named, PathFlags, ownership};
pub(crate) use self::choices::{no_process, processes_to_choose};
pub use self::counters::{Bound, Counters, Measurement};
pub(crate) use self::estimate::Estimate;
pub(crate) use self::filter::Selector;
pub use self::filter::{Filter, Operation, Pattern};
pub(crate) use self::metrics::{Grow, total};
pub use self::metrics::{Metric, Metrics, Unit};
pub use self::missing::{Account, Figure, Missing, MissingKind};
pub(crate) use self::numbered::{Numbered, NumberedMap};
pub(crate) use self::process::label;
pub use self::process::{Cell, Counter, Device, Process, Thread};
