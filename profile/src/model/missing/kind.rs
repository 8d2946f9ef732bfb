//! The kinds of thing that a profile can lack, and which figures each of them makes wrong.

use warpath_format::OmissionKind;

use crate::model::Metric;

/// What is missing, or why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MissingKind {
    /// The program exited with an error, or a signal ended it.
    Failed,
    /// A process still runs, or the run has not been seen to end.
    Running,
    /// A process ended before it had stored all that it did.
    CutShort,
    /// A file of the profile is gone or damaged, or could not be written.
    File,
    /// A rank of the job has no recording.
    Rank,
    /// Recording was on for only a part of the run.
    Window,
    /// A light run only counted some calls, so figures are estimates.
    Estimated,
    /// No work and no allocation was recorded.
    Nothing,
    /// Allocations were recorded, but no work on a device.
    NoWork,
    /// The filters choose nothing.
    NoMatch,
    /// Work ran, or may have, where warpath could not see it.
    Work,
    /// Records of calls were dropped.
    Lost,
    /// Calls whose work the driver had not reported when recording ended.
    Unfinished,
    /// Operations that are counted, and have no time.
    Untimed,
    /// For some of the time, it is not known whether a device was busy or idle.
    Idle,
    /// Work that lacks its call path, or a part of it.
    Paths,
    /// Frames that are shown as addresses.
    Symbols,
    /// Waits or ranges were not recorded.
    HostTime,
    /// Some memory was not tracked.
    Memory,
    /// Records of allocations or frees were dropped.
    LostMemory,
    /// What the host did while a device was idle is not known.
    Samples,
    /// Hardware counters or instruction samples are missing.
    Counters,
    /// Entries of the timeline are missing.
    Timeline,
    /// Operators' inputs and FLOPs are missing.
    Inputs,
    /// Anything may be missing.
    Other,
    /// An older release did not store enough to say what is missing, if anything is.
    Unclassified,
    /// Nothing is missing, but the user should know.
    Remark,
}

/// A class of figures that a loss can make wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Figure {
    /// How many operations ran, and how many bytes they moved.
    Counts,
    /// When operations ran, and for how long.
    DeviceTime,
    /// When devices were idle.
    IdleTime,
    /// The number and length of waits, ranges and builds.
    HostTime,
    /// Allocations, peaks and leaks.
    Memory,
    /// Where the host was during idle time.
    Samples,
    /// Hardware counters and instruction samples.
    Counters,
    /// The entries of the timeline.
    Timeline,
    /// The call path that each figure is charged to.
    Paths,
    /// The functions, files and lines of native frames.
    Names,
}

impl MissingKind {
    /// Whether a figure may be wrong because of it. Every gate is decided here.
    pub fn affects(self, figure: Figure) -> bool {
        use MissingKind::*;
        match self {
            Failed | Running | CutShort | File | Rank | Window | Nothing | NoMatch | Work | Other => true,
            NoWork => !matches!(figure, Figure::Memory | Figure::Paths | Figure::Names),
            Lost | Unfinished => matches!(figure, Figure::Counts | Figure::DeviceTime),
            Untimed => figure == Figure::DeviceTime,
            Idle => figure == Figure::IdleTime,
            Paths => figure == Figure::Paths,
            Symbols => figure == Figure::Names,
            HostTime => figure == Figure::HostTime,
            Memory | LostMemory => figure == Figure::Memory,
            Samples => figure == Figure::Samples,
            Counters => figure == Figure::Counters,
            Timeline => figure == Figure::Timeline,
            // No gate depends on inputs or FLOPs.
            Inputs | Estimated | Unclassified | Remark => false,
        }
    }
}

impl From<OmissionKind> for MissingKind {
    fn from(kind: OmissionKind) -> MissingKind {
        match kind {
            OmissionKind::Work => MissingKind::Work,
            OmissionKind::Times => MissingKind::Untimed,
            OmissionKind::Idle => MissingKind::Idle,
            OmissionKind::Paths => MissingKind::Paths,
            OmissionKind::HostTime => MissingKind::HostTime,
            OmissionKind::Memory => MissingKind::Memory,
            OmissionKind::Samples => MissingKind::Samples,
            OmissionKind::Counters => MissingKind::Counters,
            OmissionKind::Timeline => MissingKind::Timeline,
            OmissionKind::CutShort => MissingKind::CutShort,
            OmissionKind::Inputs => MissingKind::Inputs,
            OmissionKind::Remark => MissingKind::Remark,
            // A kind that is new to this reader fails every gate.
            _ => MissingKind::Other,
        }
    }
}

impl Figure {
    /// All that a run was asked to measure. The other figures are derived, or only say where these amounts belong.
    pub const MEASURED: &[Figure] = &[
        Figure::Counts,
        Figure::DeviceTime,
        Figure::HostTime,
        Figure::Memory,
        Figure::Counters,
        Figure::Timeline,
    ];

    /// The figures that a metric's total is made from.
    pub fn behind(metric: Metric) -> &'static [Figure] {
        match metric {
            Metric::Count | Metric::Bytes => &[Figure::Counts],
            Metric::GpuTime | Metric::Queued => &[Figure::DeviceTime],
            Metric::Idle => &[Figure::IdleTime, Figure::DeviceTime],
            // A blocking copy is a wait too.
            Metric::Wait => &[Figure::HostTime, Figure::Counts],
            Metric::Build => &[Figure::HostTime],
            Metric::Samples => &[Figure::Samples, Figure::IdleTime, Figure::DeviceTime],
            Metric::Peak | Metric::Allocated | Metric::PinnedAllocated | Metric::HostAllocated => {
                &[Figure::Memory]
            }
            Metric::Instructions => &[Figure::Counters, Figure::Counts],
        }
    }
}
