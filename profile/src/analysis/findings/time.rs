//! The rules about time: starvation, tiny kernels and poor copies.

use warpath_format::Kind;

use super::scene::{CANDIDATES, LOOP_COUNT, Scene, Words};
use super::{causes, waits};
use crate::analysis::entry::{CALL_GAP_NS, MANY_COPIES, SMALL_COPY_BYTES};
use crate::analysis::{Entry, Finding, FindingKind, Line, Stage, parts};
use crate::known::Cause;
use crate::model::{Metric, Metrics, total};
use crate::text::{bandwidth, bytes, count, counted, duration};

/// With no samples, gaps must be this long on average to be blamed on host code.
const HOST_GAP_NS: u64 = 1_000_000;
const TINY_KERNEL_NS: u64 = 25_000;
const MANY_KERNELS: u64 = 1_000;

/// `allocating_ns` is idle time that has been put down to allocations.
pub(super) fn find(scene: &Scene, allocating_ns: u64) -> Vec<Finding> {
    let sampled = scene.analysis.total(Metric::Samples, Stage::Steady) > scene.usage.idle_ns / 10;
    let mut findings = causes::find(scene);
    let waits = waits::find(scene, causes::pauses_ns(&findings).saturating_add(allocating_ns));
    if sampled {
        findings.extend(starved(scene));
    } else if findings.is_empty() {
        // A guess at the cause gives way to one that was seen.
        let seen_ns = waits.iter().map(|wait| wait.stake_ns).fold(allocating_ns, u64::max);
        findings.extend(
            starved_unsampled(scene, HOST_GAP_NS, 10).into_iter().filter(|it| it.stake_ns / 2 > seen_ns),
        );
    }
    let starved_ns = total(findings.iter().map(|finding| finding.stake_ns).chain([allocating_ns]));
    findings.extend(launch_bound(scene, scene.usage.idle_ns.saturating_sub(starved_ns)));
    findings.extend(pageable_copies(scene).or_else(|| heavy_copies(scene)));
    findings.extend(one_for_each_line(scene, small_copies(scene), waits));
    if !sampled && findings.is_empty() && allocating_ns == 0 {
        findings.extend(starved_unsampled(scene, CALL_GAP_NS, 25));
    }
    findings
}

/// A small copy that blocks is also a wait. Reading a result is mended by waiting less, and uploading by copying less often.
fn one_for_each_line(scene: &Scene, small: Option<(Finding, Kind)>, mut waits: Vec<Finding>) -> Vec<Finding> {
    let Some((copies, kind)) = small else { return waits };
    match waits.iter().position(|wait| scene.catalog.lead(wait.path) == scene.catalog.lead(copies.path)) {
        Some(index) if kind == Kind::CopyToHost && waits[index].stake_ns >= copies.stake_ns / 3 => {}
        Some(index) => waits[index] = copies,
        None => waits.push(copies),
    }
    waits
}

fn mean(sum: u64, metrics: &Metrics) -> u64 {
    sum / metrics.count.max(1)
}

const STARVED: &str = "Host code starves the GPU";
const OVERLAP: &str =
    "Make it faster, or overlap it with GPU work: prefetch on another thread, or queue more work first.";

fn starved(scene: &Scene) -> Vec<Finding> {
    // Time inside the driver is a build or a wait, and each known cause has a finding of its own.
    let functions = scene.sampled(|entry| entry.flags.own && !entry.flags.driver && entry.cause().is_none());
    let costly = functions.iter().map(|function| (function, function.value.min(scene.usage.idle_ns)));
    let findings = costly.filter(|&(_, ns)| scene.matters(ns, 5)).take(CANDIDATES).map(|(function, ns)| {
        let within = parts::within(&parts::split(&function.entries, Stage::Steady, scene.catalog));
        let evidence = format!("The GPU sat idle for {} while this function ran{within}.", duration(ns));
        let words = Words { title: STARVED.into(), evidence, advice: OVERLAP };
        scene.finding(FindingKind::Starved, ns, function.heaviest.top.path, words)
    });
    findings.collect()
}

/// Blames the lines whose gaps are at least `gap_ns` on average, and add up to `percent` of the steady state.
fn starved_unsampled(scene: &Scene, gap_ns: u64, percent: u64) -> Vec<Finding> {
    // One long gap may be the driver compiling a kernel, which only samples could tell from the program's doing.
    let lines = scene.lines(|entry, metrics| {
        (mean(entry.recurring_idle_ns(), metrics) >= gap_ns).then_some(metrics.idle_before_ns)
    });
    // A device that seems idle while the host waits for it is serving another process. Only threads together wait for longer.
    let waited_ns = scene.analysis.total(Metric::Wait, Stage::Steady);
    let span_ns = scene.usage.span_ns();
    let working_ns = if waited_ns > span_ns.saturating_add(span_ns / 10) {
        span_ns
    } else {
        span_ns.saturating_sub(waited_ns)
    };
    let costly =
        lines.iter().take(CANDIDATES).filter(|line| scene.matters(line.value.min(working_ns), percent));
    let findings = costly.map(|line| {
        let evidence = format!(
            "The GPU sat idle for {} before this line's work. No samples cover that, so the cause is \
             whatever runs just before it.",
            duration(line.value)
        );
        scene.finding(
            FindingKind::Starved,
            line.value,
            line.top.path,
            Words { title: STARVED.into(), evidence, advice: OVERLAP },
        )
    });
    findings.collect()
}

fn launch_bound(scene: &Scene, unexplained_idle_ns: u64) -> Option<Finding> {
    let lines = scene.lines(|entry, metrics| {
        let tiny = metrics.gpu_ns > 0 && mean(metrics.gpu_ns, metrics) < TINY_KERNEL_NS;
        (entry.kind == Kind::Kernel && tiny && entry.lead.replay.is_none()).then(|| entry.call_gaps_ns())
    });
    let mut all = Metrics::default();
    lines.iter().for_each(|line| all.add(&line.metrics));
    let gaps_ns = total(lines.iter().map(|line| line.value)).min(unexplained_idle_ns);
    let stretch_ns = gaps_ns.saturating_add(all.gpu_ns);
    if all.count < scene.times_processes(MANY_KERNELS)
        || !scene.matters(stretch_ns, 25)
        || gaps_ns < stretch_ns / 5
    {
        return None;
    }
    let mut evidence = format!(
        "{} kernels{} ran for {} each, and the GPU sat idle between them for {}.",
        count(all.count),
        if lines.len() > 1 {
            format!(" from this and {}", counted(lines.len() as u64 - 1, "other line"))
        } else {
            String::new()
        },
        duration(mean(all.gpu_ns, &all)),
        duration(gaps_ns)
    );
    let entries = lines.iter().flat_map(|line| &line.entries).map(|&(entry, _)| entry);
    let tracing_ns = scene.analysis.tracing_idle_ns_of(entries).unwrap_or(0).min(gaps_ns);
    if tracing_ns > 0 {
        evidence += &format!(" Tracing itself caused an estimated {} of that.", duration(tracing_ns));
    }
    let (cause, stake_ns, title, advice) = if tracing_ns > gaps_ns / 2 {
        let advice = "Time the program without warpath before you change it: most of these gaps may be gone.";
        (Some(Cause::Profiler), tracing_ns, "Tracing slows these tiny kernels", advice)
    } else {
        let advice = "Do more in each launch: fuse kernels, use larger batches, or replay them as a graph.";
        (None, gaps_ns - tracing_ns, "Launch-bound tiny kernels", advice)
    };
    let words = Words { title: title.into(), evidence, advice };
    Some(Finding {
        cause,
        ..scene.finding(FindingKind::LaunchBound, stake_ns, lines.first()?.top.path, words)
    })
}

/// The finding, and the direction of its copies.
fn small_copies(scene: &Scene) -> Option<(Finding, Kind)> {
    let lines = scene.lines(|entry, metrics| {
        let small = entry.kind.is_copy()
            && mean(metrics.bytes, metrics) < SMALL_COPY_BYTES
            && entry.lead.replay.is_none();
        small.then(|| metrics.gpu_ns.saturating_add(entry.call_gaps_ns()))
    });
    let line = lines.iter().find(|line| line.metrics.count >= scene.times_processes(MANY_COPIES))?;
    scene.matters(line.value, 10).then(|| {
        let evidence = format!(
            "{} copies of {} each took {}, with the gaps before them.",
            count(line.metrics.count),
            bytes(mean(line.metrics.bytes, &line.metrics)),
            duration(line.value)
        );
        let advice = "Gather the data into one buffer and copy it once, or keep it on the device.";
        let words = Words { title: "Many small copies".into(), evidence, advice };
        (scene.finding(FindingKind::SmallCopies, line.value, line.top.path, words), line.top.kind)
    })
}

/// The heaviest line that makes large copies of the chosen kind in a loop.
fn large_copies<'a>(scene: &'a Scene, chosen: impl Fn(&Entry) -> bool) -> Option<Line<'a>> {
    let lines = scene.lines(|entry, metrics| {
        (chosen(entry) && mean(metrics.bytes, metrics) >= SMALL_COPY_BYTES).then_some(metrics.gpu_ns)
    });
    lines.into_iter().find(|line| line.metrics.count >= scene.times_processes(LOOP_COUNT))
}

fn pageable_copies(scene: &Scene) -> Option<Finding> {
    let line = large_copies(scene, |entry| entry.pageable)?;
    scene.matters(line.value, 10).then(|| {
        let evidence = format!(
            "{} copies moved {} at {}, and took {}.",
            count(line.metrics.count),
            bytes(line.metrics.bytes),
            bandwidth(line.metrics.bytes, line.value),
            duration(line.value)
        );
        let advice = "Keep data that does not change on the device. Copy the rest asynchronously, from pinned host memory (cudaMallocHost, or pin_memory=True).";
        let words = Words { title: "Copies from or to pageable memory".into(), evidence, advice };
        scene.finding(FindingKind::PageableCopies, line.value, line.top.path, words)
    })
}

/// Large copies between host and device that the kernels do not hide.
fn heavy_copies(scene: &Scene) -> Option<Finding> {
    let line = large_copies(scene, |entry| matches!(entry.kind, Kind::CopyToDevice | Kind::CopyToHost))?;
    let others_ns = scene.analysis.total(Metric::GpuTime, Stage::Steady).saturating_sub(line.value);
    let exposed_ns = scene.usage.busy_ns.saturating_sub(others_ns);
    // A program that does nothing but copy has no other work to be kept from.
    (others_ns > 0 && scene.matters(exposed_ns, 30)).then(|| {
        let (copies, size) = (count(line.metrics.count), bytes(mean(line.metrics.bytes, &line.metrics)));
        let rate = bandwidth(line.metrics.bytes, line.value);
        let evidence = format!("{copies} copies moved {size} each at {rate}, while no other work ran.");
        let advice = "Keep data that does not change on the device. Copy the rest on another stream, while the kernels run.";
        let words = Words { title: "Large copies in a hot loop".into(), evidence, advice };
        scene.finding(FindingKind::HeavyCopies, exposed_ns, line.top.path, words)
    })
}
