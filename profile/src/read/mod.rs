//! Turning a profile's folder into the model: checking its files, resolving symbols, and holding the recordings
//! against what the launcher said of the run.

mod checkpoints;
mod error;
mod estimates;
mod extent;
mod files;
mod folder;
mod history;
mod inputs;
mod link;
mod losses;
mod manifest;
mod openmp;
mod process;
mod profile;
mod reader;
mod rescue;
mod run;
mod running;
pub(crate) mod symbols;
mod timeline;

pub use self::checkpoints::Heading;
pub use self::error::Error;
pub use self::extent::Extent;
pub use self::files::{DRAFT_PREFIX, draft, open_plain};
pub use self::history::Stretch;
pub use self::manifest::{Coverage, Ending, Manifest, Roll};
pub use self::profile::Profile;
pub use self::reader::{Options, Reader};
pub use self::rescue::rescue_symbols;
pub use self::running::running;
pub use self::symbols::HeldLibraries;
pub use self::timeline::{Event, Timeline};
