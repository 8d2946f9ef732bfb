//! What the rules in `findings` report.

use crate::known::Cause;
use crate::model::PathId;

/// Something that is worth changing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that found it.
    pub kind: FindingKind,
    /// Why the device sat idle, if that is one of the well-known reasons.
    pub cause: Option<Cause>,
    /// The time that it costs, summed over devices; 0 where that is not measured.
    pub stake_ns: u64,
    /// The heaviest path that shows it.
    pub path: PathId,
    /// That path's leading line, as in `data.py:17 next_batch`; empty if none is known.
    pub line: String,
    /// What is wrong, in a few words.
    pub title: String,
    /// The stake and what was measured, as whole sentences.
    pub evidence: String,
    /// What to try, as a sentence.
    pub advice: &'static str,
}

/// The rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum FindingKind {
    /// One rank keeps the others waiting.
    Straggler,
    /// The device sits idle while the host runs other code.
    Starved,
    /// The host waits for the device over and over, and lets it run dry.
    WaitInLoop,
    /// Kernels are so short that launching them takes longer than running them.
    LaunchBound,
    /// Many copies move a few bytes each.
    SmallCopies,
    /// Copies go through pageable host memory.
    PageableCopies,
    /// Blocks pile up as the program works.
    GrowingLeak,
    /// Blocks are allocated and freed over and over.
    AllocationInLoop,
    /// One layer of a model takes far more time than its siblings.
    DearLayer,
    /// Kernels that only change the type of a tensor take much of the time.
    Casts,
    /// A model's float32 products run on the ordinary units, and not on tensor cores.
    NoTensorCores,
    /// Building device programs takes most of the run.
    SlowBuilds,
    /// A long kernel has far fewer blocks than its device could run side by side.
    NarrowKernel,
    /// Large copies between host and device take much of the time, and nothing runs beside them.
    HeavyCopies,
}

impl FindingKind {
    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub(super) fn rests_on_idle_time(self) -> bool {
        use FindingKind::*;
        matches!(self, Straggler | Starved | WaitInLoop | LaunchBound | SmallCopies)
    }
}
