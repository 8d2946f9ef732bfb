//! What to compare, and why a comparison can fail.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::analysis::Stage;
use crate::model::limits::output_too_large;
use crate::model::{Figure, Filter, Metric};
use crate::read::Options;
use crate::text::printable;

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Measure {
    /// A metric's total.
    Metric(Metric),
    /// The wall-clock time of a step. Paths are then compared by their GPU time a step.
    StepTime,
}

/// How to compare.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The part of each profile.
    pub filter: Filter,
    /// The ranks to take from the first profile and from the second, in place of the filter's. An empty list changes nothing.
    /// With one profile on both sides, this compares some of its ranks with others.
    pub ranks: [Vec<RangeInclusive<u32>>; 2],
    /// The times to take from each profile, on its own clock, in place of the filter's. `None` changes nothing. With one
    /// profile on both sides, this compares one stretch of it with another.
    pub from_ns: [Option<u64>; 2],
    /// Where those times end.
    pub to_ns: [Option<u64>; 2],
    /// How to read each profile.
    pub options: Options,
    /// What is compared.
    pub measure: Measure,
    /// Leave each run's start-up and teardown out.
    pub steady: bool,
    /// Divide by the number of steps.
    pub per_step: bool,
    /// The frame mark or range that marks steps, if not the one that the report would choose.
    pub step: Option<String>,
    /// A path's change is listed only from this share of the larger total.
    pub noise: f64,
    /// Growth beyond this share is a regression.
    pub fail_above: Option<f64>,
    /// The limit is checked even against a profile that is not whole.
    pub allow_incomplete: bool,
}

/// Why two profiles cannot be compared. Each message is one line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A profile cannot be read.
    #[error(transparent)]
    Profile(#[from] crate::read::Error),
    /// There is a limit, and a profile lacks so much that no comparison can even be shown. This is the verdict.
    #[error("{}", printable(.0))]
    Incomplete(String),
    /// The paths that changed are over the reader's limit.
    #[error("{}, or raise --noise", output_too_large("the changed paths"))]
    TooLarge,
    /// A profile lacks what the settings ask for.
    #[error("{} has {}", printable(&dir.to_string_lossy()), printable(lack))]
    Lacks {
        /// The profile.
        dir: PathBuf,
        /// What it lacks, and what to do about it.
        lack: String,
    },
}

impl Settings {
    /// The metric by which paths are compared.
    pub fn metric(&self) -> Metric {
        match self.measure {
            Measure::Metric(metric) => metric,
            Measure::StepTime => Metric::GpuTime,
        }
    }

    /// These settings, with the filter of the first (0) or the second (1) profile.
    pub(super) fn of_side(&self, side: usize) -> Settings {
        let mut settings = self.clone();
        if !self.ranks[side].is_empty() {
            settings.filter.ranks = self.ranks[side].clone();
        }
        settings.filter.from_ns = self.from_ns[side].or(self.filter.from_ns);
        settings.filter.to_ns = self.to_ns[side].or(self.filter.to_ns);
        settings
    }

    /// Whether only a part of either profile's time is compared.
    pub(super) fn limits_time(&self) -> bool {
        (0..2).any(|side| self.of_side(side).filter.limits_time())
    }

    /// Whether the two sides were asked to hold different ranks.
    pub(super) fn compares_ranks(&self) -> bool {
        self.ranks[0] != self.ranks[1]
    }

    /// Whether a profile that is not whole fails the comparison.
    pub(super) fn demands_whole(&self) -> bool {
        self.fail_above.is_some() && !self.allow_incomplete
    }

    pub(super) fn wants_steps(&self) -> bool {
        // A peak does not add up over steps, so it is never divided by them.
        (self.per_step || self.step.is_some() || self.measure == Measure::StepTime)
            && self.metric() != Metric::Peak
    }

    /// The figures that the chosen total is made from.
    pub(super) fn judged(&self) -> Vec<Figure> {
        let steps = self.wants_steps().then_some(Figure::HostTime);
        Figure::behind(self.metric()).iter().copied().chain(steps).collect()
    }

    pub(super) fn stage(&self) -> Stage {
        if self.steady { Stage::Steady } else { Stage::Whole }
    }
}

impl Default for Settings {
    fn default() -> Settings {
        Settings {
            filter: Filter::default(),
            ranks: Default::default(),
            from_ns: [None; 2],
            to_ns: [None; 2],
            options: Options::default(),
            measure: Measure::Metric(Metric::GpuTime),
            steady: false,
            per_step: false,
            step: None,
            noise: 0.005,
            fail_above: None,
            allow_incomplete: false,
        }
    }
}
