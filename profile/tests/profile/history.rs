//! Reading stretches of a history.

use std::fs;
use std::path::{Path, PathBuf};

use warpath_format::{LongStretch, Omission, OmissionKind, Row, Usage};
use warpath_profile::analysis::{Analyser, Analysis, Query, Stage};
use warpath_profile::testing::Recorder;
use warpath_profile::{Filter, Kind, Metric, MissingKind, Options, Reader};

const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const PERIOD_MS: u64 = 60_000;

/// A process whose zero is the start of a period.
fn server() -> (Recorder, u32) {
    let mut recorder = Recorder::new(7);
    recorder.process().start_unix_ns = 1000 * MINUTE;
    recorder.recording.bucket_shift = 29;
    let cell = recorder.cell(&["app.py:1 serve"], Kind::Kernel, "answer");
    (recorder, cell)
}

/// Writes periods of a minute, each after `fill` has been told its number. Gives their files.
fn write(
    dir: &Path,
    recorder: &mut Recorder,
    periods: u64,
    mut fill: impl FnMut(&mut Recorder, u64),
) -> Vec<PathBuf> {
    let period = |number| {
        fill(recorder, number);
        recorder.write_period(dir, PERIOD_MS, number + 1 == periods).unwrap()
    };
    (0..periods).map(period).collect()
}

fn read(dir: &Path, from_ns: Option<u64>, to_ns: Option<u64>) -> Analysis {
    let mut filter = Filter::default();
    (filter.from_ns, filter.to_ns) = (from_ns, to_ns);
    let mut reader = Reader::open(dir, &Options::default()).unwrap();
    reader.retain(&filter);
    let mut analyser = Analyser::new(Query::of(&filter), reader.remaining());
    while let Some(process) = reader.next_process() {
        analyser.add(reader.catalog(), &process);
    }
    let (catalog, missing) = reader.finish().unwrap();
    analyser.finish(&catalog, missing)
}

fn minutes(dir: &Path, from: u64, to: u64) -> Analysis {
    read(dir, Some(from * MINUTE), Some(to * MINUTE))
}

fn figures(analysis: &Analysis) -> [u64; 5] {
    let [count, gpu, idle] =
        [Metric::Count, Metric::GpuTime, Metric::Idle].map(|it| analysis.total(it, Stage::Whole));
    let usage = analysis.usage(Stage::Whole);
    [count, gpu, idle, usage.busy_ns, usage.idle_ns]
}

#[test]
fn stretches_that_meet_add_up_to_an_unrotated_run_however_late_the_work_was_reported() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10 {
        let (history, plain) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let ((mut rotated, _), (mut unrotated, _)) = (server(), server());
        let mut now = 0;
        write(history.path(), &mut rotated, 12, |rotated, number| {
            let name = format!("kernel {number}");
            let cell = rotated.cell(&["app.py:2 serve"], Kind::Kernel, &name);
            unrotated.cell(&["app.py:2 serve"], Kind::Kernel, &name);
            // In some periods nothing is reported, and a later one has that work.
            while now < (number + 1) * MINUTE - 10 * SECOND && random.u32(..20) > 0 {
                let (cell, duration) = (random.u32(..=cell), random.u64(1..2 * SECOND));
                rotated.run(cell, now, duration);
                unrotated.run(cell, now, duration);
                now += duration + random.u64(..5 * SECOND);
            }
        });
        unrotated.write(plain.path()).unwrap();
        let (expected, whole) = (read(plain.path(), None, None), read(history.path(), None, None));
        assert_eq!((figures(&whole), whole.accounting), (figures(&expected), expected.accounting));
        assert_eq!((whole.processes.len(), whole.missing.warnings()), (1, vec![]));

        let mut edges = [0, 3 * MINUTE, 12 * MINUTE].to_vec();
        edges.extend((0..5).map(|_| random.u64(..12 * MINUTE)));
        edges.sort_unstable();
        let parts = edges.windows(2).map(|ends| figures(&read(history.path(), Some(ends[0]), Some(ends[1]))));
        let sum = parts.fold([0; 5], |sum, part| std::array::from_fn(|at| sum[at] + part[at]));
        assert_eq!(sum, figures(&expected));
    }
}

#[test]
fn a_gap_of_hours_lies_in_the_periods_that_it_lasted_for() {
    let (dir, (mut recorder, cell)) = (tempfile::tempdir().unwrap(), server());
    write(dir.path(), &mut recorder, 181, |recorder, number| {
        let gap = LongStretch { start_ns: 30 * SECOND, end_ns: 180 * MINUTE, row: None, usage: None };
        let row = Some(Row { cell, idle_before_ns: 1, ..Row::default() });
        let usage = Some(Usage { idle_ns: 1, ..Usage::default() });
        if number == 180 {
            recorder.recording.long_stretches =
                vec![LongStretch { row, ..gap }, LongStretch { usage, ..gap }];
        }
    });
    for (from, to, idle) in [(0, 1, 30 * SECOND), (92, 93, MINUTE), (0, 181, 180 * MINUTE - 30 * SECOND)] {
        assert_eq!(figures(&minutes(dir.path(), from, to)), [0, 0, idle, 0, idle]);
    }
}

#[test]
fn a_loss_spoils_only_the_stretches_that_it_lies_in() {
    let (dir, (mut recorder, cell)) = (tempfile::tempdir().unwrap(), server());
    let files = write(dir.path(), &mut recorder, 12, |recorder, number| {
        recorder.run(cell, number * MINUTE + SECOND, 1);
        let dropped = [(1, 5), (2, 8)].into_iter().find(|&(at, _)| at == number);
        if let Some((_, all)) = dropped {
            recorder.status().omissions =
                Vec::from_iter(Omission::counted(OmissionKind::Work, "Dropped", all));
        }
    });
    fs::remove_file(&files[5]).unwrap();
    let bytes = fs::read(&files[8]).unwrap();
    fs::write(&files[8], &bytes[..bytes.len() - 1]).unwrap();

    for (minute, count, warning) in [
        (0, 1, None),
        (2, 1, Some("Dropped: 3.")),
        (3, 1, None),
        (5, 0, Some("The history has lost 1 period of pid 7, from 1970-01-0")),
        (6, 1, None),
        (8, 0, Some("it is cut short")),
        (11, 1, None),
    ] {
        let analysis = minutes(dir.path(), minute, minute + 1);
        let warnings = analysis.missing.warnings();
        assert_eq!(figures(&analysis)[0], count, "minute {minute}");
        let is_said =
            warning.map_or(warnings.is_empty(), |words| warnings.iter().any(|it| it.contains(words)));
        assert!(is_said, "minute {minute}: {warnings:?}");
    }

    fs::remove_dir_all(files[0].parent().unwrap()).unwrap();
    assert!(read(dir.path(), None, Some(2 * MINUTE)).missing.has(MissingKind::File));
}

#[test]
fn a_period_that_was_written_twice_counts_once() {
    let (dir, (mut recorder, cell)) = (tempfile::tempdir().unwrap(), server());
    let files =
        write(dir.path(), &mut recorder, 3, |recorder, number| recorder.run(cell, number * MINUTE, 1));
    let later = warpath_format::period_folder(dir.path(), 1003 * PERIOD_MS);
    fs::create_dir(&later).unwrap();
    fs::copy(&files[2], later.join(files[2].file_name().unwrap())).unwrap();
    assert_eq!(figures(&read(dir.path(), None, None))[0], 3);
}

#[test]
fn periods_after_the_clock_was_set_lie_at_the_new_time() {
    let (dir, (mut recorder, cell)) = (tempfile::tempdir().unwrap(), server());
    write(dir.path(), &mut recorder, 4, |recorder, number| {
        recorder.process().start_unix_ns = if number < 2 { 1000 } else { 1060 } * MINUTE;
        (0..=number).for_each(|second| recorder.run(cell, number * MINUTE + (second + 5) * SECOND, 1));
    });
    assert_eq!(
        [(0, 2), (2, 62), (62, 64)].map(|(from, to)| figures(&minutes(dir.path(), from, to))[0]),
        [3, 0, 7]
    );
}
