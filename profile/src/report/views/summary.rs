//! The summary: what a run prints at its end.

use std::path::Path;

use super::lines::Layout;
use crate::analysis::{Compilation, RangeTotal, Stage};
use crate::model::{Metric, MissingKind, total};
use crate::read::Coverage;
use crate::report::Report;
use crate::report::terminal::{ALERT, FAINT, PLAIN, Printout, STRONG, Table, Text};
use crate::text::{count, counted, duration, percent, shell_word};

const LINES: usize = 8;
const STAGE_LINES: usize = 3;
const KERNELS: usize = 5;
const RANGES: usize = 5;
const COLLECTIVES: usize = 3;
const COMPILATIONS: usize = 3;
const FINDINGS: usize = 3;
/// Start-up or teardown gets a table of its own once it holds this part of the total: one tenth.
const STAGE_SHARE: u64 = 10;
const SAID_BY_HEADLINE: &[MissingKind] = &[MissingKind::Nothing, MissingKind::NoWork];

impl Report {
    pub fn print_summary(&self, out: &mut Printout, dir: &Path) {
        let analysis = &self.analysis;
        let has_memory = analysis.memories().any(|(_, memory)| memory.allocations > 0);
        let accounting = &analysis.accounting;
        let (coverage, is_unmatched) = (self.coverage, analysis.missing.has(MissingKind::NoMatch));
        if is_unmatched && analysis.processes.is_empty() {
            return self.print_warnings(out, &[]);
        }
        if analysis.entries.is_empty() && !has_memory && accounting.submitted == 0 {
            if !is_unmatched || self.stretch.is_none() {
                print_nothing_seen(out, coverage);
            }
            return self.print_warnings(out, SAID_BY_HEADLINE);
        }
        self.print_out_of_memory(out);
        // Memory is tracked while recording is off too.
        if !coverage.is_from_start() && accounting.submitted == 0 && accounting.unmatched == 0 {
            print_nothing_seen(out, coverage);
        } else {
            out.say(0, Text::new(STRONG, "warpath: ").and(PLAIN, self.headline()));
        }
        self.stretch.iter().for_each(|stretch| out.say(2, format!("This is {stretch}.")));
        self.print_stages(out);
        self.print_heaviest(out);
        self.print_inside(out);
        self.print_collectives(out, self.top.unwrap_or(COLLECTIVES));
        self.print_compilations(out);
        self.print_ranges(out);
        self.print_ranks(out);
        self.print_remarks(out);
        self.print_memory_remarks(out);
        self.print_warnings(out, SAID_BY_HEADLINE);
        self.print_findings(out);
        out.gap();
        let dir = dir.to_string_lossy();
        let place = Text::new(FAINT, "Profile: ").and(PLAIN, format!("{}/", dir.trim_end_matches('/')));
        let next = Text::new(FAINT, "Next: ").and(PLAIN, format!("warpath view {}", shell_word(&dir)));
        if place.width() + next.width() + 4 <= out.width() {
            out.verbatim(place.and(PLAIN, "    ").then(next));
        } else {
            [place, next].into_iter().for_each(|line| out.verbatim(line));
        }
    }

    fn headline(&self) -> String {
        let (analysis, calls) = (&self.analysis, &self.analysis.accounting);
        let mut text = counted(analysis.total(Metric::Count, Stage::Whole), "operation");
        if analysis.processes.len() > 1 {
            let ranked = analysis.processes.iter().all(|process| process.rank.is_some());
            text += &format!(
                " in {}",
                counted(analysis.processes.len() as u64, if ranked { "rank" } else { "process" })
            );
        }
        let passed = total(analysis.processes.iter().map(|process| process.passed_calls));
        if passed > 0 {
            let share = percent(calls.submitted, calls.submitted.saturating_add(passed));
            text += &format!(", estimated from {share} of the calls");
        }
        let fates = [(calls.failed, "failed"), (calls.unfinished, "unfinished"), (calls.lost, "lost")];
        let fates: Vec<_> =
            fates.iter().filter(|(n, _)| *n > 0).map(|(n, fate)| format!("{} {fate}", count(*n))).collect();
        if !fates.is_empty() {
            let (all, attributed) = (counted(calls.submitted, "call"), count(calls.attributed));
            text += &format!(". Of {all}, {attributed} attributed, {}", fates.join(", "));
        }
        let uncounted = [MissingKind::Work, MissingKind::Rank, MissingKind::File, MissingKind::CutShort];
        let lacks_calls = uncounted.into_iter().any(|kind| analysis.missing.has(kind));
        if calls.unmatched > 0 {
            text += &format!("; {} unmatched", count(calls.unmatched));
        } else if fates.is_empty()
            && calls.submitted > 0
            && passed == 0
            && !calls.lost_unknown
            && !lacks_calls
        {
            text += ", all attributed";
        }
        text.push('.');
        let (usage, devices) = (analysis.usage(Stage::Whole), analysis.devices());
        if usage.span_ns() > 0 {
            let (busy, span) = (duration(usage.busy_ns / devices), duration(usage.span_ns() / devices));
            let mean = if devices > 1 {
                format!(", as a mean of {} devices", count(devices))
            } else {
                String::new()
            };
            text +=
                &format!(" GPU busy {busy} of {span} ({}){mean}.", percent(usage.busy_ns, usage.span_ns()));
        }
        text
    }

    fn print_heaviest(&self, out: &mut Printout) {
        let (analysis, metric) = (&self.analysis, self.analysis.query.metric);
        let print = |out: &mut Printout, stage, subject, top| {
            let layout = Layout { metric, stage, whole: analysis.total(metric, stage), subject, top };
            self.print_lines(out, &analysis.lines(metric, stage), layout);
        };
        let top = self.top.unwrap_or(LINES);
        let is_heavy =
            |stage| analysis.total(metric, stage) > analysis.total(metric, Stage::Whole) / STAGE_SHARE;
        let others = [
            (Stage::Startup, "launched during start-up from"),
            (Stage::Teardown, "launched during teardown from"),
        ];
        let is_split = others.iter().any(|&(stage, _)| is_heavy(stage));
        let stage = if is_split { Stage::Steady } else { Stage::Whole };
        self.print_heaviest_layers(out, stage);
        self.print_classes(out, stage);
        if is_split {
            print(out, Stage::Steady, "launched in the steady state from", top);
            others
                .into_iter()
                .filter(|&(stage, _)| is_heavy(stage))
                .for_each(|(stage, subject)| print(out, stage, subject, top.min(STAGE_LINES)));
        } else {
            print(out, Stage::Whole, "launched from", top);
        }
    }

    /// What counters and instruction samples found, if the run took any.
    fn print_inside(&self, out: &mut Printout) {
        let analysis = &self.analysis;
        self.print_counters(out, &analysis.kernels(false), self.top.unwrap_or(KERNELS));
        let (metric, stage, top) = (Metric::Instructions, Stage::Whole, self.top.unwrap_or(LINES));
        if analysis.query.metric != metric {
            let subject = "instructions sampled at, and what they mostly waited for";
            let layout = Layout { metric, stage, whole: analysis.total(metric, stage), subject, top };
            self.print_lines(out, &analysis.lines(metric, stage), layout);
        }
    }

    /// The functions that a framework's compiler was run on, and how often.
    fn print_compilations(&self, out: &mut Printout) {
        let compilations = self.analysis.compilations(&self.catalog, Stage::Whole);
        let mut table = Table::new(["host time", "count"], "compilation");
        let sums = |rows: &[Compilation]| {
            [duration(total(rows.iter().map(|it| it.host_ns))), count(total(rows.iter().map(|it| it.count)))]
        };
        table.rows((&compilations, self.top.unwrap_or(COMPILATIONS), "function"), sums, |it| {
            (vec![], it.name.into())
        });
        table.print(out);
    }

    fn print_ranges(&self, out: &mut Printout) {
        let ranges = self.analysis.ranges(&self.catalog, Stage::Whole);
        let mut table = Table::new(["GPU time", "host time", "count"], "range");
        let row = |range: &RangeTotal| {
            let closed =
                [duration(range.host_ns), count(range.count)].into_iter().filter(|_| range.count > 0);
            ([duration(range.gpu_ns)].into_iter().chain(closed).collect(), Text::from(&range.name))
        };
        table.rows((&ranges, self.top.unwrap_or(RANGES), "range"), |_| [], row);
        table.print(out);
    }

    /// Prints the warnings, but for the kinds in `said`, which the view has shown in another way.
    pub fn print_warnings(&self, out: &mut Printout, said: &[MissingKind]) {
        out.gap();
        for warning in self.analysis.missing.warnings_but(said) {
            out.say(0, Text::new(ALERT, "warning: ").and(PLAIN, warning));
        }
    }

    fn print_findings(&self, out: &mut Printout) {
        for (finding, number) in self.analysis.findings.iter().take(FINDINGS).zip(1..) {
            out.gap();
            let title = Text::new(ALERT, format!("{number}. {}", finding.title));
            out.say(
                2,
                if finding.line.is_empty() {
                    title
                } else {
                    title.and(PLAIN, ": ").then(self.lead(finding.path))
                },
            );
            out.say(5, &finding.evidence);
            out.say(5, Text::new(FAINT, "→ ").and(PLAIN, finding.advice));
        }
    }
}

fn print_nothing_seen(out: &mut Printout, coverage: Coverage) {
    let (fact, advice) = match coverage {
        Coverage::Run | Coverage::Light => (
            "nothing was seen: no GPU work was recorded.",
            "Check that the program runs CUDA, HIP or OpenCL work on this machine, that it is linked dynamically, \
             that no wrapper clears its environment, and that -e and -ds leave that work in. `warpath doctor` \
             checks the drivers.",
        ),
        Coverage::Armed => (
            "recording started off, and was never on during GPU work.",
            "It is turned on by warpath_start_recording, cudaProfilerStart, --delay or --range. `warpath attach` \
             records into a folder of its own.",
        ),
        Coverage::Window => ("no GPU work was launched during this window.", "Try a longer one."),
    };
    out.say(0, Text::new(STRONG, "warpath: ").and(PLAIN, fact));
    out.say(2, advice);
}
