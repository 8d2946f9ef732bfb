//! What an analysis keeps of each process. Its time is divided into computing, communicating and host code, so that
//! ranks can be compared.

use std::ops::Range;

use warpath_format::{Accounting, Kind};

use super::{Entry, Stage, Usage};
use crate::model::{Grow, Metrics, PathId, total};

/// How many of its heaviest cells a process keeps, on the host and on the device.
const HEAVIEST: usize = 8;

/// What is kept of one process.
#[derive(Clone, Debug, Default)]
pub struct ProcessTotal {
    /// [`crate::Process::index`].
    pub index: usize,
    /// Its id.
    pub pid: u32,
    /// Its rank.
    pub rank: Option<u32>,
    /// `rank 3` or `pid 4242`.
    pub label: String,
    /// Its host's name.
    pub host: String,
    /// Its command line.
    pub command: String,
    /// When it began to record, on the profile's clock.
    pub start_ns: u64,
    /// For how long it recorded.
    pub elapsed_ns: u64,
    /// It was not cut short.
    pub complete: bool,
    /// It is a window into a longer run.
    pub window: bool,
    /// It still runs.
    pub running: bool,
    /// Its threads were sampled while they launched nothing, so it is known what the host did in idle gaps.
    pub sampled: bool,
    /// How many of its calls were attributed, failed, were unfinished or were lost.
    pub accounting: Accounting,
    /// [`crate::Process::passed_calls`].
    pub passed_calls: u64,
    /// When its steady state began, on the profile's clock, if its run has stages.
    pub steady_from_ns: Option<u64>,
    /// The loops of its steady state, in order, if its run has stages.
    pub loops: Vec<Loop>,
    /// How many of its devices ran work.
    pub devices: u64,
    /// The use of its devices during start-up.
    pub startup: Usage,
    /// The use of its devices in the steady state.
    pub steady: Usage,
    /// The use of its devices during teardown.
    pub teardown: Usage,
    /// The device time of its chosen cells.
    pub gpu_ns: u64,
    /// The part of `gpu_ns` in kernels that communicate between ranks, such as NCCL's.
    pub communication_ns: u64,
    /// The busy time in which only communication kernels ran; 0 if the recording is too old to say.
    pub(super) exposed_ns: i64,
    /// Idle time in which it was sampled inside MPI or a like library.
    pub peer_wait_ns: u64,
    /// When its last operation ended, on the profile's clock.
    pub(super) work_end_ns: u64,
    /// The least that tracing adds to a launch on its devices, if that is known for them all.
    pub(super) tracing_ns: Option<u64>,
    /// The fewest multiprocessors that one of its devices has, if that is known for them all.
    pub(super) multiprocessors: Option<u64>,
    pub(super) balance: Balance,
}

/// One loop of a process's steady state.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Loop {
    /// When it ran, on the profile's clock.
    pub period_ns: Range<u64>,
    /// The use of the process's devices in it.
    pub usage: Usage,
    /// The path with the most GPU time of those that repeat in it.
    pub path: PathId,
}

/// What is kept of a process's cells to compare it with other ranks.
#[derive(Clone, Debug, Default)]
pub(super) struct Balance {
    whole: Effort,
    steady: Effort,
    computing: Heaviest,
    host_code: Heaviest,
}

/// The time that a process spent on other things than computing, in one stage of its run.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Effort {
    communication_ns: u64,
    peer_wait_ns: u64,
    /// Idle time in which the host was sampled in the user's code or a library that it called, but not in a driver or
    /// waiting for other ranks.
    pub host_code_ns: u64,
    /// Idle time that any sample of the host covers.
    pub sampled_ns: u64,
}

impl Effort {
    pub(super) fn waiting_ns(self) -> u64 {
        self.communication_ns.saturating_add(self.peer_wait_ns)
    }

    fn count(&mut self, entry: &Entry, communication: bool, metrics: &Metrics) {
        if communication {
            self.communication_ns.grow(metrics.gpu_ns);
        } else if entry.kind == Kind::HostSample {
            self.sampled_ns.grow(metrics.host_ns);
            self.peer_wait_ns.grow(if entry.flags.peers { metrics.host_ns } else { 0 });
            self.host_code_ns.grow(if entry.is_host_code() { metrics.host_ns } else { 0 });
        }
    }
}

/// The times and paths of the few heaviest cells.
#[derive(Clone, Debug, Default)]
pub(super) struct Heaviest([(u64, PathId); HEAVIEST]);

impl Heaviest {
    fn offer(&mut self, ns: u64, path: PathId) {
        if let Some(lightest) = self.0.iter_mut().min() {
            *lightest = (*lightest).max((ns, path));
        }
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = PathId> {
        self.0.into_iter().filter(|&(ns, _)| ns > 0).map(|(_, path)| path)
    }

    pub(super) fn of(&self, path: PathId) -> u64 {
        total(self.0.iter().filter(|kept| kept.1 == path).map(|kept| kept.0))
    }
}

impl Entry {
    fn is_host_code(&self) -> bool {
        self.is_awake_sample() && self.flags.own && !self.flags.driver && !self.flags.peers
    }
}

impl ProcessTotal {
    /// The busy time in which something other than communication ran.
    pub fn compute_ns(&self) -> u64 {
        self.usage(Stage::Whole).busy_ns - self.exposed_communication_ns()
    }

    /// The busy time in which only communication ran.
    pub fn exposed_communication_ns(&self) -> u64 {
        let busy = self.usage(Stage::Whole).busy_ns;
        // An old recording does not store this. It is then taken as the busy time that the other work is too short to fill.
        let least = busy.saturating_sub(self.gpu_ns.saturating_sub(self.communication_ns));
        u64::try_from(self.exposed_ns).unwrap_or(0).max(least).min(self.communication_ns).min(busy)
    }

    /// Adds one of the process's cells, which belongs to `entry`. `communication` says that it is a collective's kernel.
    pub(super) fn count(&mut self, entry: &Entry, communication: bool, whole: &Metrics, steady: &Metrics) {
        let balance = &mut self.balance;
        balance.whole.count(entry, communication, whole);
        balance.steady.count(entry, communication, steady);
        if entry.kind.is_device_work() && !communication {
            balance.computing.offer(whole.gpu_ns, entry.path);
        } else if entry.is_host_code() {
            balance.host_code.offer(whole.host_ns, entry.path);
        }
        self.gpu_ns.grow(whole.gpu_ns);
        (self.communication_ns, self.peer_wait_ns) =
            (balance.whole.communication_ns, balance.whole.peer_wait_ns);
    }

    /// The process's effort in the steady state if that is the stage asked for, and otherwise in the whole run.
    pub(super) fn effort(&self, stage: Stage) -> Effort {
        if stage == Stage::Steady { self.balance.steady } else { self.balance.whole }
    }

    pub(super) fn heaviest(&self, side: Lateness) -> &Heaviest {
        if side == Lateness::Host { &self.balance.host_code } else { &self.balance.computing }
    }

    /// The use of its devices over a stage.
    pub fn usage(&self, stage: Stage) -> Usage {
        match stage {
            Stage::Whole => self.startup.plus(self.steady).plus(self.teardown),
            Stage::Startup => self.startup,
            Stage::Steady => self.steady,
            Stage::Teardown => self.teardown,
        }
    }
}

/// Where the rank that the others wait for loses its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lateness {
    /// Its device sits idle while its host does other things.
    Host,
    /// Its device computes for longer.
    Device,
}

impl Lateness {
    /// `host` or `device`.
    pub fn name(self) -> &'static str {
        if self == Lateness::Host { "host" } else { "device" }
    }
}
