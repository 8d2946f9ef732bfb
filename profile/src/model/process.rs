//! What one process recorded, checked and tied to the catalog.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use warpath_format::{
    Accounting, Bin, Change, CounterSum, Kind, Level, Meaning, Memory, Row, Shape, Space, UnwindCheck, Usage,
};

use super::{Attributes, Estimate, Flops, Missing, NameId, PathId, total};

/// One process of the profiled run.
///
/// Times in its tables count from its own start; add [`Process::start_ns`] for the profile's common clock.
#[derive(Clone, Debug)]
pub struct Process {
    /// Its place in the profile, where processes are ordered by rank and then by start.
    pub index: usize,
    /// Its recording or, in a history, its newest.
    pub file: PathBuf,
    /// Its id, in its own pid namespace.
    pub pid: u32,
    /// Its rank in a parallel job.
    pub rank: Option<u32>,
    /// Its host's name.
    pub host: String,
    /// Its command line, joined by spaces.
    pub command: String,
    /// When it began to record, on the profile's clock, which starts with the first process.
    pub start_ns: u64,
    /// The same instant, since the Unix epoch.
    pub start_unix_ns: u64,
    /// How long it had recorded at its last checkpoint.
    pub elapsed_ns: u64,
    /// For this long before its last checkpoint, work may have been running that the driver had not yet reported.
    pub unreported_ns: u64,
    /// It reached its exit, and all that it recorded was written and read.
    pub complete: bool,
    /// It ended without its exit handlers, so it is not complete, but every call that it made is here.
    pub calls_kept: bool,
    /// It is a window into a longer run. [`Process::complete`] then says that the window was closed.
    pub window: bool,
    /// It is not complete because it still runs, on this machine.
    pub running: bool,
    /// How many of its calls were attributed, failed, were unfinished or were lost.
    pub accounting: Accounting,
    /// The calls that a light run only counted. They are not in `accounting`, and their figures are estimates.
    pub passed_calls: u64,
    /// All that it lacks.
    pub missing: Vec<Missing>,
    /// Present if the unwinder ran in its checking mode.
    pub unwind_check: Option<UnwindCheck>,
    /// Its threads were sampled while they launched nothing, so it is known what the host did in idle gaps.
    pub sampled: bool,
    /// Its threads.
    pub threads: Vec<Thread>,
    /// Its devices.
    pub devices: Vec<Device>,
    /// Its cells, indexed by the `cell` fields of the stored tables.
    pub cells: Vec<Cell>,
    /// A time bucket is `1 << bucket_shift` nanoseconds wide.
    pub bucket_shift: u32,
    /// Busy and idle time, sorted by device and bucket.
    pub usage: Vec<Usage>,
    /// The memory spaces that were tracked.
    pub memory: Vec<Memory>,
    /// Live bytes, sorted by space and bucket.
    pub levels: Vec<Level>,
    /// How the bytes that each cell holds changed, sorted by cell and bucket.
    pub changes: Vec<Change>,
    /// The hardware counters that it measured. [`crate::Counters::of`] gives a cell's.
    pub counters: Vec<Counter>,
    /// It is from a light run, or from a window into one.
    pub(crate) is_light: bool,
    /// If it is only a part of a history, the time on the profile's clock that its figures were cut to.
    pub(crate) cut: Option<Range<u64>>,
    /// The files that its timeline may lie in, each with the time on the profile's clock that it counts from.
    pub(crate) timelines: Vec<(PathBuf, u64)>,
    pub(crate) counter_sums: Vec<CounterSum>,
    pub(crate) rows: Vec<Row>,
    pub(crate) bins: Vec<Bin>,
}

/// A thread of a process.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Its kernel id; 0 for work of no known thread, and for pooled threads.
    pub tid: u32,
    /// Its name.
    pub name: String,
}

/// A device, as one process numbers it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Device {
    /// Its API, such as `cuda` or `opencl`.
    pub backend: String,
    /// Its number within that API.
    pub ordinal: u32,
    /// Its product name.
    pub name: String,
}

impl Device {
    /// Its API and number, as in `cuda:0`.
    pub fn label(&self) -> String {
        format!("{}:{}", self.backend, self.ordinal)
    }
}

/// One thing that one thread did from one path.
#[derive(Clone, Debug)]
pub struct Cell {
    /// Its whole call path.
    pub path: PathId,
    /// What was done.
    pub kind: Kind,
    /// The name of the kernel, range or API call.
    pub name: NameId,
    /// An index into [`Process::threads`].
    pub thread: usize,
    /// An index into [`Process::devices`], for device work.
    pub device: Option<usize>,
    /// A kernel's launch size.
    pub shape: Option<Shape>,
    /// A copy's host side was pageable memory.
    pub pageable: bool,
    /// Its layer, operator and the like.
    pub attributes: Arc<Attributes>,
    /// The floating-point operations of its kernels, where they are known.
    pub flops: Option<Flops>,
    /// The most FLOP/s that its device can do with the type of its inputs, where that is known.
    pub peak_flops: Option<f64>,
    /// See [`crate::Metric::Peak`].
    pub(crate) peak_bytes: u64,
    /// Present if some of its figures are estimates.
    pub(crate) estimate: Option<Box<Estimate>>,
    pub(crate) counter_sums: Range<usize>,
    pub(crate) rows: Range<usize>,
    pub(crate) bins: Range<usize>,
}

/// See [`Process::label`].
pub(crate) fn label(pid: u32, rank: Option<u32>) -> String {
    rank.map_or_else(|| format!("pid {pid}"), |rank| format!("rank {rank}"))
}

impl Process {
    /// `rank 3`, or `pid 4242` outside a parallel job.
    pub fn label(&self) -> String {
        label(self.pid, self.rank)
    }

    /// The time of its last checkpoint, on the profile's clock.
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.elapsed_ns)
    }

    /// Whether the blocks of a framework's pool were recorded.
    pub(crate) fn has_tensors(&self) -> bool {
        self.memory.iter().any(|memory| memory.space() == Space::Tensors)
    }

    /// Gives each cell its share of its device's peak.
    pub(crate) fn share_out_peaks(&mut self) {
        let space = if self.has_tensors() { Space::Tensors } else { Space::Device };
        for memory in self.memory.iter().filter(|memory| memory.space() == space) {
            let whole = memory.at_peak.iter().filter(|_| memory.devices.is_empty());
            for holder in whole.chain(memory.devices.iter().flat_map(|device| &device.at_peak)) {
                self.cells[holder.cell as usize].peak_bytes = holder.bytes;
            }
        }
    }

    /// Whether it was seen to reach its exit, so that the memory that it still held has leaked.
    pub fn has_exited(&self) -> bool {
        self.complete && !self.window
    }

    /// The metrics of one of its cells, in order of their time buckets.
    pub fn rows(&self, cell: &Cell) -> &[Row] {
        &self.rows[cell.rows.clone()]
    }

    /// The floating-point operations of `count` of a cell's operations, such as those in a period.
    pub fn flops(&self, cell: &Cell, count: u64) -> Option<f64> {
        let (flops, all) = (cell.flops?.total, total(self.rows(cell).iter().map(|row| row.count)));
        Some(if count >= all { flops } else { flops * count as f64 / all as f64 })
    }

    /// The relative error of a cell's time over the whole run, if its figures are estimates. That time is the device's, or
    /// for a wait the host's.
    pub fn error(&self, cell: &Cell) -> Option<f64> {
        let time = |row: &Row| Estimate::time_ns(cell.kind, row);
        Some(cell.estimate.as_ref()?.error(total(self.rows(cell).iter().map(time))))
    }

    /// What is in doubt about `gpu_ns` of a cell's GPU time, such as that of a period, if it is an estimate.
    pub(crate) fn estimate(&self, cell: &Cell, gpu_ns: u64) -> Option<Estimate> {
        let estimate = cell.estimate.as_ref()?;
        let all_ns = total(self.rows(cell).iter().map(|row| row.gpu_ns));
        Some(estimate.of_share(gpu_ns as f32 / all_ns.max(1) as f32))
    }

    /// The distribution of the device times of one of its cells, over the whole run.
    pub fn bins(&self, cell: &Cell) -> &[Bin] {
        &self.bins[cell.bins.clone()]
    }

    /// The period that a time bucket covers, on the profile's clock.
    pub fn bucket_span(&self, bucket: u64) -> Range<u64> {
        let width = 1 << self.bucket_shift;
        let start = self.start_ns.saturating_add(bucket.saturating_mul(width));
        start..start.saturating_add(width)
    }
}

/// A quantity that a device's hardware measures.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter {
    /// The vendor's name for it.
    pub name: Arc<str>,
    /// Its unit, such as `percent` or `byte`.
    pub unit: Arc<str>,
    /// What it stands for, whatever the device.
    pub meaning: Meaning,
    /// Its values add up, as bytes do. Otherwise they are levels, which are averaged over time.
    pub additive: bool,
}

impl Counter {
    /// A short name for people: that of its meaning, or else the vendor's.
    pub fn label(&self) -> &str {
        match self.meaning {
            Meaning::Active => "SM active",
            Meaning::Occupancy => "occupancy",
            Meaning::Issue => "issue",
            Meaning::Tensor => "tensor",
            Meaning::Fp64 => "FP64",
            Meaning::Dram => "DRAM",
            Meaning::L2 => "L2",
            Meaning::L1 => "L1",
            Meaning::DramRead => "DRAM read",
            Meaning::DramWritten => "DRAM written",
            _ => &self.name,
        }
    }
}
