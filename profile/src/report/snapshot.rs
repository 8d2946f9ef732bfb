//! The figures for the last seconds of a profile that is still growing.

use std::time::Duration;

use warpath_format::Space;

use crate::analysis::{Analysis, Line, Stage};
use crate::model::{Catalog, Filter, Metric, MissingKind, Process};
use crate::read::Profile;
use crate::text::{bytes, count, counted, duration, percent, shown};

/// A rate over less time than this would be noise.
const SHORTEST_NS: u64 = 500_000_000;
/// A driver reports short work within this time.
const USUAL_DELAY_NS: u64 = 750_000_000;
/// A live view is of a program that goes on, and that may have been quiet for the last seconds.
pub(super) const EVIDENT_WHILE_LIVE: [MissingKind; 4] =
    [MissingKind::Running, MissingKind::Nothing, MissingKind::NoWork, MissingKind::NoMatch];

/// The headings of [`Row::figures`], and of the rest of a row.
pub const HEADINGS: [&str; 3] = ["GPU time", "share", "count"];
pub const SUBJECT: &str = "launched from";

/// What `top` shows at one moment. All its text is safe to print.
#[derive(Debug, Default)]
pub struct Snapshot {
    span_ns: u64,
    processes: u64,
    /// The share of the time for which the mean device was busy, from 0 to 1.
    pub busy: f64,
    /// For most of the time, work may have been running that has not finished.
    is_busy_unknown: bool,
    /// Device operations a second.
    pub rate: f64,
    /// The bytes that are held now, if they are tracked.
    pub device_bytes: Option<u64>,
    pub tensor_bytes: Option<u64>,
    /// The most that any one process's tensors have taken.
    tensor_peak_bytes: u64,
    pub pinned_bytes: Option<u64>,
    pub host_bytes: Option<u64>,
    /// The heaviest first.
    pub rows: Vec<Row>,
    pub warnings: Vec<String>,
}

/// One line of the user's code.
#[derive(Debug)]
pub struct Row {
    pub figures: [String; 3],
    /// Empty, or the caller and a `>`.
    pub caller: String,
    pub line: String,
    /// Empty, or a `>` and what the line mostly launched.
    pub action: String,
}

impl Snapshot {
    /// `None` until enough has been written.
    pub fn of(profile: &Profile, last: Duration) -> Option<Snapshot> {
        let now = profile.processes.iter().map(Process::end_ns).max().filter(|&now| now >= SHORTEST_NS)?;
        let from = now.saturating_sub(last.as_nanos() as u64);
        let analysis = Analysis::of(profile, &Filter::default().since(from));

        let mut snapshot = Snapshot { span_ns: now - from, ..Snapshot::default() };
        let (mut busy_ns, mut device_ns) = (0.0, 0.0);
        for process in &profile.processes {
            let Some(recent) = Recent::of(process, from) else { continue };
            // Processes write at different moments, so each that goes on is measured against its own time.
            let over_ns = if process.complete { snapshot.span_ns } else { recent.since(recent.first) };
            snapshot.rate += recent.work().map(|row| row.count as f64).sum::<f64>() * 1e9 / over_ns as f64;
            let (period_ns, unreported_ns) = (recent.since(recent.first), recent.unreported_ns());
            let mut least_unknown_ns = unreported_ns;
            for device in 0..process.devices.len() as u32 {
                let busy = recent.busy_ns(device, period_ns);
                let unknown_ns = unreported_ns.saturating_sub(recent.busy_ns(device, unreported_ns));
                least_unknown_ns = least_unknown_ns.min(unknown_ns);
                if busy > 0 {
                    busy_ns += busy as f64;
                    device_ns += (period_ns - unknown_ns) as f64;
                }
            }
            snapshot.is_busy_unknown |= least_unknown_ns > USUAL_DELAY_NS.max(period_ns / 2);
            if !process.complete {
                snapshot.add_memory(process);
                snapshot.processes += 1;
            }
        }
        snapshot.busy = if device_ns > 0.0 { (busy_ns / device_ns).min(1.0) } else { 0.0 };

        let whole = analysis.total(Metric::GpuTime, Stage::Whole);
        let lines = analysis.lines(Metric::GpuTime, Stage::Whole);
        snapshot.rows = lines.iter().map(|line| Row::of(line, whole, &profile.catalog)).collect();
        snapshot.warnings =
            analysis.missing.warnings_but(&EVIDENT_WHILE_LIVE).iter().map(|warning| shown(warning)).collect();
        Some(snapshot)
    }

    fn add_memory(&mut self, process: &Process) {
        for memory in &process.memory {
            let sum = match memory.space() {
                Space::Device => &mut self.device_bytes,
                Space::Tensors => {
                    self.tensor_peak_bytes = self.tensor_peak_bytes.max(memory.peak_bytes);
                    &mut self.tensor_bytes
                }
                Space::Pinned => &mut self.pinned_bytes,
                _ => &mut self.host_bytes,
            };
            let held = memory.live.iter().map(|holder| holder.bytes);
            *sum = Some(held.fold(sum.unwrap_or(0), u64::saturating_add));
        }
    }

    pub fn period(&self) -> String {
        format!("last {:.1} s of {}", self.span_ns as f64 / 1e9, counted(self.processes, "process"))
    }

    pub fn busy_text(&self) -> String {
        if self.is_busy_unknown {
            "GPU busy unknown".to_owned()
        } else {
            format!("GPU busy {:.0}%", self.busy * 100.0)
        }
    }

    pub fn rate_text(&self) -> String {
        if self.rate > 0.0 && self.rate < 10.0 {
            format!("{:.1} operations/s", self.rate)
        } else {
            format!("{} operations/s", count(self.rate.round() as u64))
        }
    }

    pub fn memory_text(&self) -> String {
        let device = self.device_bytes.map_or_else(|| "not seen".to_owned(), bytes);
        let host = self.host_bytes.map(|held| format!(", host {}", bytes(held))).unwrap_or_default();
        let pinned =
            self.pinned_bytes.filter(|&held| held > 0).map(|held| format!(", pinned {}", bytes(held)));
        let tensors = self
            .tensor_bytes
            .map(|held| format!("tensors {} (peak {}), ", bytes(held), bytes(self.tensor_peak_bytes)));
        format!("{}device memory {device}{}{host}", tensors.unwrap_or_default(), pinned.unwrap_or_default())
    }
}

/// The time buckets of a process that the table covers too: those whose middle is in the period.
struct Recent<'a> {
    process: &'a Process,
    first: u64,
}

impl Recent<'_> {
    fn of(process: &Process, from_ns: u64) -> Option<Recent<'_>> {
        let width = 1 << process.bucket_shift;
        let first = from_ns.saturating_sub(process.start_ns).saturating_sub(width / 2).div_ceil(width);
        Some(Recent { process, first }).filter(|recent| recent.since(first) > 0)
    }

    /// The time from a bucket's start to the last checkpoint.
    fn since(&self, bucket: u64) -> u64 {
        self.process.elapsed_ns.saturating_sub(bucket << self.process.bucket_shift)
    }

    /// The rows of device work.
    fn work(&self) -> impl Iterator<Item = &warpath_format::Row> {
        let cells = self.process.cells.iter().filter(|cell| cell.kind.is_device_work());
        cells.flat_map(|cell| self.process.rows(cell)).filter(|row| row.bucket >= self.first)
    }

    /// The length of the period's last part, in which a device that seems idle may be running unfinished work.
    fn unreported_ns(&self) -> u64 {
        self.process.unreported_ns.min(self.since(self.first))
    }

    /// A device's busy time in the last `span_ns` before the checkpoint.
    fn busy_ns(&self, device: u32, span_ns: u64) -> u64 {
        let usage = self.process.usage.iter().filter(|usage| usage.device == device);
        let inside = |bucket: u64| self.since(bucket).min(span_ns) - self.since(bucket + 1).min(span_ns);
        usage.map(|usage| usage.busy_ns.min(inside(usage.bucket))).sum()
    }
}

impl Row {
    fn of(line: &Line, whole: u64, catalog: &Catalog) -> Row {
        let action = match (line.top.action(catalog), line.around_top()) {
            (action, _) if action.is_empty() => action,
            (action, [before, after]) => format!(" > {before}{action}{after}"),
        };
        let [caller, lead, action] =
            [line.lead.caller_prefix(catalog), line.lead.label(catalog), action].map(|text| shown(&text));
        let figures = [duration(line.value), percent(line.value, whole), count(line.metrics.count)];
        Row { figures, caller, line: lead, action }
    }
}

#[cfg(test)]
mod tests {
    use crate::Kind;
    use crate::testing::Recorder;

    use super::*;

    const SECOND: u64 = 1_000_000_000;

    #[test]
    fn only_the_last_seconds_count_and_a_quiet_end_is_idle() {
        let mut recorder = Recorder::new(7);
        let [early, late] =
            ["early", "late\x1b"].map(|name| recorder.cell(&["app.py:3 main"], Kind::Kernel, name));
        recorder.run(early, 0, SECOND);
        (0..20).for_each(|turn| recorder.run(late, 6 * SECOND + turn * SECOND / 10, SECOND / 20));
        recorder.status().complete = false;
        recorder.status().elapsed_ns = 10 * SECOND;
        let folder = tempfile::tempdir().unwrap();
        recorder.write(folder.path()).unwrap();

        let snapshot = Snapshot::of(&Profile::open(folder.path()).unwrap(), Duration::from_secs(5)).unwrap();
        assert_eq!(
            [snapshot.period(), snapshot.busy_text(), snapshot.rate_text()],
            ["last 5.0 s of 1 process", "GPU busy 20%", "4.0 operations/s"]
        );
        let [row] = &snapshot.rows[..] else { panic!("{snapshot:#?}") };
        assert_eq!(row.figures[1..], ["100%", "20"]);
        assert!(row.action.starts_with(" > late") && !row.action.contains('\x1b'), "{row:?}");
    }

    #[test]
    fn time_in_which_unfinished_work_may_be_running_is_not_idle() {
        // The device was busy for the first two seconds of five.
        for (unreported, expected) in [(0, "40%"), (1, "50%"), (2, "67%"), (3, "unknown"), (9, "unknown")] {
            let mut recorder = Recorder::new(7);
            let cell = recorder.cell(&["app.py:3 main"], Kind::Kernel, "step");
            recorder.run(cell, 0, 2 * SECOND);
            let status = recorder.status();
            (status.complete, status.elapsed_ns, status.unreported_ns) =
                (false, 5 * SECOND, unreported * SECOND);
            let folder = tempfile::tempdir().unwrap();
            recorder.write(folder.path()).unwrap();

            let snapshot =
                Snapshot::of(&Profile::open(folder.path()).unwrap(), Duration::from_secs(5)).unwrap();
            assert_eq!(snapshot.busy_text(), format!("GPU busy {expected}"));
        }
    }
}
