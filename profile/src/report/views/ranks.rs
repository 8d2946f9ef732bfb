//! How the processes of a job compare.

use super::lines::SPREAD;
use crate::analysis::{ProcessTotal, Stage};
use crate::model::total;
use crate::report::Report;
use crate::report::analysed::CLOCK_CAVEAT;
use crate::report::terminal::{Printout, Table};
use crate::text::{counted, duration};

impl Report {
    /// Splits the span of each process's devices, and gives each part's range across processes.
    pub(super) fn print_ranks(&self, out: &mut Printout) {
        let users: Vec<_> = self.analysis.device_users().collect();
        if users.len() < 2 || self.analysis.query.filter.limits_paths() {
            return;
        }
        type Part = (&'static str, fn(&ProcessTotal) -> u64);
        let parts: [Part; 4] = [
            ("compute", ProcessTotal::compute_ns),
            ("exposed communication", ProcessTotal::exposed_communication_ns),
            ("idle", |process| process.usage(Stage::Whole).idle_ns),
            ("  of that, waiting for other ranks", |process| process.peer_wait_ns),
        ];
        let noun = if users.iter().all(|process| process.rank.is_some()) { "rank" } else { "process" };
        let subject = format!("GPU time across {}", counted(users.len() as u64, noun));
        let mut table = Table::new(SPREAD, &subject);
        for (name, measure) in parts {
            let values = || users.iter().map(|process| measure(process));
            let (min, max) = (values().min().unwrap_or(0), values().max().unwrap_or(0));
            let most = users.iter().find(|process| measure(process) == max && max > min);
            if max > 0 {
                let figures = [min, total(values()) / users.len() as u64, max].map(duration);
                table.row(figures.into_iter().chain(most.map(|process| process.label.clone())), name);
            }
        }
        table.print(out);
        if self.analysis.hosts() > 1 {
            out.say(2, format!("The job ran on {} hosts. {CLOCK_CAVEAT}", self.analysis.hosts()));
        }
    }
}
