//! Where a profile lies on the wall clock.

use std::ops::Range;
use std::path::Path;

use super::folder::Folder;
use super::{Error, Heading, Manifest};
use crate::text::clock_times;

/// Where a profile lies on the wall clock. Times are nanoseconds since the Unix epoch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Zero on the profile's clock, which a [`crate::Filter`]'s times count from.
    pub origin: u64,
    /// The time that it has recordings of.
    pub held: Range<u64>,
    /// It is a history, and the run has deleted its oldest periods.
    pub has_deleted: bool,
}

impl Extent {
    /// `None` for a profile with no process.
    pub fn of(dir: &Path) -> Result<Option<Extent>, Error> {
        let began_unix_ms = Manifest::read(dir).ok().and_then(|manifest| manifest.history_unix_ms);
        let Folder { entries, history, .. } = Folder::list(dir, began_unix_ms)?;
        if let Some(history) = history {
            let has_deleted = history.deleted_before.is_some();
            return Ok(Some(Extent { origin: history.origin, held: history.held, has_deleted }));
        }
        let Some(first) = entries.iter().min_by_key(|entry| entry.start_ns) else { return Ok(None) };
        let origin = first.identity.start_unix_ns;
        let ends = entries.iter().map(|entry| {
            entry
                .start_ns
                .saturating_add(Heading::of(&entry.path).status.map_or(0, |status| status.elapsed_ns))
        });
        let end = origin.saturating_add(ends.max().unwrap_or(0));
        Ok(Some(Extent { origin, held: origin..end, has_deleted: false }))
    }
}

impl std::fmt::Display for Extent {
    /// Words that follow the profile's name.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let deleted = if self.has_deleted { ", and --keep has deleted what came before" } else { "" };
        write!(out, "holds the time {}{deleted}", clock_times(self.held.clone()))
    }
}
