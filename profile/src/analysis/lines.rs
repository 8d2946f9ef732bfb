//! Totals by the line of the user's code that they come from.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::parts::Weighed;
use super::{Analysis, Entry, Stage};
use crate::known::enclosing;
use crate::model::{Catalog, Grow, Lead, Metric, Metrics};
use crate::text::percent;

/// What one lead did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The lead.
    pub lead: Lead,
    /// The quantity that lines are ranked by.
    pub value: u64,
    /// The sums over the entries that count towards it.
    pub metrics: Metrics,
    /// The heaviest entry of the kernel or call that counts most.
    pub top: &'a Entry,
    /// How many other kernels or calls count.
    pub others: usize,
    /// The part of `value` that the kernel or call of `top` has.
    pub top_value: u64,
    pub(crate) entries: Vec<Weighed<'a>>,
}

impl<'a> Line<'a> {
    /// Sums weighed entries by their leads, heaviest first.
    pub(super) fn sum(weighed: impl Iterator<Item = Weighed<'a>>, stage: Stage) -> Vec<Line<'a>> {
        // For each lead and name: the total, and the heaviest entry with its weight.
        let mut names = FxHashMap::<_, (u64, u64, &Entry)>::default();
        let mut lines = FxHashMap::<Lead, Line>::default();
        for (entry, weight) in weighed {
            let name = if entry.kind.is_copy() { Default::default() } else { entry.name };
            let mut is_new = false;
            let named = names.entry((entry.lead, entry.kind, name)).or_insert_with(|| {
                is_new = true;
                (0, weight, entry)
            });
            named.0.grow(weight);
            if weight > named.1 {
                (named.1, named.2) = (weight, entry);
            }
            let line = lines.entry(entry.lead).or_insert_with(|| {
                is_new = false;
                let (metrics, entries) = Default::default();
                Line { lead: entry.lead, value: 0, metrics, top: entry, others: 0, top_value: 0, entries }
            });
            line.value.grow(weight);
            line.entries.push((entry, weight));
            line.metrics.add(&entry.metrics(stage));
            line.others += usize::from(is_new);
            if named.0 > line.top_value {
                (line.top_value, line.top) = (named.0, named.2);
            }
        }
        let mut lines: Vec<_> = lines.into_values().collect();
        lines.sort_unstable_by_key(|line| (Reverse(line.value), line.lead));
        lines
    }

    /// The words that go before and after the name of its heaviest kernel or call, so that this does not seem to have
    /// the time of them all.
    pub(crate) fn around_top(&self) -> [String; 2] {
        let share = |value| percent(value, self.value);
        match self.others {
            0 => Default::default(),
            others if self.value == 0 => [String::new(), format!(" and {others} more")],
            _ if self.top_value > self.value - self.value / 200 => {
                ["nearly all in ".to_owned(), String::new()]
            }
            others => {
                let rest = share(self.value.saturating_sub(self.top_value));
                [format!("{} in ", share(self.top_value)), format!(", {rest} in {others} more")]
            }
        }
    }
}

/// The samples of one function, over all its lines and their callees.
#[derive(Clone, Debug)]
pub(crate) struct SampledFunction<'a> {
    /// The idle time that they cover.
    pub value: u64,
    /// The line and callee with the largest part of that, where a line with a number comes before one without.
    pub heaviest: Line<'a>,
    pub entries: Vec<Weighed<'a>>,
}

impl<'a> SampledFunction<'a> {
    /// Sums lines by their function, as code that computes is sampled on many. The lines come heaviest first.
    pub(crate) fn sum(lines: Vec<Line<'a>>, catalog: &Catalog) -> Vec<SampledFunction<'a>> {
        let frame = |line: &Line| line.lead.line.map(|id| catalog.frame(id));
        let is_numbered = |line: &Line| frame(line).is_some_and(|frame| frame.line.is_some());
        let mut functions = IndexMap::<_, SampledFunction>::new();
        for line in lines {
            let key = frame(&line).map(|frame| (enclosing(&frame.function), &frame.file));
            let new = || SampledFunction { value: 0, heaviest: line.clone(), entries: Vec::new() };
            let function = functions.entry(key).or_insert_with(new);
            function.value.grow(line.value);
            function.entries.extend(&line.entries);
            if !is_numbered(&function.heaviest) && is_numbered(&line) {
                function.heaviest = line;
            }
        }
        let mut functions: Vec<_> = functions.into_values().collect();
        functions.sort_by_key(|function| (!function.heaviest.top.flags.own, Reverse(function.value)));
        functions
    }
}

impl Analysis {
    /// The leads that count towards a metric, heaviest first.
    pub fn lines(&self, metric: Metric, stage: Stage) -> Vec<Line<'_>> {
        self.lines_by(stage, |entry, metrics| {
            let value = metric.of(entry.kind, metrics);
            let untimed = metric == Metric::GpuTime && entry.kind.is_device_work() && metrics.count > 0;
            (value > 0 || untimed).then_some(value)
        })
    }

    /// Where the host was while a device sat idle, but for parked threads. Threads that run none of the user's code come
    /// last, unless it is known what they wait for.
    pub(crate) fn idle_lines(&self, stage: Stage) -> Vec<Line<'_>> {
        let mut lines = self.lines_by(stage, |entry, metrics| {
            Some(metrics.host_ns).filter(|&ns| ns > 0 && entry.is_awake_sample())
        });
        lines.sort_by_key(|line| !line.top.flags.own && line.top.cause().is_none());
        lines
    }

    /// The leads of the entries to which `weigh` gives a weight, heaviest first.
    pub(crate) fn lines_by(
        &self,
        stage: Stage,
        weigh: impl Fn(&Entry, &Metrics) -> Option<u64>,
    ) -> Vec<Line<'_>> {
        Line::sum(
            self.entries.iter().filter_map(|entry| Some((entry, weigh(entry, &entry.metrics(stage))?))),
            stage,
        )
    }
}
