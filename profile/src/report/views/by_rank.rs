//! The view with one row for each process of a job.

use std::cmp::Reverse;

use crate::analysis::{ProcessTotal, Stage};
use crate::report::Report;
use crate::report::terminal::{ALERT, FAINT, PLAIN, Printout, Table, Text, more};
use crate::text::{count, duration};

const ROWS: usize = 64;

impl Report {
    /// Prints each process's figures, in the order of the ranks. If there are too many, those with the most GPU time are kept,
    /// and the straggler.
    pub fn print_by_rank(&self, out: &mut Printout) {
        let processes = &self.analysis.processes;
        if processes.is_empty() {
            return out.say(0, "No process was recorded.");
        }
        let straggler = self.analysis.straggler.map(|straggler| straggler.process);
        let mut shown = Vec::from_iter(0..processes.len());
        shown.sort_by_key(|&index| Reverse((Some(index) == straggler, processes[index].gpu_ns)));
        shown.truncate(self.top.unwrap_or(ROWS));
        shown.sort_unstable();

        type Column = (&'static str, fn(&ProcessTotal) -> u64);
        let all: [Column; 5] = [
            ("GPU time", |process| process.gpu_ns),
            ("compute", ProcessTotal::compute_ns),
            ("exposed comm.", ProcessTotal::exposed_communication_ns),
            ("idle", |process| process.usage(Stage::Whole).idle_ns),
            ("idle for peers", |process| process.peer_wait_ns),
        ];
        // Only GPU time can be split by path. The rest belongs to whole devices and processes.
        let is_whole = !self.analysis.query.filter.limits_paths();
        let has_any =
            |(_, measure): &&Column| is_whole && processes.iter().any(|process| measure(process) > 0);
        let columns: Vec<_> = all[..1].iter().chain(all[1..].iter().filter(has_any)).collect();
        let has_calls = is_whole && !self.analysis.query.filter.limits_time();

        let mut table = Table::new(columns.iter().map(|(heading, _)| *heading).chain(["calls"]), "process");
        for &index in &shown {
            let process = &processes[index];
            let times = columns.iter().map(|(_, measure)| duration(measure(process)));
            let mut text = Text::new(PLAIN, &process.label);
            if self.analysis.hosts() > 1 {
                text = text.and(FAINT, format!(" on {}", process.host));
            }
            if Some(index) == straggler {
                text = text.and(ALERT, " (straggler)");
            }
            let calls = process.accounting.submitted.saturating_add(process.passed_calls);
            table.row(times.chain(has_calls.then(|| count(calls))), text);
        }
        if shown.len() < processes.len() {
            table.row([], more(processes.len() - shown.len(), "process"));
        }
        table.print(out);
    }
}
