//! The names, frames and call paths of all processes, each stored once.

mod descent;
mod doing;
mod frame;
mod ids;
mod kernel_labels;
mod lead;
mod named;
mod namesakes;
pub(crate) mod ownership;
mod path_flags;
mod size;
mod tree;

pub use self::frame::{Frame, Role};
pub(crate) use self::ids::FrameKey;
pub use self::ids::{FrameId, NameId, PathId};
pub use self::lead::Lead;
pub(crate) use self::named::Named;
pub(crate) use self::path_flags::PathFlags;
pub use self::tree::Catalog;
