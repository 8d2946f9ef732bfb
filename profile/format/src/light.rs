//! What the writer and the reader of a light run agree on.

use std::time::Duration;

use crate::Recording;

/// A light run that is at work ends each pause after this long at most.
pub const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Recording {
    /// Whether its calls are those of a light run, or of a window into one.
    pub fn is_light(&self) -> bool {
        self.cells.iter().any(|cell| cell.group != 0)
    }
}
