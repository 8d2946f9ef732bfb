//! The layers view, and the table of layers that a model's summary leads with.

use std::cmp::Reverse;

use super::operators::{RATE_HEADINGS, rate_figures, rate_note};
use crate::analysis::{LayerGroup, LayerSums, Layers, Stage};
use crate::model::{Metric, Phase};
use crate::report::Report;
use crate::report::terminal::{ALERT, FAINT, Printout, STRONG, Table, Text, more};
use crate::text::{count, percent};

const TREE_ROWS: usize = 40;
const SUMMARY_ROWS: usize = 7;

type Row = (LayerSums, Text);

impl LayerGroup {
    /// What a row calls it.
    pub(crate) fn label(&self) -> &str {
        if self.name.is_empty() { "the model" } else { &self.name }
    }

    /// What is said after its name: how it compares with its siblings, or how many layers it stands for.
    pub(crate) fn note(&self) -> Option<String> {
        let class = self.type_name.as_deref();
        match (self.excess, self.members.len()) {
            (Some(excess), _) => Some(format!(
                "{:.1} × its {} siblings",
                self.total.value as f64 / excess.usual as f64,
                excess.siblings
            )),
            (None, number) if self.name.contains('*') => {
                Some(format!("{} × {}", count(number as u64), class.unwrap_or("layer")))
            }
            (None, _) => class.map(String::from),
        }
    }

    fn text(&self) -> Text {
        Text::new(STRONG, self.label()).and(if self.excess.is_some() { ALERT } else { FAINT }, self.aside())
    }

    fn aside(&self) -> String {
        self.note().map(|note| format!("  ({note})")).unwrap_or_default()
    }

    fn own_row(&self) -> Row {
        (self.own, Text::new(FAINT, format!("{} itself{}", self.label(), self.aside())))
    }

    /// Divides it into rows that each say something: a group is opened if it holds most of `whole`, or a layer that stands out.
    fn cut(&self, whole: u64, rows: &mut Vec<Row>) {
        let hides_one = self.walk().iter().any(|(_, group)| group.excess.is_some());
        let is_opened =
            self.name.is_empty() || self.excess.is_none() && (hides_one || self.total.value > whole / 2);
        if is_opened && !self.children.is_empty() {
            self.children.iter().for_each(|child| child.cut(whole, rows));
            rows.push(self.own_row());
        } else {
            rows.push((self.total, self.text()));
        }
    }
}

impl Layers {
    fn outside_rows(&self) -> [Row; 2] {
        [(self.optimizer, Text::from("the optimizer")), (self.outside, Text::new(FAINT, "outside any layer"))]
    }
}

impl Report {
    pub fn print_layers(&self, out: &mut Printout) {
        let metric = self.analysis.query.metric;
        let Some(layers) = self.analysis.layers(metric, Stage::Whole) else {
            return self.print_empty(
                out,
                &format!(
                    "No layer has any {}. Layers are known for PyTorch's and Flax's modules.",
                    metric.title()
                ),
            );
        };
        let groups = layers.model.walk();
        // The heaviest groups are shown. Each is at least as heavy as its children, so they form a tree.
        let mut order: Vec<_> = (0..groups.len()).collect();
        order.sort_by_key(|&at| (Reverse(groups[at].1.total.value), at));
        order.truncate(self.top.unwrap_or(TREE_ROWS));
        order.sort_unstable();
        let shown = order
            .iter()
            .map(|&at| (groups[at].1.total, Text::from("  ".repeat(groups[at].0)).then(groups[at].1.text())));
        let rows: Vec<_> = shown.chain(layers.outside_rows()).filter(|(sums, _)| sums.value > 0).collect();
        let subject = if layers.prefix.is_empty() {
            "layer".to_owned()
        } else {
            format!("layer, after {}", layers.prefix)
        };
        self.print_layer_rows(out, &rows, rows.len(), (metric, Stage::Whole), &subject);
        if order.len() < groups.len() {
            out.say(
                2,
                more(groups.len() - order.len(), "smaller layer")
                    .and(FAINT, ", which the rows above include; --top shows them."),
            );
        }
        rate_note(out, rows.iter().map(|(sums, _)| &sums.rate));
    }

    /// Prints nothing if there are no layers, or only the outermost module.
    pub(super) fn print_heaviest_layers(&self, out: &mut Printout, stage: Stage) {
        let metric = self.analysis.query.metric;
        let Some(layers) =
            self.analysis.layers(metric, stage).filter(|layers| !layers.model.children.is_empty())
        else {
            return;
        };
        let mut rows = Vec::from(layers.outside_rows());
        layers.model.cut(self.analysis.total(metric, stage), &mut rows);
        rows.retain(|(sums, _)| sums.value > 0);
        rows.sort_by_key(|(sums, _)| Reverse(sums.value));
        let subject = if stage == Stage::Steady { "layer, in the steady state" } else { "layer" };
        self.print_layer_rows(out, &rows, self.top.unwrap_or(SUMMARY_ROWS), (metric, stage), subject);
    }

    fn print_layer_rows(
        &self,
        out: &mut Printout,
        rows: &[Row],
        top: usize,
        (metric, stage): (Metric, Stage),
        subject: &str,
    ) {
        let whole = self.analysis.total(metric, stage);
        // A phase that has a row of its own needs no column, and neither does the only one.
        let in_use = |&phase: &Phase| {
            phase != Phase::Optimizer && rows.iter().any(|(sums, _)| sums.phases[phase as usize] > 0)
        };
        let phases = Some(Vec::from_iter(Phase::ALL.into_iter().filter(in_use)))
            .filter(|phases| phases.len() > 1)
            .unwrap_or_default();
        let headings = [metric.title(), "share"]
            .into_iter()
            .chain(phases.iter().map(|phase| phase.name()))
            .chain(RATE_HEADINGS);
        let mut table = Table::new(headings, subject);
        let figures = |rows: &[Row]| {
            let mut sums = LayerSums::default();
            rows.iter().for_each(|(more, _)| sums.add(more));
            let parts = phases.iter().map(|&phase| sums.phases[phase as usize]);
            let parts =
                parts.map(|value| if value > 0 { metric.unit().amount(value) } else { String::new() });
            Vec::from_iter(
                [sums.doubt.amount(metric, sums.value), percent(sums.value, whole)].into_iter().chain(parts),
            )
        };
        table.rows((rows, top, "row"), figures, |(sums, text)| {
            (rate_figures(&sums.rate).into(), text.clone())
        });
        table.print(out);
    }
}
