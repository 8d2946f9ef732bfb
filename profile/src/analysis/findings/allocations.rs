//! The rule about blocks of memory that come and go in a loop.

use warpath_format::{Kind, Space};

use super::scene::{LOOP_COUNT, Scene, Words};
use crate::analysis::{Entry, Finding, FindingKind, Holding, Line, MemoryUse};
use crate::known::Cause;
use crate::model::total;
use crate::text::{bytes, count, duration};

/// How many allocations from one line make a hot loop, by a driver and by `malloc`, where they are cheap.
const MANY_BY_DRIVER: u64 = 50;
const MANY_ON_HOST: u64 = 10_000;
/// A line reuses nothing if it allocates this many times the blocks that it holds at the peak or at the end.
const TURNOVER: u64 = 10;

const REUSE: &str = "Allocate once before the loop and reuse the block, or take blocks from a pool.";
const KEEP_POOL: &str = "The framework's pool keeps giving its memory back. Do not call empty_cache or free_all_blocks in the loop.";

/// A finding has a stake only if `trusts_idle_time`.
pub(super) fn find(scene: &Scene, trusts_idle_time: bool) -> Vec<Finding> {
    // A lost free hides that a block was given back.
    let memories = scene
        .analysis
        .memories()
        .filter(|(space, memory)| *space != Space::Tensors && memory.lost_records == 0);
    memories.filter_map(|(space, memory)| churning(scene, memory, space, trusts_idle_time)).collect()
}

fn churning(scene: &Scene, memory: &MemoryUse, space: Space, trusts_idle_time: bool) -> Option<Finding> {
    let kind = space.allocation();
    let lines = scene.lines(|entry, metrics| {
        let name = scene.catalog.name(entry.name);
        // Stream-ordered allocations come from a pool, which is the cure.
        let is_pooled = || name.contains("Async") || name.contains("Pool");
        let is_others =
            kind == Kind::HostAllocation && entry.flags.driver || entry.cause() == Some(Cause::Compile);
        (entry.kind == kind && !is_pooled() && !is_others).then_some(metrics.count)
    });
    let is_timed = space != Space::Host && trusts_idle_time;
    let sampled = scene.sampled(|entry| is_timed && is_managing(entry));
    let sampled_ns = total(sampled.iter().map(|function| function.value));
    let is_seen_to_cost = scene.matters(sampled_ns, 5);
    let many = match space {
        Space::Host => MANY_ON_HOST,
        _ if is_seen_to_cost => LOOP_COUNT,
        _ => MANY_BY_DRIVER,
    };
    let churns =
        |line: &&Line| line.value >= scene.times_processes(many) && is_turned_over(scene, memory, line);
    let line = lines.iter().find(churns)?;
    let mut evidence = format!(
        "{} allocated {} memory {} times, {} each, and it was freed again.",
        line.lead.label(scene.catalog),
        space.name(),
        count(line.value),
        bytes(line.metrics.bytes / line.value)
    );
    let calls_ns = total(lines.iter().filter(churns).map(|line| line.metrics.host_ns));
    let waiting_ns = waiting_in_frees_ns(scene);
    // Gaps that are too short to sample are the allocator's only up to the time that its calls took.
    let unsampled_ns = calls_ns.max(waiting_ns).min(scene.idle_but(|_| true));
    let stake_ns = if is_timed { sampled_ns.max(unsampled_ns) } else { 0 };
    let stake_ns = if scene.matters(stake_ns, 1) { stake_ns } else { 0 };
    if is_timed && stake_ns == 0 && calls_ns > 0 && !may_cost_later(scene.catalog.name(line.top.name)) {
        return None;
    }
    if stake_ns > sampled_ns && waiting_ns > calls_ns {
        evidence += &format!(" Frees waited for the GPU for {}.", duration(waiting_ns));
    } else if stake_ns > sampled_ns {
        evidence += &format!(" The driver's calls to allocate and free took {}.", duration(calls_ns));
    } else if stake_ns > 0 {
        evidence +=
            &format!(" The GPU sat idle for {} while the driver allocated and freed.", duration(stake_ns));
    }
    let path = sampled.first().filter(|_| is_seen_to_cost).map_or(line.top.path, |it| it.heaviest.top.path);
    let advice = if line.top.flags.pool && line.top.flags.framework.is_some_and(|it| it.shows_tensors) {
        KEEP_POOL
    } else {
        REUSE
    };
    let words = Words { title: "Allocation inside a hot loop".into(), evidence, advice };
    Some(scene.finding(FindingKind::AllocationInLoop, stake_ns, path, words))
}

/// Whether the host is inside a driver to allocate or free, for some other reason than a compiler's.
fn is_managing(entry: &Entry) -> bool {
    entry.flags.doing.manages_memory && entry.cause() != Some(Cause::Compile)
}

fn is_turned_over(scene: &Scene, memory: &MemoryUse, line: &Line) -> bool {
    let blocks = |holdings: &[Holding]| {
        total(
            holdings.iter().filter(|held| scene.catalog.lead(held.path) == line.lead).map(|held| held.count),
        )
    };
    let at_peak = blocks(&memory.at_peak).saturating_mul(scene.times_processes(1));
    let at_end = total([&memory.leaks, &memory.cached, &memory.live].map(|holdings| blocks(holdings)));
    at_peak.max(at_end) <= line.value / TURNOVER
}

/// Whether a block from this call can cost more than the call itself: at its first use, or in the calls that map it.
fn may_cost_later(call: &str) -> bool {
    call.starts_with("cl") || call.contains("Managed") || call.contains("MemCreate")
}

fn waiting_in_frees_ns(scene: &Scene) -> u64 {
    let frees = scene.analysis.entries.iter().filter(|entry| is_managing(entry));
    total(frees.map(|entry| entry.stages.steady.wait_ns))
}
