//! The idle and waits views: when the device waited for the host, and when the host waited for the device.

use super::lines::{Layout, sums_of};
use crate::analysis::{Line, Stage};
use crate::model::Metric;
use crate::report::Report;
use crate::report::terminal::{FAINT, OPERATION, Printout, Table, Text};
use crate::text::{count, duration, percent};

const LINES: usize = 10;

impl Report {
    pub fn print_idle(&self, out: &mut Printout) {
        let (analysis, usage) = (&self.analysis, self.analysis.usage(Stage::Whole));
        if usage.idle_ns == 0 {
            return self.print_empty(out, "No device sat idle between its first operation and its last.");
        }
        let (idle, span) = (duration(usage.idle_ns), duration(usage.span_ns()));
        let devices = if analysis.devices() > 1 {
            format!(", summed over {} devices", analysis.devices())
        } else {
            String::new()
        };
        let share = percent(usage.idle_ns, usage.span_ns());
        out.say(0, format!("GPU idle {idle} of {span} ({share}){devices}. Only this run's work is seen."));
        let steady_ns = analysis.usage(Stage::Steady).idle_ns;
        if let Some(flags) = self.steady_flags().filter(|_| steady_ns < usage.idle_ns) {
            out.say(
                0,
                format!(
                    "The steady state holds {} of that; {flags} narrows the view to it.",
                    duration(steady_ns)
                ),
            );
        }

        // Unless more is asked for, lines with under a hundredth of the idle time are summed up.
        let top = |lines: &[Line]| {
            let notable = lines.iter().take(LINES).rposition(|line| line.value >= usage.idle_ns / 100);
            self.top.unwrap_or(notable.map_or(1, |last| last + 1))
        };
        // An older profile can charge more than the idle time, as it counted each gap whole and for every thread.
        let charged = |lines: &[Line]| sums_of(lines).0;
        let whole = |lines: &[Line]| usage.idle_ns.max(charged(lines));
        let finish = |out: &mut Printout, mut table: Table, lines: &[Line], remainder: &str| {
            let left_ns = whole(lines) - charged(lines);
            if left_ns > 0 && !lines.is_empty() {
                table.row([duration(left_ns), percent(left_ns, whole(lines))], Text::new(FAINT, remainder));
            }
            table.print(out);
        };
        let print = |out: &mut Printout, lines: &[Line], metric, subject, remainder| {
            let layout =
                Layout { metric, stage: Stage::Whole, whole: whole(lines), subject, top: top(lines) };
            finish(out, self.table_of_lines(lines, layout), lines, remainder);
        };
        let samples = analysis.idle_lines(Stage::Whole);
        if samples.is_empty() {
            let why = if analysis.entries.iter().any(|entry| entry.parked) {
                "Only parked threads were sampled in the gaps"
            } else if analysis.sampled() {
                "No sample of the host fell in a gap"
            } else {
                "The host was not sampled"
            };
            out.say(
                0,
                format!(
                    "{why}, so these are the lines on each side of the gaps. The cause lies between them."
                ),
            );
        }
        let unsampled = if analysis.query.filter.limits_paths() {
            "… no sample, or one that the filters leave out"
        } else if analysis.entries.iter().any(|entry| entry.parked) {
            "… no sample, or only those of parked threads"
        } else {
            "… no sample"
        };
        print(out, &samples, Metric::Samples, "what the host was doing", unsampled);
        let is_filtered = analysis.query.filter.limits_paths();
        let rest = if is_filtered {
            "… work that the filters leave out"
        } else {
            "… work that was not recorded"
        };
        let ending = analysis.lines(Metric::Idle, Stage::Whole);
        print(out, &ending, Metric::Idle, "the work that ended the gap", rest);

        let beginning =
            analysis.lines_by(Stage::Whole, |_, metrics| Some(metrics.idle_after_ns).filter(|&ns| ns > 0));
        let mut table = Table::new(["idle after", "share", "count"], "the last work before the gap");
        let sums = |lines: &[Line]| [duration(charged(lines)), percent(charged(lines), whole(&beginning))];
        let row = |line: &Line| (vec![count(line.metrics.count)], self.line(line));
        table.rows((&beginning, top(&beginning), "line"), sums, row);
        finish(out, table, &beginning, rest);
    }

    pub fn print_waits(&self, out: &mut Printout) {
        let lines = self.analysis.lines(Metric::Wait, Stage::Whole);
        let whole = self.analysis.total(Metric::Wait, Stage::Whole);
        if lines.is_empty() {
            return self.print_empty(out, "The host never waited for a device.");
        }
        out.say(0, format!("The host waited for a device for {}, summed over its threads.", duration(whole)));
        let mut table = Table::new(["waited", "share", "count", "mean"], "blocked at");
        let sums = |lines: &[Line]| {
            let (ns, calls) = sums_of(lines);
            [duration(ns), percent(ns, whole), count(calls)]
        };
        let top = self.top.unwrap_or(2 * LINES);
        table.rows((&lines, top, "line"), sums, |line| {
            let [before, after] = line.around_top();
            let mut text = self
                .lead(line.top.path)
                .and(FAINT, format!(" > {before}"))
                .and(OPERATION, line.top.action(&self.catalog));
            if line.top.kind.is_copy() {
                text =
                    text.and(FAINT, if line.top.pageable { " (blocking, pageable)" } else { " (blocking)" });
            }
            if line.others > 0 {
                text = text.and(FAINT, after);
            }
            (vec![duration(line.value / line.metrics.count.max(1))], text)
        });
        self.split_dominant(&mut table, (&lines, top), Stage::Whole, |ns, calls| {
            vec![duration(ns), percent(ns, whole), count(calls), duration(ns / calls.max(1))]
        });
        table.print(out);
    }
}
