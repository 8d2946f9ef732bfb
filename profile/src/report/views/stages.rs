//! The summary's lines about the stages of a run, its loops and its steps.

use crate::analysis::{Loop, Stage, Usage};
use crate::model::{PathId, Role};
use crate::report::Report;
use crate::report::terminal::{FAINT, PLAIN, Printout, Text};
use crate::text::{count, duration, percent};

/// Loops are listed if there are no more than this.
const LOOPS: usize = 4;

impl Report {
    pub(super) fn print_stages(&self, out: &mut Printout) {
        let analysis = &self.analysis;
        if let Some(flags) = self.steady_flags() {
            let (loops, devices) = (analysis.loops(), analysis.devices().max(1));
            let in_loops = if loops.len() > 1 { format!(" in {} loops", loops.len()) } else { String::new() };
            let stages = [
                (Stage::Startup, "start-up", ""),
                (Stage::Steady, "steady state", &in_loops),
                (Stage::Teardown, "teardown", ""),
            ];
            let stages = stages.into_iter().filter(|&(stage, ..)| analysis.usage(stage).span_ns() > 0);
            let stages = stages
                .map(|(stage, name, more)| format!("{name} {}{more}", busy(analysis.usage(stage), devices)));
            let mut sentence = Vec::from_iter(stages).join(", then ") + ".";
            sentence[..1].make_ascii_uppercase();
            let is_listed = (2..=LOOPS).contains(&loops.len());
            out.say(
                2,
                Text::from(sentence).and(FAINT, if is_listed { String::new() } else { format!("  {flags}") }),
            );
            if is_listed {
                self.print_loops(out, loops);
            }
        }
        if let Some(steps) = &analysis.steps {
            let (wall, gpu, number) = (duration(steps.wall_ns), duration(steps.gpu_ns), count(steps.count));
            out.say(
                2,
                format!("Time per step: {wall}, with {gpu} of GPU time, over {number} of [{}].", steps.name),
            );
        }
    }

    /// The flags that leave out start-up and teardown; `None` if the run has no stages.
    pub(super) fn steady_flags(&self) -> Option<String> {
        Some(period_flags(self.analysis.steady_from_ns()?, self.analysis.steady_to_ns()))
    }

    fn print_loops(&self, out: &mut Printout, loops: &[Loop]) {
        let devices = self.analysis.steadiest().map_or(1, |process| process.devices.max(1));
        for (it, number) in loops.iter().zip(1..) {
            let period = &it.period_ns;
            let text = Text::from(format!("Loop {number}: {}", busy(it.usage, devices)));
            let text = match self.distinguishing(it, loops) {
                Some(path) => text.and(PLAIN, " at ").then(self.lead(path).without_context()),
                None => text,
            };
            out.say(4, text.and(FAINT, format!("  {}", period_flags(period.start, Some(period.end)))));
        }
    }

    /// The outermost line of the user's on a loop's path that is on no other loop's.
    fn distinguishing(&self, chosen: &Loop, loops: &[Loop]) -> Option<PathId> {
        let catalog = &self.catalog;
        let others = loops.iter().filter(|&other| other != chosen);
        let shared: Vec<_> = others.flat_map(|other| catalog.outwards(other.path)).collect();
        let is_telling = |frame| catalog.frame(frame).role == Role::Own && !shared.contains(&frame);
        catalog
            .beginnings(chosen.path)
            .filter(|&path| catalog.split(path).is_some_and(|(_, frame)| is_telling(frame)))
            .last()
    }
}

/// As in `2.10 s (94% busy)`, as a mean of the devices.
fn busy(usage: Usage, devices: u64) -> String {
    format!("{} ({} busy)", duration(usage.span_ns() / devices), percent(usage.busy_ns, usage.span_ns()))
}

fn period_flags(from_ns: u64, to_ns: Option<u64>) -> String {
    let flag = |name, ns| format!("--{name}={:.3}s", ns as f64 / 1e9);
    flag("from", from_ns) + &to_ns.map_or_else(String::new, |ns| format!(" {}", flag("to", ns)))
}
