//! Reading a *history*: the profile of a run that kept a file for each process and period of wall-clock time.
//!
//! The periods of one process are joined into one recording, cut to the stretch that is wanted. All that follows treats
//! that as it would any recording. Times here are nanoseconds since the Unix epoch, unless their names say otherwise.

mod chain;
mod figures;
mod join;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use serde_json::{Value, json};

pub(super) use self::chain::{Chain, Part};
pub(super) use self::join::Joined;
use crate::model::{Filter, Missing, MissingKind};
use crate::text::{clock_time, clock_times, counted};

/// The part of a history that was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stretch {
    /// When the run began, which is zero on the profile's clock.
    pub origin_unix_ns: u64,
    /// The time that was read.
    pub unix_ns: Range<u64>,
    /// How many periods that touches.
    pub periods: usize,
    /// The periods before this time have been deleted.
    pub deleted_before_unix_ns: Option<u64>,
}

impl Stretch {
    pub(crate) fn json(&self) -> Value {
        json!({
            "origin_unix_ns": self.origin_unix_ns, "from_unix_ns": self.unix_ns.start, "to_unix_ns": self.unix_ns.end,
            "periods": self.periods, "deleted_before_unix_ns": self.deleted_before_unix_ns,
        })
    }
}

impl fmt::Display for Stretch {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "the history {}, in {}",
            clock_times(self.unix_ns.clone()),
            counted(self.periods as u64, "period")
        )
    }
}

/// What a history holds.
pub(super) struct History {
    /// Zero on the profile's clock.
    pub origin: u64,
    /// From the start of the oldest period that is left to the last checkpoint.
    pub held: Range<u64>,
    /// The run deleted the periods before this time.
    pub deleted_before: Option<u64>,
    /// Some process has had earlier periods than it has now.
    lacks_start: bool,
    /// The start of every period.
    starts: BTreeSet<u64>,
}

impl History {
    /// `None` if there are no processes. `began` is the run's start, if the launcher stored it.
    pub(super) fn of<'a>(
        chains: impl Iterator<Item = &'a Chain> + Clone,
        began: Option<u64>,
        deleted_before: Option<u64>,
    ) -> Option<History> {
        let parts = chains.clone().flat_map(|chain| &chain.parts);
        let start = parts.clone().map(Part::start).min()?.max(deleted_before.unwrap_or(0));
        let end = chains.clone().map(|chain| chain.end).max()?.max(start);
        Some(History {
            origin: parts.clone().map(|part| part.zero).chain(began).min()?,
            held: start..end,
            deleted_before,
            lacks_start: chains.clone().any(|chain| chain.parts[0].period.number > 0),
            starts: parts.map(Part::period_start).collect(),
        })
    }

    /// The time that a filter chooses. It has no end if the filter has none, since files may still be growing.
    pub(super) fn cut(&self, filter: &Filter) -> Range<u64> {
        let unix = |ns: u64| self.origin.saturating_add(ns);
        unix(filter.from_ns.unwrap_or(0)).max(self.held.start)..filter.to_ns.map_or(u64::MAX, unix)
    }

    /// How long the chosen time is, as far as the history holds it.
    fn length_ns(&self, filter: &Filter) -> u64 {
        let cut = self.cut(filter);
        cut.end.min(self.held.end).saturating_sub(cut.start)
    }

    pub(super) fn stretch(&self, filter: &Filter) -> Stretch {
        let cut = self.cut(filter);
        let end = cut.start + self.length_ns(filter);
        let first = self.starts.range(..=cut.start).next_back().copied().unwrap_or(0);
        Stretch {
            origin_unix_ns: self.origin,
            unix_ns: cut.start..end,
            periods: self.starts.range(first..end).count(),
            deleted_before_unix_ns: self.deleted_before,
        }
    }

    /// Whether the chosen time ends before the newest period, so that how the run went on is of no account.
    pub(super) fn is_past(&self, filter: &Filter) -> bool {
        self.starts.last().is_some_and(|&newest| self.cut(filter).end <= newest)
    }

    /// Says so if the filter asks for time that is gone.
    pub(super) fn gone(&self, filter: &Filter) -> Option<Missing> {
        let is_asked_for = self.origin.saturating_add(filter.from_ns.unwrap_or(0)) < self.held.start;
        let (kind, fate) = match self.deleted_before {
            Some(_) => (MissingKind::Remark, "was deleted, as --keep asked"),
            None if self.lacks_start => (MissingKind::File, "is no longer in this folder"),
            None => return None,
        };
        let gone = clock_times(self.origin..self.held.start);
        is_asked_for.then(|| Missing::new(kind, format!("The history {gone} {fate}.")))
    }

    /// The entry for a stretch in which no chosen process was alive.
    pub(super) fn vacant(&self, filter: &Filter) -> Missing {
        let (start, held) = (clock_time(self.cut(filter).start), clock_times(self.held.clone()));
        let sentence =
            format!("No process was recording in the stretch from {start}. The history runs {held}.");
        Missing::new(MissingKind::NoMatch, sentence)
    }
}
