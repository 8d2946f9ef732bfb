//! The words and figures that the terminal and Markdown share. None of them is escaped yet.

use super::{Change, Diff, Figures, Measure, Side, Status};
use crate::model::{Metric, Unit};
use crate::text::{self, counted, named_ranks};

/// The most sentences about what one profile lacks.
const MAX_WARNINGS: usize = 8;

impl Measure {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Measure::Metric(metric) => metric.name(),
            Measure::StepTime => "step-time",
        }
    }

    /// Its heading in a table.
    pub(super) fn title(self) -> &'static str {
        match self {
            Measure::Metric(metric) => metric.title(),
            Measure::StepTime => "step time",
        }
    }

    /// What it is measured in.
    pub fn unit(self) -> Unit {
        match self {
            Measure::Metric(metric) => metric.unit(),
            Measure::StepTime => Unit::Nanoseconds,
        }
    }

    /// The size of a figure, with its unit.
    pub(super) fn amount(self, figure: f64) -> String {
        let whole = figure.abs().round() as u64;
        match self.unit() {
            Unit::Count if figure.fract() != 0.0 && whole < 100 => format!("{:.2}", figure.abs()),
            unit => unit.amount(whole),
        }
    }

    /// Before, after, the change, and the change in percent.
    pub(super) fn cells(self, figures: Figures) -> [String; 4] {
        let growth = figures.growth().map_or_else(String::new, |growth| signed(growth, percent(growth)));
        [self.amount(figures.before), self.amount(figures.after), self.signed(figures.change()), growth]
    }

    fn signed(self, change: f64) -> String {
        signed(change, self.amount(change))
    }
}

impl Status {
    /// `grew`, `shrank`, `came` or `went`.
    pub fn name(self) -> &'static str {
        ["grew", "shrank", "came", "went"][self as usize]
    }
}

impl Change {
    /// How often it was done, as in `100` or `100 → 200`.
    pub(super) fn counts(&self) -> String {
        let [before, after, ..] = Measure::Metric(Metric::Count).cells(self.count);
        if before == after { after } else { format!("{before} → {after}") }
    }
}

impl Diff {
    /// A sentence on the chosen total.
    pub(crate) fn headline(&self) -> String {
        let (measure, total) = (self.settings.measure, self.total());
        let (before, after) = (measure.amount(total.before), measure.amount(total.after));
        // The headings of these columns do not read as the subject of a sentence.
        let mut subject = String::from(match measure {
            Measure::Metric(Metric::Idle) => "idle time",
            Measure::Metric(Metric::Samples) => "sampled idle time",
            Measure::Metric(Metric::Wait) => "waiting time",
            Measure::Metric(Metric::Queued) => "queued time",
            _ => measure.title(),
        });
        subject[..1].make_ascii_uppercase();
        if self.steps.is_some() && measure != Measure::StepTime {
            subject += " a step";
        }
        if self.settings.steady {
            subject += " in the steady state";
        }
        match total.growth() {
            None => format!("{subject} grew from nothing to {after}."),
            Some(0.0) => format!("{subject} stayed at {after}."),
            Some(growth) => {
                let verb = if growth > 0.0 { "grew" } else { "shrank" };
                format!("{subject} {verb} by {}, from {before} to {after}.", percent(growth))
            }
        }
    }

    /// A sentence on the limit, if there is one.
    pub fn verdict(&self) -> Option<String> {
        let limit = format!("{}%", (self.settings.fail_above? * 1e8).round() / 1e6);
        if let Some(refusal) = self.settings.refusal([&self.before, &self.after]) {
            return Some(refusal);
        }
        let verdict = if self.is_regression() {
            format!("Regression: the limit is {limit}")
        } else if self.exceeds_limit() {
            let floor = self.settings.measure.amount(self.floor);
            format!("Passed: this is over the limit of {limit}, but a change of up to {floor} is noise here")
        } else {
            format!("Passed: the limit is {limit}")
        };
        let complete = self.is_whole(&self.before) && self.is_whole(&self.after);
        Some(verdict + if complete { "." } else { ". This rests on an incomplete profile." })
    }

    /// Sentences on what is compared: which ranks, if the sides have different ones, which stretches of a history, and the
    /// steps that figures were divided by.
    pub(super) fn basis(&self) -> Option<String> {
        let ranks = self.settings.compares_ranks().then(|| {
            let named =
                |ranks: Vec<u32>| if ranks.is_empty() { "no rank".to_owned() } else { named_ranks(&ranks) };
            format!("Before is {}; after is {}.", named(self.before.ranks()), named(self.after.ranks()))
        });
        let steps = self.steps.as_ref().map(|steps| {
            let [before, after] = steps.counts.map(text::count);
            format!("Figures are for one step, marked by \"{}\": {before} before, {after} after.", steps.name)
        });
        let stretches = [("Before", &self.before), ("After", &self.after)]
            .map(|(name, side)| side.stretch.as_ref().map(|stretch| format!("{name} is {stretch}.")));
        let sentences = ranks.into_iter().chain(stretches.into_iter().flatten()).chain(steps);
        sentences.reduce(|earlier, next| format!("{earlier} {next}"))
    }

    /// A sentence on the paths that are not listed if only `shown` changes are.
    pub(super) fn remainder(&self, shown: usize) -> Option<String> {
        let hidden = self.changes.get(shown..).unwrap_or_default();
        let paths = counted(self.small_changes + hidden.len() as u64, "path");
        let sum = self.small_sum + hidden.iter().map(|change| change.cost.change()).sum::<f64>();
        let sum = Measure::Metric(self.settings.metric()).signed(sum);
        match (hidden.len(), self.small_changes) {
            (0, 0) => self.changes.is_empty().then(|| "No path changed.".to_owned()),
            (0, _) => Some(format!("{paths} changed by too little to matter, {sum} in all.")),
            _ => Some(format!("{paths} changed by less, {sum} in all.")),
        }
    }

    /// Sentences on what either profile lacks.
    pub fn warnings(&self) -> Vec<String> {
        let of = |name, side: &Side| -> Vec<_> {
            side.missing()
                .sentences(MAX_WARNINGS, |_| true)
                .iter()
                .map(|warning| format!("{name}: {warning}"))
                .collect()
        };
        [of("Before", &self.before), of("After", &self.after)].concat()
    }
}

fn percent(share: f64) -> String {
    match 100.0 * share.abs() {
        0.0 => "0%".to_owned(),
        ..0.05 => "<0.1%".to_owned(),
        percent @ ..99.95 => format!("{percent:.1}%"),
        percent => format!("{}%", text::count(percent.round() as u64)),
    }
}

fn signed(change: f64, size: String) -> String {
    match change {
        0.0 => size,
        ..0.0 => format!("-{size}"),
        _ => format!("+{size}"),
    }
}
