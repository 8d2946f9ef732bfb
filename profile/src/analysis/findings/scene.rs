//! What every rule looks at, and how it words what it finds.

use std::borrow::Cow;

use crate::analysis::parts::Weighed;
use crate::analysis::{Analysis, Entry, Finding, FindingKind, Line, SampledFunction, Stage, Usage};
use crate::model::{Catalog, Metrics, PathId, total};
use crate::text::{duration, percent};

/// No finding about time is made over less than this.
const MIN_STAKE_NS: u64 = 5_000_000;
/// How often a wait, a build or a large copy must recur to be in a loop.
pub(super) const LOOP_COUNT: u64 = 10;
/// The most lines that one rule looks at closely.
pub(super) const CANDIDATES: usize = 3;

/// What every rule looks at.
pub(super) struct Scene<'a> {
    pub analysis: &'a Analysis,
    pub catalog: &'a Catalog,
    pub usage: Usage,
    /// The samples of threads that had something to do, with the idle time that each covers.
    pub samples: Vec<Weighed<'a>>,
    /// The idle time that is the cost of making calls.
    pub launching_ns: u64,
}

/// The words of a finding.
pub(super) struct Words {
    pub title: Cow<'static, str>,
    pub evidence: String,
    pub advice: &'static str,
}

impl<'a> Scene<'a> {
    pub(super) fn of(analysis: &'a Analysis, catalog: &'a Catalog) -> Scene<'a> {
        let awake = analysis.entries.iter().filter(|entry| entry.is_awake_sample());
        let samples =
            awake.map(|entry| (entry, entry.stages.steady.host_ns)).filter(|&(_, ns)| ns > 0).collect();
        let launching_ns = total(analysis.entries.iter().map(Entry::call_gaps_ns));
        Scene { analysis, catalog, usage: analysis.usage(Stage::Steady), samples, launching_ns }
    }

    /// The chosen samples by function, heaviest first.
    pub(super) fn sampled(&self, is_chosen: impl Fn(&Entry) -> bool) -> Vec<SampledFunction<'a>> {
        let chosen = self.samples.iter().copied().filter(|(entry, _)| is_chosen(entry));
        SampledFunction::sum(Line::sum(chosen, Stage::Steady), self.catalog)
    }

    /// The idle time, less that of the chosen samples outside drivers.
    pub(super) fn idle_but(&self, is_chosen: impl Fn(&Entry) -> bool) -> u64 {
        let chosen = self.samples.iter().filter(|(entry, _)| !entry.flags.driver && is_chosen(entry));
        self.usage.idle_ns.saturating_sub(total(chosen.map(|&(_, ns)| ns)))
    }

    /// Whether a time is at least this many percent of the steady state.
    pub(super) fn matters(&self, ns: u64, percent: u64) -> bool {
        ns >= MIN_STAKE_NS && ns >= self.usage.span_ns() / 100 * percent
    }

    /// A count for each process, as thresholds are meant.
    pub(super) fn times_processes(&self, count: u64) -> u64 {
        count * self.analysis.device_users().count().max(1) as u64
    }

    pub(super) fn finding(&self, kind: FindingKind, stake_ns: u64, path: PathId, words: Words) -> Finding {
        let period = if self.analysis.steady_from_ns().is_some() { "steady state" } else { "run" };
        // Operations that overlap each count in full, but no more can be saved than the time that passed.
        let stake_ns = stake_ns.min(self.usage.span_ns());
        Finding {
            kind,
            cause: None,
            stake_ns,
            path,
            line: self.catalog.lead(path).label(self.catalog),
            title: words.title.into(),
            evidence: with_stake(&words.evidence, stake_ns, self.usage.span_ns(), period),
            advice: words.advice,
        }
    }

    pub(super) fn lines(&self, weigh: impl Fn(&Entry, &Metrics) -> Option<u64>) -> Vec<Line<'_>> {
        self.analysis.lines_by(Stage::Steady, weigh)
    }
}

/// Joins a finding's evidence to its stake, which is the only time that is given as a share.
pub(super) fn with_stake(evidence: &str, stake_ns: u64, span_ns: u64, period: &str) -> String {
    match stake_ns {
        0 => format!("{evidence} The time at stake is not measured."),
        ns => format!("At stake: {} ({} of the {period}). {evidence}", duration(ns), percent(ns, span_ns)),
    }
}
