//! The rule about kernels that have too few blocks to fill their device.

use warpath_format::{Kind, Shape, is_collective};

use super::scene::{Scene, Words};
use crate::analysis::{Entry, Finding, FindingKind, Stage};
use crate::model::Metric;
use crate::text::{count, counted, duration, short_kernel_name};

/// A shorter kernel would gain little from more blocks, since much of its time is its start.
const LONG_NS: u64 = 50_000;
/// A kernel is narrow if it has a block for at most one in this many multiprocessors.
const ONE_IN: u64 = 4;

fn blocks(entry: &Entry) -> Option<u64> {
    let Shape { grid_x, grid_y, grid_z, .. } = entry.shape.filter(|_| entry.kind == Kind::Kernel)?;
    Some(grid_x.saturating_mul(u64::from(grid_y) * u64::from(grid_z))).filter(|&blocks| blocks > 0)
}

pub(super) fn find(scene: &Scene) -> Option<Finding> {
    let room = scene.analysis.device_users().map(|process| process.multiprocessors).min()??;
    // Narrow kernels that run side by side may fill the device together.
    let alone = scene.analysis.total(Metric::GpuTime, Stage::Steady) / 6 * 5 <= scene.usage.busy_ns;
    let lines = scene.lines(|entry, metrics| {
        let blocks = blocks(entry).filter(|&blocks| blocks <= room / ONE_IN)?;
        let is_long = metrics.gpu_ns / metrics.count.max(1) >= LONG_NS;
        // A collective is narrow on purpose, to leave room for other work.
        (is_long && !is_collective(scene.catalog.name(entry.name).as_bytes()))
            .then_some(metrics.gpu_ns - metrics.gpu_ns / room * blocks)
    });
    let line = lines.first().filter(|line| alone && scene.matters(line.value, 15))?;
    let metrics = line.top.metrics(Stage::Steady);
    let evidence = format!(
        "{} ran for {} at a time with {}, on a GPU that has at least {} multiprocessors to run blocks on.",
        short_kernel_name(scene.catalog.name(line.top.name)),
        duration(metrics.gpu_ns / metrics.count.max(1)),
        counted(blocks(line.top)?, "block"),
        count(room)
    );
    let advice =
        "Spread the work over more blocks: launch a larger grid, or give each call more data at once.";
    let words = Words { title: "A kernel with too few blocks to fill the GPU".into(), evidence, advice };
    Some(scene.finding(FindingKind::NarrowKernel, line.value, line.top.path, words))
}
