//! Reads, symbolises and analyses warpath profiles.
//!
//! A profile is a folder with one recording for each process. Reading it gives:
//!
//! - one [`Catalog`], in which the frames, call paths and names of all processes are merged, and
//! - a [`Process`] for each recording, whose [`Cell`]s hold the metrics and point into the catalog.
//!
//! [`Profile::open`] keeps every process in memory. A [`Reader`] hands them over one at a time, so that a job
//! of any size can be folded in bounded memory. An [`analysis::Analysis`] is such a fold: it holds the totals,
//! findings and the [`Account`] of what is missing that reports show.
//!
//! ```no_run
//! use warpath_profile::{Filter, Profile};
//!
//! let profile = Profile::open("warpath-app-1".as_ref())?;
//! for operation in profile.operations(&Filter::default()) {
//!     println!("{} {}", operation.metrics.gpu_ns, profile.catalog.name(operation.cell.name));
//! }
//! # Ok::<(), warpath_profile::Error>(())
//! ```
//!
//! Files are untrusted: every id that this crate hands out has been checked, and sums saturate. Text is valid
//! UTF-8 but may hold any character, so escape it on its way to a terminal.

#![warn(unreachable_pub)]
#![deny(unsafe_code)]

pub mod analysis;
pub mod diff;
pub mod export;
mod known;
mod model;
mod read;
#[doc(hidden)]
pub mod report;
#[cfg(feature = "testing")]
pub mod testing;
#[doc(hidden)]
pub mod text;

/// What the `warpath` command needs to write a profile's folder. Any release may change it.
#[doc(hidden)]
pub mod launcher {
    pub use crate::read::{
        Coverage, DRAFT_PREFIX, Ending, Heading, HeldLibraries, Manifest, Roll, draft, open_plain,
        rescue_symbols, running,
    };
}

pub use known::{Category, Cause, Class, Framework};
pub use model::{
    Account, Attributes, Bound, Catalog, Cell, Collective, Counter, Counters, Device, Figure, Filter, Flops,
    Frame, FrameId, Layer, Lead, Measurement, Metric, Metrics, Missing, MissingKind, NameId, Operation,
    PathId, Pattern, Phase, Process, Role, Tensor, Thread, Unit,
};
pub use read::{Error, Event, Extent, Options, Profile, Reader, Stretch, Timeline};
pub use warpath_format as format;
pub use warpath_format::{FrameKind, Kind, Meaning, Shape, Space, marker};
