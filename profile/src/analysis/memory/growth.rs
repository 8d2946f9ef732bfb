//! Which memory piles up as the program works.

use std::collections::BTreeMap;

use warpath_format::{Climb, Holder, Kind, Memory, found_steps};

use super::uses::{Gain, Growth, Holding};
use crate::known::Category;
use crate::model::{Catalog, Grow, Process, total};

/// Fewer blocks than this show no trend.
const MIN_GROWING_BLOCKS: u64 = 10;
/// A line's tensors count as a leak from a hundredth of the peak, but never below the first size and always from the second.
const LEAK_BYTES: [u64; 2] = [8 << 20, 64 << 20];

/// The lines whose tensors pile up, each with the holdings that it is made of.
pub(super) fn of_tensors(
    catalog: &Catalog,
    process: &Process,
    memory: &Memory,
    mut holding: impl FnMut(&Holder) -> Option<Holding>,
) -> Vec<(Growth, Vec<Holding>)> {
    let steps = Steps::of(catalog, process);
    // PyTorch reaches its allocator by several native routes, so the climbs of one line, layer and operator are judged as one.
    let mut groups = BTreeMap::<_, (Climb, Vec<Holding>)>::new();
    // A path that has filled and emptied before holds the state of one request or epoch.
    for climb in memory.climbs.iter().filter(|climb| climb.earlier_bytes < climb.bytes / 4).map(settled) {
        let Some(held) = holding(&Holder { cell: climb.cell, bytes: climb.bytes, count: climb.count }) else {
            continue;
        };
        let group = groups.entry((catalog.lead(held.path), held.attributes, held.category));
        let (_, holdings) = group.and_modify(|(sum, _)| join(sum, &climb)).or_insert((climb, Vec::new()));
        holdings.push(Holding { growing: true, ..held });
    }
    let mut lines = BTreeMap::<_, Vec<_>>::new();
    for ((lead, _, category), group) in groups {
        if is_leak(&group.0, category, memory.allocations, &steps) {
            lines.entry(lead).or_default().push(group);
        }
    }
    let least_bytes = (memory.peak_bytes / 100).clamp(LEAK_BYTES[0], LEAK_BYTES[1]);
    let growth = |groups: Vec<(Climb, Vec<Holding>)>| {
        let (largest, holdings) = groups.iter().max_by_key(|(climb, _)| climb.bytes)?;
        let path = holdings.iter().max_by_key(|held| held.bytes)?.path;
        let bytes = total(groups.iter().map(|(climb, _)| climb.bytes));
        let gained = total(groups.iter().map(|(climb, _)| climb.bytes.saturating_sub(climb.first_bytes)));
        let seconds = largest.last_ns.saturating_sub(largest.first_ns).max(1) as f64 / 1e9;
        let gain = gained
            .checked_div(steps.during(largest))
            .map_or(Gain::PerSecond((gained as f64 / seconds) as u64), Gain::PerStep);
        let holdings = groups.into_iter().flat_map(|(_, holdings)| holdings);
        (bytes >= least_bytes).then(|| (Growth { path, bytes, gain }, holdings.collect()))
    };
    lines.into_values().filter_map(growth).collect()
}

/// A tensor that is replaced by ever larger ones is highest while the old one lives beside the new. This counts only the new.
fn settled(climb: &Climb) -> Climb {
    if climb.count == 2 { Climb { bytes: climb.bytes / 2, count: 1, ..*climb } } else { *climb }
}

fn join(sum: &mut Climb, more: &Climb) {
    sum.middle += (more.middle - sum.middle) * more.bytes as f64 / (sum.bytes as f64 + more.bytes as f64);
    if more.first < sum.first {
        (sum.first, sum.first_ns, sum.first_bytes) = (more.first, more.first_ns, more.first_bytes);
    }
    (sum.last, sum.last_ns) = (sum.last.max(more.last), sum.last_ns.max(more.last_ns));
    sum.rises.grow(more.rises);
    sum.longest_pause = sum.longest_pause.max(more.longest_pause);
    if (sum.count, more.count) == (1, 1) {
        sum.bytes = sum.bytes.max(more.bytes);
    } else {
        sum.bytes.grow(more.bytes);
        sum.count.grow(more.count);
    }
}

/// Whether a climb went on through most of the work, at an even rate, until that ended.
fn is_leak(climb: &Climb, category: Option<Category>, allocations: u64, steps: &Steps) -> bool {
    let span = climb.last.saturating_sub(climb.first);
    let (during, after) = (steps.during(climb), steps.after(climb));
    // A leak in something that is done now and then, such as an evaluation, has pauses. The run may end in one.
    let pause = if climb.longest_pause <= span / 3 { climb.longest_pause } else { 0 };
    // Loading one model takes a few allocations for each weight, and may be most of what a short program does.
    let is_loading = category == Some(Category::Parameters) && span / 50 < climb.count;
    let fills_allocations = span >= allocations / 2
        && allocations.saturating_sub(climb.last) <= pause.max(span / 10)
        && !is_loading;
    // A training loop may be followed by much other work, such as an evaluation.
    let fills_training = steps.are_training
        && during >= MIN_GROWING_BLOCKS.max(steps.count / 2)
        && after <= during / 10
        && steps.lie_in_several_buckets;
    // A cache that fills ever more slowly gains most of its bytes early.
    let is_even = climb.middle - climb.first as f64 >= span as f64 * 0.35;
    // A few blocks that are replaced by ever larger ones are a sequence's state, unless they span the steps of training.
    let piles_up = climb.count >= MIN_GROWING_BLOCKS || fills_training;
    (fills_allocations || fills_training) && is_even && piles_up && climb.rises >= MIN_GROWING_BLOCKS
}

/// The frame marks that stand for a process's steps.
struct Steps {
    /// Each time bucket that has steps, with the number of steps up to its end.
    sums: Vec<(u64, u64)>,
    count: u64,
    bucket_shift: u32,
    are_training: bool,
    /// Otherwise a climb that took a moment would seem to have lasted for many of the steps.
    lie_in_several_buckets: bool,
}

impl Steps {
    fn of(catalog: &Catalog, process: &Process) -> Steps {
        let mut marks = BTreeMap::<_, BTreeMap<u64, u64>>::new();
        for cell in process.cells.iter().filter(|cell| cell.kind == Kind::FrameMark) {
            let buckets = marks.entry(catalog.name(cell.name)).or_default();
            process.rows(cell).iter().for_each(|row| buckets.entry(row.bucket).or_default().grow(row.count));
        }
        let rank = |(name, buckets): &(&str, BTreeMap<u64, u64>)| {
            (*name == found_steps::TRAINING, total(buckets.values().copied()))
        };
        let (name, buckets) = marks.into_iter().max_by_key(rank).unwrap_or_default();
        let mut count = 0u64;
        let sums = Vec::from_iter(buckets.iter().map(|(&bucket, &steps)| {
            count.grow(steps);
            (bucket, count)
        }));
        let lie_in_several_buckets = buckets.values().all(|&steps| steps <= count / 4);
        Steps {
            sums,
            count,
            bucket_shift: process.bucket_shift,
            are_training: name == found_steps::TRAINING,
            lie_in_several_buckets,
        }
    }

    fn during(&self, climb: &Climb) -> u64 {
        (self.count - self.after(climb)).saturating_sub(self.before(climb.first_ns >> self.bucket_shift))
    }

    fn after(&self, climb: &Climb) -> u64 {
        self.count - self.before((climb.last_ns >> self.bucket_shift).saturating_add(1))
    }

    fn before(&self, bucket: u64) -> u64 {
        self.sums[..self.sums.partition_point(|&(known, _)| known < bucket)].last().map_or(0, |&(_, sum)| sum)
    }
}

/// The number of device operations that were launched in each time bucket, however long they then queued.
pub(super) struct Work(BTreeMap<u64, u64>);

impl Work {
    pub(super) fn of(process: &Process) -> Work {
        let mut work = BTreeMap::<u64, u64>::new();
        let rows = process
            .cells
            .iter()
            .filter(|cell| cell.kind.is_device_work())
            .flat_map(|cell| process.rows(cell));
        for row in rows.filter(|row| row.count > 0) {
            let launched = row.bucket.saturating_sub((row.queued_ns / row.count) >> process.bucket_shift);
            work.entry(launched).or_default().grow(row.count);
        }
        Work(work)
    }

    /// Whether a holder of a driver's or the host's memory went on allocating during half of the process's work, or, with no
    /// work, half of its life.
    pub(super) fn grew(&self, process: &Process, holder: &Holder) -> bool {
        // A row with no count holds only the time of frees.
        let rows = process.rows(&process.cells[holder.cell as usize]);
        let rows = Vec::from_iter(rows.iter().filter(|row| row.count > 0));
        let (Some(first), Some(last), MIN_GROWING_BLOCKS..) = (rows.first(), rows.last(), holder.count)
        else {
            return false;
        };
        if self.0.is_empty() {
            return rows.len() > 2
                && (last.bucket - first.bucket) << process.bucket_shift >= process.elapsed_ns / 2;
        }
        let during = total(self.0.range(first.bucket..=last.bucket + 1).map(|(_, &count)| count));
        during >= MIN_GROWING_BLOCKS && during >= total(self.0.values().copied()) / 2
    }
}
