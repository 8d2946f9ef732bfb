//! GPU time by the layers of a model.
//!
//! `tree` has a node for each layer. `folding` merges those that repeat, as in `layers.*.mlp`, and picks out any that is far
//! dearer than its siblings.

mod folding;
mod tree;

pub(crate) use self::folding::stem;
pub use self::folding::{Excess, LayerGroup, Layers};
pub use self::tree::LayerSums;
pub(crate) use self::tree::{LayerTree, ROOT};
