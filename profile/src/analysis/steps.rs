//! Which frame mark or range marks a program's steps, and how long a step takes.

use std::collections::BTreeMap;

use warpath_format::{Kind, Row, found_steps};

use super::{Analysis, Stage, Steps};
use crate::model::{Catalog, Cell, Grow, Metric, Metrics, NameId, total};

/// A range or mark that recurs fewer times than this in a process marks no steps.
const MIN_STEPS: u64 = 3;
/// Of nested ranges that all fill the run, one with such a word in its name is the step.
const STEP_WORDS: &[&str] = &["step", "iter", "batch", "frame"];

/// The frames or ranges of one kind and name, in one stage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Repeated<'a> {
    pub kind: Kind,
    pub name: &'a str,
    /// How many of them began in the stage, going by when the device reached their work. Never 0.
    pub count: u64,
    /// Their summed wall-clock time.
    pub wall_ns: u64,
    mean_host_ns: u64,
}

impl Analysis {
    /// The ranges and frame marks that occur in a stage.
    pub(crate) fn repeated<'a>(&self, catalog: &'a Catalog, stage: Stage) -> Vec<Repeated<'a>> {
        let mut sums = BTreeMap::<_, [Metrics; 2]>::new();
        for entry in self.entries.iter().filter(|entry| matches!(entry.kind, Kind::FrameMark | Kind::Range)) {
            let [chosen, whole] = sums.entry((entry.kind, catalog.name(entry.name))).or_default();
            chosen.add(&entry.metrics(stage));
            whole.add(&entry.metrics(Stage::Whole));
        }
        let has_wall_time = sums.values().any(|[_, whole]| whole.wall_count > 0);
        let backlog = (!has_wall_time && !sums.is_empty()).then(|| Backlog::of(self, catalog));
        let repeated = sums.into_iter().map(|((kind, name), [chosen, whole])| {
            let on_host = if chosen.count > 0 { chosen } else { whole };
            let mean_host_ns = on_host.host_ns / on_host.count.max(1);
            let (count, wall_ns) = match &backlog {
                None => (chosen.wall_count, chosen.wall_ns),
                Some(backlog) => {
                    let each_ns = backlog.busy_ns(kind, name, mean_host_ns) / whole.count.max(1);
                    (chosen.count, chosen.host_ns.max(each_ns.saturating_mul(chosen.count)))
                }
            };
            Repeated { kind, name, count, wall_ns, mean_host_ns }
        });
        repeated.filter(|repeated| repeated.count > 0).collect()
    }
}

/// When each range and frame mark of one process occurs, so that steps are not charged for the work of another loop.
#[derive(Default)]
pub(super) struct Extents {
    /// The steady state's GPU time, by time bucket.
    gpu_ns: BTreeMap<u64, u64>,
    /// The first and the last time bucket that each one's work can lie in.
    marked: BTreeMap<(Kind, NameId), (u64, u64)>,
}

impl Extents {
    /// Adds a cell's rows of the steady state.
    pub(super) fn add<'a>(&mut self, cell: &Cell, rows: impl Iterator<Item = &'a Row>, bucket_shift: u32) {
        for row in rows {
            if row.gpu_ns > 0 {
                self.gpu_ns.entry(row.bucket).or_default().grow(row.gpu_ns);
            } else if let Some(mean_ns) = row.wall_ns.checked_div(row.wall_count) {
                // Steps count in the bucket in which they begin, and the first begins up to one step into it.
                let lead_in_ns = mean_ns.min(1 << bucket_shift);
                let last = row.bucket.saturating_add(row.wall_ns.saturating_add(lead_in_ns) >> bucket_shift);
                let extent = self.marked.entry((cell.kind, cell.name)).or_insert((row.bucket, last));
                *extent = (extent.0.min(row.bucket), extent.1.max(last));
            }
        }
    }

    pub(super) fn finish(self, analysis: &mut Analysis) {
        for (key, (first, last)) in self.marked {
            let beside = self.gpu_ns.iter().filter(|&(bucket, _)| !(first..=last).contains(bucket));
            analysis.gpu_ns_beside_steps.entry(key).or_default().grow(total(beside.map(|(_, &ns)| ns)));
        }
    }
}

/// An estimate of how long steps lasted on the device, for old profiles that store only their time on the host.
struct Backlog {
    mean_queued_ns: u64,
    /// The busy time of each process's mean device, summed over the processes.
    busy_ns: u64,
    gpu_ns_in_ranges: BTreeMap<String, u64>,
}

impl Backlog {
    fn of(analysis: &Analysis, catalog: &Catalog) -> Backlog {
        let [queued_ns, count] =
            [Metric::Queued, Metric::Count].map(|metric| analysis.total(metric, Stage::Steady));
        let ranges = analysis.ranges(catalog, Stage::Steady).into_iter();
        Backlog {
            mean_queued_ns: queued_ns / count.max(1),
            busy_ns: total(
                analysis.processes.iter().map(|process| process.steady.busy_ns / process.devices.max(1)),
            ),
            gpu_ns_in_ranges: ranges.map(|range| (range.name, range.gpu_ns)).collect(),
        }
    }

    /// For how long these steps kept a device busy, if work was queued for longer than the host spends in a step.
    fn busy_ns(&self, kind: Kind, name: &str, mean_host_ns: u64) -> u64 {
        match kind {
            _ if self.mean_queued_ns <= mean_host_ns => 0,
            Kind::Range => self.gpu_ns_in_ranges.get(name).map_or(0, |&gpu_ns| gpu_ns.min(self.busy_ns)),
            _ => self.busy_ns,
        }
    }
}

pub(super) fn find(analysis: &Analysis, catalog: &Catalog) -> Option<Steps> {
    let repeated = analysis.repeated(catalog, Stage::Steady);
    let enough = MIN_STEPS * analysis.device_users().count().max(1) as u64;
    let recurring = |kind| repeated.iter().filter(move |steps| steps.kind == kind && steps.count >= enough);
    let span_ns =
        total(analysis.processes.iter().map(|process| process.steady.span_ns() / process.devices.max(1)));
    // PyTorch's own labels, such as `Optimizer.step#SGD.step`, cover only a part of a step.
    let is_step =
        |name: &str| !name.contains('#') && STEP_WORDS.iter().any(|word| name.to_lowercase().contains(word));
    let is_jitted = |steps: &Repeated| steps.name.starts_with(found_steps::JITTED);
    let filling = recurring(Kind::Range).filter(|steps| steps.wall_ns >= span_ns / 2 && !is_jitted(steps));
    let range = filling.max_by_key(|steps| (is_step(steps.name), steps.wall_ns));
    let found = [found_steps::TRAINING, found_steps::GENERATION];
    let own_marks =
        recurring(Kind::FrameMark).filter(|steps| !found.contains(&steps.name) && !is_jitted(steps));
    // Of the functions that XLA compiled, the one with the most work is the step.
    let jitted = || {
        let mut jitted = recurring(Kind::FrameMark).filter(|steps| is_jitted(steps)).peekable();
        let ranges = jitted.peek().map(|_| analysis.ranges(catalog, Stage::Steady))?;
        jitted.max_by_key(|steps| {
            ranges.iter().find(|range| range.name == steps.name).map(|range| range.gpu_ns)
        })
    };
    // What the program says of its steps comes before what warpath found.
    let steps = (own_marks.max_by_key(|steps| steps.count))
        .or(range.filter(|range| is_step(range.name)))
        .or_else(|| {
            found.iter().find_map(|&name| recurring(Kind::FrameMark).find(|steps| steps.name == name))
        })
        .or_else(jitted)
        .or(range)?;
    let beside = analysis.gpu_ns_beside_steps.iter();
    let beside = beside.filter(|&(&(kind, name), _)| (kind, catalog.name(name)) == (steps.kind, steps.name));
    let gpu_ns =
        analysis.total(Metric::GpuTime, Stage::Steady).saturating_sub(total(beside.map(|(_, &ns)| ns)));
    Some(Steps {
        name: steps.name.into(),
        count: steps.count,
        wall_ns: steps.wall_ns / steps.count,
        host_ns: steps.mean_host_ns,
        gpu_ns: gpu_ns / steps.count,
    })
}
