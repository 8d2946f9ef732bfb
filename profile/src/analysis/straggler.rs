//! Which rank of a job the others wait for.
//!
//! A rank that waits looks busy in NCCL's kernels, or idle inside MPI. So the straggler is the rank that waits
//! least, and what it does with the time that the others spend waiting says whether its host or device is late.
//! Idle time alone names nobody: a rank has more of it if it merely began first, or waited where no sample saw it.

use std::cmp::Reverse;

use super::median::{lower_median, upper_median};
use super::{Lateness, ProcessTotal, Stage};
use crate::model::{PathId, total};

/// A rank must lose at least this part of the run to be named: one tenth.
const MIN_SHARE: u64 = 10;
/// And at least this long.
const MIN_LATE_NS: u64 = 10_000_000;
/// In the steady state, the others must wait for this much more of their time than it does.
const MIN_STEADY_SHARE: f64 = 0.05;

/// The rank that the others wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Straggler {
    /// An index into [`super::Analysis::processes`].
    pub process: usize,
    /// Where it loses the time.
    pub lateness: Lateness,
    /// How much longer it takes there than the median of the ranks that wait for it, or else of all the others.
    pub late_ns: u64,
    /// The time that it waited for other ranks.
    pub wait_ns: u64,
    /// The median time that the others did.
    pub others_wait_ns: u64,
    /// The least and the most time that one of them did.
    pub others_wait_range_ns: [u64; 2],
    /// How much longer than it they waited, summed over them.
    pub others_lose_ns: u64,
    /// How many of them are late too.
    pub as_late: usize,
    /// The path on which it is furthest behind the others, if one is known.
    pub path: Option<PathId>,
}

/// Where one rank's time went, over the whole run.
struct Rank<'a> {
    place: usize,
    process: &'a ProcessTotal,
    device_ns: u64,
    host_ns: u64,
    wait_ns: u64,
    /// Idle time in which it may have waited too.
    unseen_ns: u64,
}

impl Rank<'_> {
    fn spent_on(&self, side: Lateness) -> u64 {
        if side == Lateness::Host { self.host_ns } else { self.device_ns }
    }

    fn working_ns(&self) -> u64 {
        self.device_ns.saturating_add(self.host_ns)
    }

    fn steady_wait_share(&self) -> f64 {
        let stage = if self.process.steady_from_ns.is_some() { Stage::Steady } else { Stage::Whole };
        self.process.effort(stage).waiting_ns() as f64 / self.process.usage(stage).span_ns().max(1) as f64
    }
}

/// A rank that is suspected of being the straggler, with all the others.
struct Trial<'a> {
    suspect: &'a Rank<'a>,
    others: Vec<&'a Rank<'a>>,
    /// The ranks that the suspect's lateness is measured against.
    punctual: Vec<&'a Rank<'a>>,
    /// Less time than this does not matter.
    least_ns: u64,
}

pub(super) fn find(processes: &[ProcessTotal]) -> Option<Straggler> {
    let waits_on_host = processes.iter().any(|process| process.peer_wait_ns > 0);
    let ranks =
        processes.iter().enumerate().filter(|(_, process)| process.rank.is_some() && process.devices > 0);
    let ranks = ranks.map(|(place, process)| {
        let (effort, idle_ns) = (process.effort(Stage::Whole), process.usage(Stage::Whole).idle_ns);
        // Where ranks wait on the host, idle time that no sample covers may be waiting too.
        let (host_ns, unseen_ns) = match waits_on_host {
            true => (effort.host_code_ns, idle_ns.saturating_sub(effort.sampled_ns)),
            false => (idle_ns, 0),
        };
        Rank {
            place,
            process,
            device_ns: process.compute_ns(),
            host_ns,
            wait_ns: effort.waiting_ns(),
            unseen_ns,
        }
    });
    let ranks: Vec<_> = ranks.collect();
    if ranks.len() < 2 {
        return None;
    }
    let span_ns = lower_median(ranks.iter().map(|rank| rank.process.usage(Stage::Whole).span_ns()));
    let least_ns = MIN_LATE_NS.max(span_ns / MIN_SHARE);
    let some_wait = ranks.iter().any(|rank| rank.wait_ns >= least_ns);
    let suspects = [
        ranks.iter().min_by_key(|rank| (rank.wait_ns, Reverse(rank.working_ns()))),
        ranks.iter().max_by_key(|rank| rank.working_ns()),
        ranks.iter().max_by_key(|rank| rank.device_ns),
    ];
    suspects.into_iter().flatten().find_map(|suspect| {
        let others: Vec<_> = ranks.iter().filter(|rank| rank.place != suspect.place).collect();
        let trial = Trial { suspect, punctual: others.clone(), others, least_ns };
        if some_wait { trial.keeps_the_others_waiting() } else { trial.stands_out_by_itself() }
    })
}

impl Trial<'_> {
    fn keeps_the_others_waiting(mut self) -> Option<Straggler> {
        let wait_ns = self.suspect.wait_ns;
        let is_seen = |rank: &&Rank| rank.wait_ns >= self.least_ns || rank.unseen_ns < self.least_ns;
        let witnesses: Vec<_> = self.others.iter().copied().filter(is_seen).collect();
        if witnesses.len() < self.others.len().min(2) {
            // An unseen rank may be later on its host, but computing is measured whatever the samples missed.
            return self.stands_out_by_itself().filter(|found| found.lateness == Lateness::Device);
        }
        let others_wait_ns = upper_median(witnesses.iter().map(|rank| rank.wait_ns));
        let spared_ns = others_wait_ns.saturating_sub(wait_ns);
        let waits_least = witnesses.iter().all(|rank| rank.wait_ns >= wait_ns)
            && spared_ns >= self.least_ns.max(others_wait_ns / 3);
        let steady_share = self.suspect.steady_wait_share() + MIN_STEADY_SHARE;
        let still_waiting = witnesses.iter().filter(|rank| rank.steady_wait_share() >= steady_share).count();
        if !waits_least || 2 * still_waiting < witnesses.len() {
            return None;
        }
        self.punctual =
            witnesses.iter().copied().filter(|rank| rank.wait_ns - wait_ns >= spared_ns / 2).collect();
        let side = self.later_side();
        (self.excess(side) >= spared_ns / 4)
            .then(|| self.describe(side, witnesses.len() - self.punctual.len()))
    }

    /// With no waiting seen, longer computing speaks for itself. Longer idle time must be seen to delay the job's end.
    fn stands_out_by_itself(&self) -> Option<Straggler> {
        let others_end_ns = self.others.iter().map(|rank| rank.process.work_end_ns).max()?;
        let delay_ns = self.suspect.process.work_end_ns.saturating_sub(others_end_ns);
        let stands_out = |&side: &Lateness| {
            let late_ns = self.excess(side);
            late_ns >= self.least_ns.max(self.usual(side) / 2)
                && (side == Lateness::Device || delay_ns >= late_ns / 2)
        };
        let side = [Lateness::Host, Lateness::Device]
            .into_iter()
            .filter(stands_out)
            .max_by_key(|&side| self.excess(side))?;
        let halfway_ns = self.usual(side).midpoint(self.suspect.spent_on(side));
        let as_late = self.others.iter().filter(|rank| rank.spent_on(side) > halfway_ns).count();
        // Ranks that share a device differ by chance, so one stands out only if few others are like it.
        (as_late <= self.others.len() / 4).then(|| self.describe(side, as_late))
    }

    /// The median of the punctual ranks' time on one side.
    fn usual(&self, side: Lateness) -> u64 {
        upper_median(self.punctual.iter().map(|rank| rank.spent_on(side)))
    }

    fn excess(&self, side: Lateness) -> u64 {
        self.suspect.spent_on(side).saturating_sub(self.usual(side))
    }

    fn later_side(&self) -> Lateness {
        if self.excess(Lateness::Device) >= self.excess(Lateness::Host) {
            Lateness::Device
        } else {
            Lateness::Host
        }
    }

    fn describe(&self, lateness: Lateness, as_late: usize) -> Straggler {
        let waits = || self.others.iter().map(|rank| rank.wait_ns);
        let wait_ns = self.suspect.wait_ns;
        let own = self.suspect.process.heaviest(lateness);
        let behind = |&path: &PathId| {
            let usual_ns =
                upper_median(self.punctual.iter().map(|rank| rank.process.heaviest(lateness).of(path)));
            (own.of(path).saturating_sub(usual_ns), own.of(path))
        };
        Straggler {
            process: self.suspect.place,
            lateness,
            late_ns: self.excess(lateness),
            wait_ns,
            others_wait_ns: lower_median(waits()).midpoint(upper_median(waits())),
            others_wait_range_ns: [waits().min(), waits().max()].map(|ns| ns.unwrap_or(0)),
            others_lose_ns: total(waits().map(|ns| ns.saturating_sub(wait_ns))),
            as_late,
            path: own.paths().max_by_key(behind),
        }
    }
}
