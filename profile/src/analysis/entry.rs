//! The unit that an analysis keeps sums for, and the stages of a run that those are split into.

use std::sync::Arc;

use warpath_format::{Kind, Shape};

use super::FlopRate;
use crate::known::Cause;
use crate::model::{Attributes, Catalog, Estimate, Grow, Lead, Metrics, NameId, PathFlags, PathId};
use crate::text::{short_kernel_name, short_name};

/// A gap up to this long is the cost of making the next call; a longer one is the host doing something else.
pub(super) const CALL_GAP_NS: u64 = 200_000;
/// A copy of fewer bytes than this takes its time to start, and not to move them.
pub(super) const SMALL_COPY_BYTES: u64 = 64 << 10;
/// This many small copies from one place are worth gathering into one.
pub(super) const MANY_COPIES: u64 = 200;

/// A stage of the run: its start-up, its steady state, its teardown, or all three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// All of the chosen period.
    Whole,
    /// Loading, compiling and tuning before each loop. It is empty if there was none to speak of, or a period was chosen.
    Startup,
    /// The loops that hold the time, or all of a run that has no other stage.
    Steady,
    /// What follows the last loop, such as saving the results. It can be empty, as start-up can.
    Teardown,
}

/// The sums over each stage.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ByStage {
    startup: Metrics,
    pub steady: Metrics,
    teardown: Metrics,
}

impl ByStage {
    pub(super) fn add(&mut self, stage: Stage, metrics: &Metrics) {
        match stage {
            Stage::Startup => self.startup.add(metrics),
            Stage::Whole | Stage::Steady => self.steady.add(metrics),
            Stage::Teardown => self.teardown.add(metrics),
        }
    }

    pub(super) fn merge(&mut self, other: &ByStage) {
        self.startup.add(&other.startup);
        self.steady.add(&other.steady);
        self.teardown.add(&other.teardown);
    }

    /// The same sums, all in the steady state.
    pub(super) fn undivided(&self) -> ByStage {
        let mut steady = self.steady;
        steady.add(&self.startup);
        steady.add(&self.teardown);
        ByStage { steady, ..ByStage::default() }
    }

    pub(super) fn of(&self, stage: Stage) -> Metrics {
        match stage {
            Stage::Whole => self.undivided().steady,
            Stage::Startup => self.startup,
            Stage::Steady => self.steady,
            Stage::Teardown => self.teardown,
        }
    }
}

/// The use of some devices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The union of each one's operations.
    pub busy_ns: u64,
    /// The gaps between them.
    pub idle_ns: u64,
}

impl Usage {
    /// The time from the first operation to the last.
    pub fn span_ns(self) -> u64 {
        self.busy_ns.saturating_add(self.idle_ns)
    }

    pub(super) fn plus(mut self, other: Usage) -> Usage {
        self.busy_ns.grow(other.busy_ns);
        self.idle_ns.grow(other.idle_ns);
        self
    }
}

/// How many builds there were, and the time that they took.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Builds {
    pub count: u64,
    pub host_ns: u64,
}

/// All that was done of one kind, name and launch size from one path, with the same attributes.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The whole path.
    pub path: PathId,
    /// Where in the user's code it comes from.
    pub lead: Lead,
    /// What was done.
    pub kind: Kind,
    /// The name of the kernel, range or API call.
    pub name: NameId,
    /// A kernel's launch size.
    pub shape: Option<Shape>,
    /// A copy's host side was pageable memory.
    pub pageable: bool,
    /// Its kernels were run alone, to be counted exactly.
    pub serialised: bool,
    /// It is a sample of a thread that only waited for other threads, and so caused none of the idle time.
    pub parked: bool,
    /// Its layer, operator and the like.
    pub attributes: Arc<Attributes>,
    /// Its floating-point operations, over the whole of the chosen period.
    pub rate: FlopRate,
    /// Present if some of its figures are estimates.
    pub(super) estimate: Option<Box<Estimate>>,
    pub(super) stages: ByStage,
    /// The sum, over its cells, of the longest idle gap before each in the steady state. Only gaps far longer than a time
    /// bucket count, since those may be a single compilation or pause.
    pub(super) lone_gaps_ns: u64,
    /// Of builds, those in the steady state that came between a device's operations, and so may have kept it idle.
    pub(super) amid_work: Builds,
    pub(super) flags: PathFlags,
}

impl Entry {
    /// What it did, in a few words: a kernel's short name, `copy to device`, or the call that the host was in.
    pub fn action(&self, catalog: &Catalog) -> String {
        match self.kind {
            Kind::HostSample => short_name(catalog.name(self.lead.callee.unwrap_or_default())).into(),
            kind => action(kind, catalog.name(self.name)),
        }
    }

    /// The well-known reason why the host was on its path, if there is one.
    pub fn cause(&self) -> Option<Cause> {
        self.flags.doing.cause.or(self.flags.peers.then_some(Cause::Collective))
    }

    /// Whether it is a sample of a thread that had something to do.
    pub(crate) fn is_awake_sample(&self) -> bool {
        self.kind == Kind::HostSample && !self.parked
    }

    /// The idle time before these operations, if it is short enough to be the cost of the calls themselves.
    pub(super) fn call_gaps_ns(&self) -> u64 {
        Some(self.recurring_idle_ns())
            .filter(|&ns| ns / self.stages.steady.count.max(1) <= CALL_GAP_NS)
            .unwrap_or(0)
    }

    /// The idle time before its operations in the steady state, less what a single compilation or pause could account for.
    pub(super) fn recurring_idle_ns(&self) -> u64 {
        self.stages.steady.idle_before_ns.saturating_sub(self.lone_gaps_ns)
    }

    /// Its sums over one stage of the run.
    pub fn metrics(&self, stage: Stage) -> Metrics {
        self.stages.of(stage)
    }
}

/// An operation that has a row of its own, which no other kernel's row may look like. The terminal and the page both show this.
pub(crate) fn operation_label(kind: Kind, name: NameId, catalog: &Catalog) -> String {
    let kernel = catalog.kernel_label(name).filter(|label| kind == Kind::Kernel && !label.is_empty());
    kernel.map_or_else(|| action(kind, catalog.name(name)), str::to_owned)
}

/// An operation in a few words: a kernel's short name, or else its kind.
fn action(kind: Kind, name: &str) -> String {
    if name.is_empty() || kind.is_copy() || kind == Kind::Fill {
        kind.label()
    } else {
        short_kernel_name(name)
    }
}
