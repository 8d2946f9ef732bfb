//! A cell of one of the page's processes, which may stand for the like cells of many.

use std::sync::Arc;

use serde::Serialize;
use warpath_format::{Bin, Kind, Row, Shape};

use crate::model::{Attributes, Cell, Estimate, Grow, NameId, NumberedMap, PathId, Process, total};

/// What makes the cells of two processes the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CellKey {
    pub path: PathId,
    pub kind: Kind,
    pub name: NameId,
    pub shape: Option<Shape>,
    pub thread: usize,
    pub device: Option<usize>,
    pub attributes: Arc<Attributes>,
}

pub(super) type MergedCells = NumberedMap<CellKey, MergedCell>;

#[derive(Default)]
pub(super) struct MergedCell {
    pub rows: Vec<Row>,
    pub bins: Vec<Bin>,
    pub flops: Option<MergedFlops>,
    pub estimate: Option<Box<MergedEstimate>>,
}

/// What is in doubt about a cell's GPU time in a light run.
#[derive(Clone, Default, Serialize)]
pub(super) struct MergedEstimate {
    #[serde(flatten)]
    doubt: Estimate,
    /// The time that it is about.
    gpu: u64,
}

/// The floating-point operations of a cell's kernels. The page shares them evenly among those kernels.
#[derive(Clone, Copy, Default, Serialize)]
pub(super) struct MergedFlops {
    total: f64,
    /// The number of kernels that did them.
    count: u64,
    estimated: bool,
    /// The most FLOP/s that the device can do with their type.
    peak: Option<f64>,
}

impl MergedCell {
    /// Adds what is in doubt about the GPU time in some of a cell's rows, if it is an estimate.
    pub(super) fn add_estimate(&mut self, process: &Process, cell: &Cell, rows: &[Row]) {
        let gpu_ns = total(rows.iter().map(|row| row.gpu_ns));
        let Some(doubt) = process.estimate(cell, gpu_ns).filter(|_| gpu_ns > 0) else { return };
        let sum = self.estimate.get_or_insert_default();
        sum.doubt.add(&doubt);
        sum.gpu.grow(gpu_ns);
    }

    /// Adds the floating-point operations of `count` of a cell's kernels, if they are known.
    pub(super) fn add_flops(&mut self, process: &Process, cell: &Cell, count: u64) {
        let Some(total) = process.flops(cell, count) else { return };
        let sum = self.flops.get_or_insert_default();
        sum.total = (sum.total + total).min(f64::MAX);
        sum.count.grow(count);
        sum.estimated |= cell.flops.is_some_and(|flops| flops.estimated);
        sum.peak = sum.peak.or(cell.peak_flops);
    }
}
