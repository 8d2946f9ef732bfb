//! A profile is untrusted: whatever it holds, reading it gives the valid part or a one-line error.

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use warpath_profile::analysis::{Analysis, Stage};
use warpath_profile::format::{
    Bin, Counter, CounterSum, Holder, Level, MAX_NAME_BYTES, MAX_PATH_DEPTH, Memory, Node, Recording, Row,
    Spans, Usage, encode_chunk, header,
};
use warpath_profile::testing::Recorder;
use warpath_profile::{Event, Filter, FrameKind, Kind, Metric, Missing, Profile};

use crate::{MS, seeded};

fn one_launch() -> Recorder {
    let mut run = Recorder::new(1);
    let cell = run.cell(&["a.py:1 f"], Kind::Kernel, "k");
    run.run(cell, 0, 10);
    run
}

fn another_launch() -> Recording {
    Recording { rows: vec![Row { count: 1, ..Row::default() }], ..Recording::default() }
}

fn read(dir: &Path, bytes: &[u8]) -> Result<Profile, String> {
    fs::write(dir.join("a.recording"), bytes).unwrap();
    Profile::open(dir).map_err(|error| error.to_string().replace(dir.to_str().unwrap(), "DIR"))
}

fn sentences(missing: &[Missing]) -> Vec<String> {
    missing.iter().map(Missing::sentence).collect()
}

fn launches(profile: &Profile) -> u64 {
    profile.operations(&Filter::default()).map(|operation| operation.metrics.count).sum()
}

#[test]
fn damage_at_any_offset_leaves_exactly_the_checkpoints_before_it() {
    let dir = tempfile::tempdir().unwrap();
    let mut bytes = one_launch().encode();
    let mut ends = vec![bytes.len()];
    for _ in 0..3 {
        encode_chunk(&another_launch(), &mut bytes);
        ends.push(bytes.len());
    }
    for offset in 0..bytes.len() {
        let intact = ends.iter().filter(|&&end| end <= offset).count() as u64;
        let flipped =
            (0..8).map(|bit| [&bytes[..offset], &[bytes[offset] ^ 1 << bit], &bytes[offset + 1..]].concat());
        let zeroed = [&bytes[..offset], &[0; 64]].concat();
        for damaged in flipped.chain([bytes[..offset].to_vec()]).chain((bytes[offset] != 0).then_some(zeroed))
        {
            match read(dir.path(), &damaged) {
                Ok(profile) => {
                    assert_eq!(launches(&profile), intact, "at {offset}");
                    assert_eq!(
                        profile.processes[0].complete,
                        ends.contains(&damaged.len()) && damaged.len() == offset
                    );
                }
                Err(message) => {
                    assert_eq!((intact, message.lines().count()), (0, 1), "at {offset}: {message}")
                }
            }
        }
    }
}

#[test]
fn a_cell_on_the_empty_path_needs_no_table_of_nodes() {
    let mut run = one_launch();
    (run.recording.cells[0].node, run.recording.nodes) = (0, Vec::new());
    assert_eq!(launches(&read(tempfile::tempdir().unwrap().path(), &run.encode()).unwrap()), 1);
}

#[test]
fn an_empty_recording_is_no_fault_while_its_process_runs() {
    let dir = tempfile::tempdir().unwrap();
    let file = |pid: u32| dir.path().join(format!("some-host-{pid}-1f.recording"));
    fs::write(file(std::process::id()), b"").unwrap();
    assert_eq!(
        sentences(&Profile::open(dir.path()).unwrap().missing),
        ["Nothing has been written yet by 1 process."]
    );
    fs::rename(file(std::process::id()), file(u32::MAX)).unwrap();
    assert!(Profile::open(dir.path()).unwrap_err().to_string().ends_with("it is cut short"));
}

#[test]
fn unreadable_files_are_named_with_their_cause() {
    let dir = tempfile::tempdir().unwrap();
    let cause =
        |bytes: &[u8]| read(dir.path(), bytes).unwrap_err().replace("cannot read DIR/a.recording: ", "");
    assert_eq!(cause(b""), "it is cut short");
    assert_eq!(cause(b"GIF89a and so on"), "it is not a warpath file");
    assert_eq!(
        cause(b"WARPATH\0\x03\0\0\0"),
        "it has format version 3, and this warpath reads up to 2; upgrade warpath"
    );
    assert_eq!(cause(&[header(), vec![0xff; 8]].concat()), "it is damaged");

    one_launch().write(dir.path()).unwrap();
    let profile = read(dir.path(), b"").unwrap();
    assert_eq!((launches(&profile), profile.missing.len()), (1, 1));
    assert!(profile.missing[0].sentence().starts_with("A process is left out: cannot read"));
}

#[test]
fn a_full_disk_is_reported_even_with_nothing_written() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("a.unwritten"), "").unwrap();
    for (bytes, complete) in [(Vec::new(), vec![]), (one_launch().encode(), vec![false])] {
        let profile = read(dir.path(), &bytes).unwrap();
        assert!(
            profile.missing[0]
                .sentence()
                .starts_with("The profile is incomplete: the disk was full or failing")
        );
        assert_eq!(profile.processes.iter().map(|process| process.complete).collect::<Vec<_>>(), complete);
    }
}

#[test]
fn a_checkpoint_with_anything_out_of_range_is_refused_whole() {
    fn frame(parent: u32) -> Node {
        Node { parent, kind: FrameKind::Python as i32, ..Node::default() }
    }
    fn cell() -> warpath_profile::format::Cell {
        Default::default()
    }
    use warpath_profile::format::Cell;
    let faults: &[fn(&mut Recording)] = &[
        |later| later.bucket_shift = 63,
        |later| later.names.push(vec![b'a'; 2 * MAX_NAME_BYTES]),
        |later| later.nodes.push(frame(2)),
        |later| later.nodes.push(Node::default()),
        |later| later.nodes.push(Node { kind: 99, ..frame(0) }),
        |later| later.nodes.push(Node { name: 99, ..frame(0) }),
        |later| later.nodes.push(Node { file: 99, ..frame(0) }),
        |later| later.nodes.push(Node { kind: FrameKind::Native as i32, ..frame(0) }),
        |later| later.nodes.extend((1..=MAX_PATH_DEPTH as u32).map(frame)),
        |later| later.threads.push(warpath_profile::format::Thread { tid: 1, name: 99 }),
        |later| later.cells.push(Cell { node: 2, ..cell() }),
        |later| later.cells.push(Cell { thread: 1, ..cell() }),
        |later| later.cells.push(Cell { name: 99, ..cell() }),
        |later| later.cells.push(Cell { kind: 99, ..cell() }),
        |later| later.cells.push(Cell { device: Some(1), ..cell() }),
        |later| later.rows.push(Row { cell: 1, ..Row::default() }),
        |later| later.rows.push(Row { bucket: u64::MAX, ..Row::default() }),
        |later| later.bins.push(Bin { cell: 0, bin: 9999, count: 1 }),
        |later| later.counters.push(Counter { unit: 99, ..Counter::default() }),
        |later| later.counters.push(Counter { meaning: 99, ..Counter::default() }),
        |later| later.counter_sums.push(CounterSum::default()),
        |later| {
            later.counters.push(Counter::default());
            later.counter_sums.push(CounterSum { amount: f64::NAN, ..CounterSum::default() });
        },
        |later| later.usage.push(Usage { device: 1, ..Usage::default() }),
        |later| later.levels.push(Level { space: 99, ..Level::default() }),
        |later| {
            later
                .memory
                .push(Memory { live: vec![Holder { cell: 1, bytes: 1, count: 1 }], ..Memory::default() })
        },
    ];
    let dir = tempfile::tempdir().unwrap();
    for (number, fault) in faults.iter().enumerate() {
        let (mut bytes, mut later) = (one_launch().encode(), another_launch());
        fault(&mut later);
        encode_chunk(&later, &mut bytes);
        let profile = read(dir.path(), &bytes).unwrap();
        assert_eq!(launches(&profile), 1, "fault {number}");
        assert_eq!(
            sentences(&profile.processes[0].missing)[1..],
            ["Only the start of a.recording could be read: it is damaged."]
        );
    }
}

#[test]
fn the_deepest_path_is_read_without_recursion() {
    let mut run = Recorder::new(1);
    let cell = run.cell(&vec!["a.py:1 f"; MAX_PATH_DEPTH], Kind::Kernel, "k");
    run.run(cell, 0, 10);
    let profile = crate::open([run]);
    assert_eq!(
        Analysis::of(&profile, &Filter::default()).top_down(&profile.catalog, 1).len(),
        MAX_PATH_DEPTH + 1
    );
}

#[test]
fn a_timeline_gives_what_its_recording_can_explain() {
    let dir = tempfile::tempdir().unwrap();
    let mut run = one_launch();
    run.timeline = Some(Spans::default());
    run.run(0, MS, 7);
    run.timeline.as_mut().unwrap().push(warpath_profile::format::Span { cell: 5, ..Default::default() });
    run.write(dir.path()).unwrap();
    let profile = Profile::open(dir.path()).unwrap();
    let mut timeline = profile.processes[0].timeline().unwrap().unwrap();
    let Some(Event::Span(span, cell)) = timeline.next() else { panic!("no span") };
    assert_eq!((span.start_ns, span.duration_ns, profile.catalog.name(cell.name)), (MS, 7, "k"));
    assert!(timeline.next().is_none());
    assert_eq!(
        timeline.warning().unwrap(),
        "The timeline of pid 1 has 1 entry from after its last checkpoint, left out."
    );
}

fn extreme() -> impl Strategy<Value = u64> {
    prop_oneof![Just(0), 1..2000u64, Just(50 * MS), Just(u64::MAX / 2), Just(u64::MAX)]
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_figures_are_analysed_without_overflow(
        shift in prop_oneof![Just(0u32), Just(26), Just(55)],
        rows in prop::collection::vec((0..2usize, 0..15i32, 0..40u64, [extreme(), extreme(), extreme(), extreme()]), 0..150),
    ) {
        let mut runs = [0, 1].map(|rank| {
            let mut run = Recorder::new(rank);
            (run.process().rank, run.recording.bucket_shift, run.status().sampled) = (Some(rank), shift, rank == 0);
            run.recording.counters.push(Counter::default());
            for kind in 0..15 {
                run.cell(&["[step]", &format!("a.py:{kind} f")], Kind::try_from(kind).unwrap(), "nccl");
            }
            run
        });
        let mut expected = 0u64;
        for &(rank, kind, bucket, [count, ns, other_ns, bytes]) in &rows {
            let (cell, run) = (kind as u32, &mut runs[rank]);
            let times = Row { gpu_ns: ns, host_ns: ns, wait_ns: other_ns, idle_before_ns: other_ns, idle_after_ns: ns, ..Row::default() };
            run.recording.rows.push(Row { cell, bucket, count, bytes, min_ns: ns, max_ns: other_ns, ..times });
            run.recording.bins.push(Bin { cell, bin: bucket as u32, count });
            run.recording.counter_sums.push(CounterSum { cell, counter: 0, amount: f64::MAX, covered_ns: ns, estimated_ns: other_ns });
            run.recording.usage.push(Usage { device: 0, bucket, busy_ns: ns, idle_ns: other_ns, exposed_ns: ns as i64 });
            let live = vec![Holder { cell, bytes, count }];
            run.recording.memory = vec![Memory { peak_bytes: bytes, peak_ns: ns, at_peak: live.clone(), live, ..Memory::default() }];
            (run.process().start_unix_ns, run.process().start_monotonic_ns) = (ns, other_ns);
            expected = expected.saturating_add(if Kind::try_from(kind).unwrap().is_device_work() { count } else { 0 });
        }
        let profile = crate::open(runs);
        let analysis = Analysis::of(&profile, &Filter::default());
        prop_assert_eq!(analysis.total(Metric::Count, Stage::Whole), expected);
        prop_assert!(analysis.kernels(true).iter().all(|total| total.percentile(99).unwrap_or(0) <= total.metrics.max_ns));
        prop_assert!(analysis.kernels(false).iter().flat_map(|total| total.counters.all()).all(|found| found.value().is_finite()));
        prop_assert!(analysis.ranges(&profile.catalog, Stage::Whole).len() <= 2);
        prop_assert!(analysis.bottom_up(&profile.catalog, 2, 2).iter().all(|row| row.value > 0));
    }
}
