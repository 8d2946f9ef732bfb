//! How a line of the user's code, and a table of such lines, is shown.

use crate::analysis::{Doubt, Group, Line, Stage};
use crate::model::{Metric, MissingKind, PathId, Unit, total};
use crate::report::Report;
use crate::report::terminal::{FAINT, OPERATION, Printout, STRONG, Table, Text};
use crate::text::{bandwidth, count, percent};

/// The headings of [`Report::spread`].
pub(super) const SPREAD: [&str; 4] = ["min", "mean", "max", "max in"];

/// A copy's rate is shown from this size on. The time of a smaller copy is mostly latency.
const BULKY_COPY_BYTES: u64 = 4096;

impl Report {
    /// Says why a view has nothing to show.
    pub(super) fn print_empty(&self, out: &mut Printout, reason: &str) {
        let filtered_out = self.analysis.missing.has(MissingKind::NoMatch);
        out.say(0, if filtered_out { "The filters match nothing." } else { reason });
    }

    /// A path's leading line, after its caller if there is room.
    pub(super) fn lead(&self, path: PathId) -> Text {
        let lead = self.catalog.lead(path);
        Text::new(FAINT, lead.caller_prefix(&self.catalog)).optional().and(STRONG, lead.label(&self.catalog))
    }

    /// A line, and what it mostly did.
    pub(super) fn line(&self, line: &Line) -> Text {
        let (lead, action) = (self.lead(line.top.path), line.top.action(&self.catalog));
        if action.is_empty() {
            return lead;
        }
        let [before, after] = line.around_top();
        let text = lead.and(FAINT, format!(" > {before}")).and(OPERATION, action);
        let bulky = line.metrics.bytes / line.metrics.count.max(1) >= BULKY_COPY_BYTES;
        match bandwidth(line.metrics.bytes, line.metrics.gpu_ns) {
            _ if line.others > 0 => text.and(FAINT, after),
            rate if line.top.kind.is_copy() && bulky && !rate.is_empty() => {
                text.and(FAINT, format!(" ({rate})"))
            }
            _ => text,
        }
    }

    /// The figures under [`SPREAD`]; none unless there are several processes.
    pub(super) fn spread(&self, group: Option<Group>) -> Vec<String> {
        let Some(spread) = group.and_then(|group| self.analysis.spread(group)) else { return Vec::new() };
        let figures = [spread.min, spread.mean, spread.max]
            .map(|value| self.analysis.query.metric.unit().amount(value));
        let most = self.analysis.processes[spread.max_process].label.clone();
        figures.into_iter().chain((spread.max > spread.min).then_some(most)).collect()
    }

    /// The first `top` lines by a metric, as shares of `whole`, and then the sum of the rest.
    pub(super) fn print_lines(&self, out: &mut Printout, lines: &[Line], layout: Layout) {
        self.table_of_lines(lines, layout).print(out);
    }

    pub(super) fn table_of_lines(&self, lines: &[Line], layout: Layout) -> Table {
        let Layout { metric, stage, whole, subject, top } = layout;
        let counts = if metric == Metric::Samples { "samples" } else { "count" };
        let mut table = Table::new([metric.title(), "share", counts].into_iter().chain(SPREAD), subject);
        let sums = |lines: &[Line]| {
            let (value, number) = sums_of(lines);
            let number = if metric.unit() == Unit::Count { String::new() } else { count(number) };
            let doubt: Doubt = lines.iter().map(Line::doubt).sum();
            [doubt.amount(metric, value), percent(value, whole), number]
        };
        let row = |line: &Line| {
            let group = match stage {
                _ if metric != self.analysis.query.metric => None,
                Stage::Whole => Some(Group::Lead(line.lead)),
                Stage::Steady => Some(Group::SteadyLead(line.lead)),
                Stage::Startup | Stage::Teardown => None,
            };
            (self.spread(group), self.line(line))
        };
        table.rows((lines, top, "line"), sums, row);
        self.split_dominant(&mut table, (lines, top), stage, |value, number| {
            let number = if metric.unit() == Unit::Count { String::new() } else { count(number) };
            vec![metric.unit().amount(value), percent(value, whole), number]
        });
        table
    }
}

/// What a table of lines measures, and how much of it is shown.
#[derive(Clone, Copy)]
pub(super) struct Layout<'a> {
    pub metric: Metric,
    pub stage: Stage,
    /// What shares are shares of.
    pub whole: u64,
    /// The heading of the lines.
    pub subject: &'a str,
    pub top: usize,
}

/// The value that some lines are ranked by, and their operations, each summed.
pub(super) fn sums_of(lines: &[Line]) -> (u64, u64) {
    (total(lines.iter().map(|line| line.value)), total(lines.iter().map(|line| line.metrics.count)))
}
