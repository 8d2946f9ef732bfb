//! The top-down and bottom-up views.

use super::lines::SPREAD;
use crate::analysis::{Stage, Subject, TreeRow};
use crate::model::{Role, Unit};
use crate::report::Report;
use crate::report::terminal::{FAINT, PLAIN, Printout, STRONG, Table, Text};
use crate::text::{count, percent};

const TOP_DOWN_PATHS: usize = 25;
const BOTTOM_UP_OPERATIONS: usize = 10;
/// The paths that are shown for each operation, unless `--top` asks for more.
const BOTTOM_UP_PATHS: usize = 3;

impl Report {
    pub fn print_top_down(&self, out: &mut Printout) {
        let rows = self.analysis.top_down(&self.catalog, self.top.unwrap_or(TOP_DOWN_PATHS));
        self.print_tree(out, &rows, "call path, from the outermost frame");
    }

    pub fn print_bottom_up(&self, out: &mut Printout) {
        let (operations, paths) = self.top.map_or((BOTTOM_UP_OPERATIONS, BOTTOM_UP_PATHS), |top| (top, top));
        let rows = self.analysis.bottom_up(&self.catalog, operations, paths);
        self.print_tree(out, &rows, "operation, then its callers");
    }

    fn print_tree(&self, out: &mut Printout, rows: &[TreeRow], heading: &str) {
        let metric = self.analysis.query.metric;
        if rows.is_empty() {
            return self.print_empty(out, &format!("No path has any of the metric `{metric}`."));
        }
        let whole = self.analysis.total(metric, Stage::Whole);
        let mut table = Table::new([metric.title(), "share", "count"].into_iter().chain(SPREAD), heading);
        // The vertical lines that each level draws beside the rows below it. An only child adds no indentation, so that deep
        // paths stay in the window.
        let mut guides: Vec<&str> = Vec::new();
        let mut above = None;
        for row in rows {
            guides.truncate(row.depth);
            let (joint, guide) = match (row.first, row.last) {
                (true, true) => ("", ""),
                (_, true) => ("└ ", "  "),
                (_, false) => ("├ ", "│ "),
            };
            let (text, label) = (Text::new(FAINT, guides.concat() + joint), row.subject.label(&self.catalog));
            let text = match row.subject {
                Subject::Frame(frame) if self.catalog.frame(frame).role == Role::Own => {
                    text.and(STRONG, label)
                }
                Subject::Frame(_) => text.and(PLAIN, label),
                Subject::Operation(..) => text.and_operation(&label),
                Subject::Rest => text.and(FAINT, label),
            };
            guides.push(guide);
            // Down an unbranched run every row has the same figures, which are given once.
            let repeats = joint.is_empty() && above == Some((row.value, row.count));
            above = Some((row.value, row.count));
            let number = if metric.unit() == Unit::Count { String::new() } else { count(row.count) };
            let figures = [row.doubt.amount(metric, row.value), percent(row.value, whole), number];
            table.row(figures.into_iter().chain(self.spread(row.group)).filter(|_| !repeats), text);
        }
        table.print(out);
    }
}
