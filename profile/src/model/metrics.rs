//! What is measured, and how it adds up.

use std::str::FromStr;

use serde::Serialize;
use strum::{Display, IntoStaticStr, VariantArray};
use warpath_format::{Kind, Row};

use crate::text;

/// The sums over some operations. The fields are those of [`Row`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Metrics {
    /// Operations, calls or samples.
    pub count: u64,
    /// Time on the device.
    pub gpu_ns: u64,
    /// Bytes copied, filled, mapped or allocated.
    pub bytes: u64,
    /// Idle gaps that these operations ended.
    pub idle_before_ns: u64,
    /// Idle gaps that began when these operations finished.
    pub idle_after_ns: u64,
    /// Time for which the host was blocked.
    pub wait_ns: u64,
    /// Time from each call to the start of its work.
    pub queued_ns: u64,
    /// Host time of ranges, frame marks, builds, samples, and a driver's calls to allocate and free.
    pub host_ns: u64,
    /// The shortest device time; 0 if none was timed.
    pub min_ns: u64,
    /// The longest device time.
    pub max_ns: u64,
    /// The ranges or frames that `wall_ns` covers.
    #[serde(skip)]
    pub(crate) wall_count: u64,
    /// The time from the start of those ranges or frames until the work that they launched had ended.
    #[serde(skip)]
    pub(crate) wall_ns: u64,
    /// See [`Metric::Peak`].
    #[serde(skip)]
    pub(crate) peak_bytes: u64,
}

impl Metrics {
    /// Adds `other`, saturating.
    pub fn add(&mut self, other: &Metrics) {
        self.count.grow(other.count);
        self.gpu_ns.grow(other.gpu_ns);
        self.bytes.grow(other.bytes);
        self.idle_before_ns.grow(other.idle_before_ns);
        self.idle_after_ns.grow(other.idle_after_ns);
        self.wait_ns.grow(other.wait_ns);
        self.queued_ns.grow(other.queued_ns);
        self.host_ns.grow(other.host_ns);
        self.wall_count.grow(other.wall_count);
        self.wall_ns.grow(other.wall_ns);
        self.peak_bytes.grow(other.peak_bytes);
        if self.min_ns == 0 || (other.min_ns != 0 && other.min_ns < self.min_ns) {
            self.min_ns = other.min_ns;
        }
        self.max_ns = self.max_ns.max(other.max_ns);
    }
}

impl From<&Row> for Metrics {
    fn from(row: &Row) -> Self {
        Metrics {
            count: row.count,
            gpu_ns: row.gpu_ns,
            bytes: row.bytes,
            idle_before_ns: row.idle_before_ns,
            idle_after_ns: row.idle_after_ns,
            wait_ns: row.wait_ns,
            queued_ns: row.queued_ns,
            host_ns: row.host_ns,
            min_ns: row.min_ns,
            max_ns: row.max_ns,
            wall_count: row.wall_count,
            wall_ns: row.wall_ns,
            peak_bytes: 0,
        }
    }
}

/// `+=` for figures that come from a file, and so may be anything.
pub(crate) trait Grow {
    fn grow(&mut self, by: u64);
}

impl Grow for u64 {
    fn grow(&mut self, by: u64) {
        *self = self.saturating_add(by);
    }
}

/// A sum that saturates.
pub(crate) fn total(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

/// One quantity by which paths can be ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Metric {
    /// Time on the device.
    #[default]
    GpuTime,
    /// Device operations.
    Count,
    /// Bytes copied, filled or mapped.
    Bytes,
    /// Idle gaps, charged to the operations that ended them.
    Idle,
    /// Time for which the host was blocked.
    Wait,
    /// Time from each call to the start of its work.
    Queued,
    /// Idle time, charged to where the host was sampled.
    Samples,
    /// Time spent building device programs.
    Build,
    /// Bytes of device memory allocated.
    Allocated,
    /// Bytes of host memory allocated.
    HostAllocated,
    /// Samples of kernels' instructions.
    Instructions,
    /// Bytes of pinned host memory allocated.
    PinnedAllocated,
    /// Bytes held when their GPU's memory peaked: of tensors if the process has any, and else of device memory.
    Peak,
}

impl Metric {
    /// Every metric.
    pub const ALL: &[Metric] = Metric::VARIANTS;

    /// Every metric's [`Metric::name`].
    pub fn names() -> impl Iterator<Item = &'static str> {
        Metric::ALL.iter().map(|metric| metric.name())
    }

    /// Its value for a cell of this kind; 0 where the metric does not apply to the kind.
    pub fn of(self, kind: Kind, metrics: &Metrics) -> u64 {
        match (self, kind) {
            (Metric::GpuTime, _) => metrics.gpu_ns,
            (Metric::Count, _) if kind.is_device_work() => metrics.count,
            (Metric::Bytes, _) if kind.is_device_work() => metrics.bytes,
            (Metric::Instructions, Kind::Instruction) => metrics.count,
            (Metric::Idle, _) => metrics.idle_before_ns,
            (Metric::Peak, _) => metrics.peak_bytes,
            (Metric::Wait, _) => metrics.wait_ns,
            (Metric::Queued, _) => metrics.queued_ns,
            (Metric::Samples, Kind::HostSample) | (Metric::Build, Kind::Build) => metrics.host_ns,
            (Metric::Allocated, Kind::DeviceAllocation)
            | (Metric::PinnedAllocated, Kind::PinnedAllocation)
            | (Metric::HostAllocated, Kind::HostAllocation) => metrics.bytes,
            _ => 0,
        }
    }

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its heading in a table.
    pub fn title(self) -> &'static str {
        self.words().0
    }

    /// What it is measured in.
    pub fn unit(self) -> Unit {
        self.words().1
    }

    fn words(self) -> (&'static str, Unit) {
        match self {
            Metric::GpuTime => ("GPU time", Unit::Nanoseconds),
            Metric::Count => ("operations", Unit::Count),
            Metric::Bytes => ("bytes", Unit::Bytes),
            Metric::Idle => ("idle before", Unit::Nanoseconds),
            Metric::Wait => ("waited", Unit::Nanoseconds),
            Metric::Queued => ("queued", Unit::Nanoseconds),
            Metric::Samples => ("idle during", Unit::Nanoseconds),
            Metric::Build => ("build time", Unit::Nanoseconds),
            Metric::Allocated => ("allocated", Unit::Bytes),
            Metric::PinnedAllocated => ("pinned allocated", Unit::Bytes),
            Metric::Peak => ("peak memory", Unit::Bytes),
            Metric::HostAllocated => ("host allocated", Unit::Bytes),
            Metric::Instructions => ("samples", Unit::Count),
        }
    }
}

impl FromStr for Metric {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Metric::ALL.iter().copied().find(|metric| metric.name() == name);
        known.ok_or_else(|| format!("the metrics are {}", Vec::from_iter(Metric::names()).join(", ")))
    }
}

/// What a [`Metric`] is measured in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// A length of time.
    Nanoseconds,
    /// A size.
    Bytes,
    /// A plain number.
    Count,
}

impl Unit {
    /// Its name in JSON and exports.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// A value for people, such as `912 ms`.
    pub fn amount(self, value: u64) -> String {
        match self {
            Unit::Nanoseconds => text::duration(value),
            Unit::Bytes => text::bytes(value),
            Unit::Count => text::count(value),
        }
    }
}
