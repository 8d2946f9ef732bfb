//! The summary's lines about where the devices sat idle, the host waited, and programs were built.

use warpath_format::Kind;

use crate::analysis::{Line, SampledFunction, Stage, parts};
use crate::known::enclosing;
use crate::model::{Metric, total};
use crate::report::Report;
use crate::report::terminal::{FAINT, OPERATION, PLAIN, Printout, STRONG, Text};
use crate::text::{duration, short_name};

/// A time is remarked on from this part of the run: one hundredth.
const REMARK_SHARE: u64 = 100;
/// The cost of tracing is remarked on from this part of the steady state: one twentieth.
const TRACING_SHARE: u64 = 20;

impl Report {
    pub(super) fn print_remarks(&self, out: &mut Printout) {
        let analysis = &self.analysis;
        let least_ns = (analysis.usage(Stage::Steady).span_ns() / REMARK_SHARE).max(1);
        let summed = if analysis.processes.len() > 1 || analysis.devices() > 1 { " in all" } else { "" };
        let mut remark = |label: &str, total_ns: u64, period: &str, cause: Option<Text>| {
            if total_ns >= least_ns {
                let text = Text::from(format!("{label} {}{summed}{period}", duration(total_ns)));
                out.say(2, text.then(cause.unwrap_or_default()));
            }
        };
        let steady = if analysis.steady_from_ns().is_some() { " during the steady state" } else { "" };
        if !analysis.query.filter.limits_paths() {
            for (stage, period) in [
                (Stage::Steady, steady),
                (Stage::Startup, " during start-up"),
                (Stage::Teardown, " during teardown"),
            ] {
                let idle_ns = analysis.usage(stage).idle_ns;
                if analysis.may_hide_work() {
                    remark("GPU idle, or busy with work that was not measured,", idle_ns, period, None);
                } else {
                    remark("GPU idle", idle_ns, period, self.idle_cause(stage, idle_ns));
                }
            }
        }
        for (label, metric, stage, period) in [
            ("Host waited", Metric::Wait, Stage::Steady, steady),
            ("Building programs took", Metric::Build, Stage::Whole, ""),
        ] {
            let total_ns = analysis.total(metric, stage);
            let cause =
                analysis.lines(metric, stage).first().map(|line| self.part(line, (stage, total_ns), "at"));
            remark(label, total_ns, period, cause);
        }
        let tracing_ns = analysis.tracing_idle_ns().filter(|_| !analysis.may_hide_work());
        if let Some(ns) =
            tracing_ns.filter(|&ns| ns > analysis.usage(Stage::Steady).span_ns() / TRACING_SHARE)
        {
            remark("Tracing itself kept the GPU idle for an estimated", ns, steady, None);
        }
    }

    /// Where the host was sampled, if that explains more idle time than any one operation that followed a gap.
    fn idle_cause(&self, stage: Stage, idle_ns: u64) -> Option<Text> {
        let (sampled, gaps) = (self.analysis.idle_lines(stage), self.analysis.lines(Metric::Idle, stage));
        if total(sampled.iter().map(|line| line.value)) <= gaps.first().map_or(0, |line| line.value) / 2 {
            return gaps.first().map(|line| self.part(line, (stage, idle_ns), "before"));
        }
        let function = SampledFunction::sum(sampled, &self.catalog).into_iter().next()?;
        let line = &function.heaviest;
        // The top level of a script is no function that a reader could look for.
        let name = |frame| enclosing(&self.catalog.frame(frame).function);
        let spread_over = line
            .lead
            .line
            .map(name)
            .filter(|&name| name != "<module>" && line.value < function.value / 10 * 9);
        Some(match spread_over {
            None => self.part(line, (stage, idle_ns), "in"),
            Some(name) => Text::from(format!(", {} in ", part_of(function.value, idle_ns)))
                .and(STRONG, short_name(name))
                .and(PLAIN, format!(", and {} of that at ", duration(line.value)))
                .then(self.described(line, stage)),
        })
    }

    fn part(&self, line: &Line, (stage, total_ns): (Stage, u64), link: &str) -> Text {
        Text::from(format!(", {} {link} ", part_of(line.value, total_ns))).then(self.described(line, stage))
    }

    /// A line, with the cause of its samples, or else the library function that has most of its time.
    fn described(&self, line: &Line, stage: Stage) -> Text {
        let lead = || self.lead(line.top.path).without_context();
        if line.top.kind == Kind::HostSample {
            let cause = line.top.cause();
            let alike = line.entries.iter().filter(|(entry, _)| entry.cause() == cause);
            if let Some(cause) = cause.filter(|_| total(alike.map(|&(_, ns)| ns)) > line.value / 2) {
                return lead().and(PLAIN, format!(", {}", cause.activity()));
            }
        }
        let parts = parts::split(&line.entries, stage, &self.catalog);
        match parts.first().filter(|part| !part.function.is_empty() && part.value > line.value / 10 * 9) {
            Some(part) => lead().and(FAINT, " > ").and(OPERATION, part.label()),
            None => self.line(line).without_context(),
        }
    }
}

fn part_of(ns: u64, total_ns: u64) -> String {
    match ns {
        _ if ns >= total_ns => "all of it".to_owned(),
        _ if ns >= total_ns / 50 * 49 => "nearly all of it".to_owned(),
        _ if ns > total_ns / 2 => format!("most of it ({})", duration(ns)),
        _ => format!("{} of it", duration(ns)),
    }
}
