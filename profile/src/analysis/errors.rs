//! How good the estimates of a light run are.

use std::iter::Sum;

use super::{Analysis, Entry, Line, Stage};
use crate::model::{Estimate, Grow, Metric, Missing, MissingKind};
use crate::text::plus_or_minus;

/// A line counts towards the error that is stated if it has this part of the GPU time: one twentieth.
const STATED_SHARE: u64 = 20;

/// What is in doubt about the GPU time of some entries, over all of the chosen period.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Doubt {
    estimate: Option<Estimate>,
    gpu_ns: u64,
}

impl Doubt {
    pub(super) fn of(entry: &Entry) -> Doubt {
        Doubt { estimate: entry.estimate.as_deref().copied(), gpu_ns: entry.metrics(Stage::Whole).gpu_ns }
    }

    pub(super) fn add(&mut self, more: Doubt) {
        self.gpu_ns.grow(more.gpu_ns);
        if let Some(more) = &more.estimate {
            self.estimate.get_or_insert_default().add(more);
        }
    }

    /// The relative error of that time, if it is an estimate.
    fn error(self) -> Option<f64> {
        Some(self.estimate?.error(self.gpu_ns))
    }

    /// An amount of a metric as a table has it. An estimate of GPU time is followed by its error.
    pub(crate) fn amount(self, metric: Metric, value: u64) -> String {
        let error = self.error().filter(|_| metric == Metric::GpuTime);
        metric.unit().amount(value)
            + &error.map(|error| format!(" {}", plus_or_minus(error))).unwrap_or_default()
    }
}

impl Sum for Doubt {
    fn sum<I: Iterator<Item = Doubt>>(parts: I) -> Doubt {
        let mut sum = Doubt::default();
        parts.for_each(|part| sum.add(part));
        sum
    }
}

impl Line<'_> {
    pub(crate) fn doubt(&self) -> Doubt {
        self.entries.iter().map(|&(entry, _)| Doubt::of(entry)).sum()
    }
}

impl Analysis {
    /// The relative error of all the GPU time, if it is an estimate.
    pub(crate) fn error(&self) -> Option<f64> {
        self.entries.iter().filter(|entry| entry.kind.is_device_work()).map(Doubt::of).sum::<Doubt>().error()
    }

    /// States the largest error among the lines that have much of the GPU time.
    pub(super) fn sentence_on_errors(&self) -> Option<Missing> {
        self.error()?;
        let least = self.total(Metric::GpuTime, Stage::Whole) / STATED_SHARE;
        let lines = self.lines(Metric::GpuTime, Stage::Whole);
        let errors = lines.iter().filter(|line| line.value >= least).filter_map(|line| line.doubt().error());
        let sentence = match errors.max_by(f64::total_cmp)? {
            1.0.. => "Too few glimpses saw some of the larger lines to say how good their estimates are."
                .to_owned(),
            error => format!("A line with 5% or more of the GPU time is good to {}.", plus_or_minus(error)),
        };
        Some(Missing::new(MissingKind::Estimated, sentence).as_requested())
    }
}
