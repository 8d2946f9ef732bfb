//! Start-up and teardown apart from the loops, and the time per step.

use warpath_profile::Kind;
use warpath_profile::analysis::{Analysis, Stage, Steps};
use warpath_profile::format::Row;
use warpath_profile::testing::Recorder;

use crate::{MS, analyse};

/// Work from this line moves a model's weights.
const MOVING: u32 = 100;
/// Work from this line copies large blocks.
const COPYING: u32 = 101;
/// Work from this line tries other kernels for the call on line 2.
const TUNING: u32 = 102;

/// Runs stretches of (line, launches, period in ms) one after the other. Each launch is two operations of 1 ms.
fn run_of(stretches: &[(u32, u64, u64)]) -> Recorder {
    let mut run = Recorder::new(1);
    let mut cells = std::collections::BTreeMap::new();
    let mut now = 0;
    for &(line, launches, period_ms) in stretches {
        let (path, kind, names) = match line {
            MOVING => (
                "/v/site-packages/torch/nn/modules/module.py:9 Module._apply".into(),
                Kind::Kernel,
                ["a", "b"],
            ),
            COPYING => ("a.py:9 f".into(), Kind::CopyToDevice, ["a", "b"]),
            TUNING => ("a.py:2 f".into(), Kind::Kernel, ["c", "d"]),
            _ => (format!("a.py:{line} f"), Kind::Kernel, ["a", "b"]),
        };
        let [first, second] =
            *cells.entry(line).or_insert_with(|| names.map(|name| run.cell(&[&path], kind, name)));
        for _ in 0..launches {
            run.run(first, now, MS);
            run.run(second, now + MS, MS);
            for (cell, at) in [(first, now), (second, now + MS)] {
                run.add(cell, at, Row { bytes: if line == COPYING { 1 << 20 } else { 0 }, ..Row::default() });
            }
            now += period_ms * MS;
        }
    }
    run
}

fn steady_from_ms(stretches: &[(u32, u64, u64)]) -> Option<u64> {
    analyse([run_of(stretches)]).steady_from_ns().map(|ns| ns / MS)
}

/// The start and end of each loop, to the nearest 500 ms.
fn loops_of(analysis: &Analysis) -> Vec<[u64; 2]> {
    let rounded = |ns| (ns / MS + 250) / 500 * 500;
    analysis.loops().iter().map(|it| [it.period_ns.start, it.period_ns.end].map(rounded)).collect()
}

#[test]
fn the_steady_state_is_the_loops_that_hold_the_time() {
    let cases: [(&str, &[_], &[_]); 9] = [
        ("a slow loop, then a quick one", &[(1, 40, 50), (2, 250, 2)], &[[0, 2000], [2000, 2500]]),
        ("few long steps first", &[(1, 6, 500), (2, 250, 2)], &[[0, 2500], [3000, 3500]]),
        ("a pause between loops", &[(1, 500, 2), (3, 1, 1000), (2, 500, 2)], &[[0, 1000], [2000, 3000]]),
        (
            "a trial of the second loop",
            &[(2, 2, 250), (1, 40, 50), (2, 250, 2)],
            &[[500, 2500], [2500, 3000]],
        ),
        ("a short warm-up", &[(1, 75, 2), (3, 1, 350), (2, 1000, 2)], &[[500, 2500]]),
        ("weights that are moved", &[(MOVING, 100, 10), (2, 500, 2), (MOVING, 100, 10)], &[[1000, 2000]]),
        ("bulk that is copied", &[(COPYING, 100, 20), (2, 500, 2)], &[[2000, 3000]]),
        ("only copies", &[(1, 1, 1000), (COPYING, 100, 20)], &[[1000, 3000]]),
        ("a library that tunes itself", &[(TUNING, 250, 2), (2, 500, 2)], &[[500, 1500]]),
    ];
    for (case, stretches, loops) in cases {
        let analysis = analyse([run_of(stretches)]);
        assert_eq!(loops_of(&analysis), loops, "{case}");
        let stages =
            [Stage::Startup, Stage::Steady, Stage::Teardown].map(|stage| analysis.usage(stage).span_ns());
        assert_eq!(stages.iter().sum::<u64>(), analysis.usage(Stage::Whole).span_ns(), "{case}");
    }
}

#[test]
fn a_pause_is_a_finding_in_a_loop_but_not_before_between_or_after_loops() {
    let found = |stretches: &[_]| {
        let mut run = run_of(stretches);
        let sample = run.cell(&["a.py:20 pause"], Kind::HostSample, "");
        let before = stretches.iter().take_while(|stretch| stretch.0 != 3);
        run.run(sample, (before.map(|(_, launches, ms)| launches * ms).sum::<u64>() + 2) * MS, 148 * MS);
        Vec::from_iter(analyse([run]).findings.into_iter().map(|finding| finding.line))
    };
    let (pause, first, second) = ((3, 1, 150), (1, 500, 2), (2, 500, 2));
    assert_eq!(found(&[first, pause, first]), ["a.py:20 pause"]);
    for stretches in [[pause, first, second], [first, pause, second], [first, pause, (4, 1, 2)]] {
        assert_eq!(found(&stretches), [""; 0], "{stretches:?}");
    }
}

#[test]
fn compiling_ends_a_loop_only_if_the_next_one_is_on_other_lines() {
    let loops = |stretches: &[_], compiling_ms: std::ops::Range<u64>| {
        let mut run = run_of(stretches);
        let compiler = ["/v/site-packages/torch/_dynamo/convert_frame.py:9 _compile"];
        for kind in [Kind::Build, Kind::HostSample] {
            let cell = run.cell(&compiler, kind, "torch.compile of f");
            run.run(cell, compiling_ms.start * MS, (compiling_ms.end - compiling_ms.start) * MS);
        }
        loops_of(&analyse([run]))
    };
    let twice = |line| [(4, 1, 500), (line, 250, 2), (3, 1, 500), (2, 250, 2)];
    assert_eq!(loops(&twice(TUNING), 1002..1500), [[500, 2000]]);
    assert_eq!(loops(&twice(1), 1002..1500), [[500, 1000], [1500, 2000]]);
    assert_eq!(loops(&[(1, 20, 50), (2, 500, 2)], 0..900), [[1000, 2000]], "a warm-up");
}

#[test]
fn steps_are_not_charged_for_the_work_of_another_loop() {
    let mut run = run_of(&[(1, 500, 2), (3, 1, 200), (2, 100, 10)]);
    let step = run.cell(&[], Kind::FrameMark, "step");
    for at in (0..100).map(|index| (1200 + 10 * index) * MS) {
        run.add(step, at, Row { count: 1, wall_count: 1, wall_ns: 10 * MS, ..Row::default() });
    }
    let steps = analyse([run]).steps.unwrap();
    assert_eq!([steps.wall_ns, steps.gpu_ns], [10 * MS, 2 * MS]);
}

#[test]
fn the_steady_state_begins_within_two_buckets_of_the_loop() {
    let cases: [(&str, &[_]); 3] = [
        ("loading", &[(1, 1, 1000), (2, 500, 2)]),
        ("slow first iterations", &[(2, 2, 500), (2, 500, 2)]),
        ("a short closing phase", &[(1, 1, 1000), (2, 500, 2), (3, 35, 2)]),
    ];
    for (case, stretches) in cases {
        let from = steady_from_ms(stretches);
        assert!(from.is_some_and(|ms| (1000..1034).contains(&ms)), "{case}: {from:?}");
    }
}

#[test]
fn a_run_that_is_all_alike_has_no_start_up() {
    assert_eq!(steady_from_ms(&[(1, 500, 2)]), None);
    assert_eq!(steady_from_ms(&[(1, 10, 200)]), None, "sparse");
    assert_eq!(steady_from_ms(&[(1, 50, 2), (1, 1, 2000), (1, 50, 2)]), None, "one pause");
    assert_eq!(steady_from_ms(&[(1, 1, 500), (2, 1, 2)]), None, "no loop");
}

#[test]
fn frame_marks_or_else_the_range_that_fills_the_run_mark_the_steps() {
    let steps = |marks: &[(Kind, &str, u64, u64)]| {
        let mut run = Recorder::new(1);
        let kernel = run.cell(&[], Kind::Kernel, "k");
        (0..30).for_each(|index| run.run(kernel, index * 10 * MS, 6 * MS));
        for &(kind, name, count, ms) in marks {
            let cell = run.cell(&[], kind, name);
            (0..count).for_each(|index| run.run(cell, index * ms * MS, ms * MS));
        }
        analyse([run]).steps
    };
    let expected = |name: &str| {
        Some(Steps { name: name.into(), count: 30, wall_ns: 10 * MS, host_ns: 10 * MS, gpu_ns: 6 * MS })
    };
    assert_eq!(steps(&[(Kind::Range, "epoch", 3, 101), (Kind::Range, "Step", 30, 10)]), expected("Step"));
    assert_eq!(steps(&[(Kind::Range, "step", 3, 100), (Kind::FrameMark, "tick", 30, 10)]), expected("tick"));
    assert_eq!(steps(&[(Kind::Range, "log", 30, 1)]), None);
}

/// The host enqueues 100 steps in 1 ms each, and the device takes 10 ms over each. Where wall times are stored, a
/// second of start-up comes first, so that the steady state cuts the host's steps and the device's differently.
fn running_ahead(kind: Kind, stores_wall_time: bool) -> Steps {
    let mut run = Recorder::new(1);
    let [load, kernel] =
        [&["a.py:1 f"][..], &["a.py:2 f", "[step]"]].map(|path| run.cell(path, Kind::Kernel, "k"));
    let step = run.cell(&["a.py:2 f", "[step]"], kind, "step");
    run.run(load, 0, 0);
    let start = if stores_wall_time { 1000 * MS } else { 0 };
    for index in 0..100 {
        let turn = start + index * 10 * MS;
        run.run(step, start + index * MS, MS);
        run.run(kernel, turn, 10 * MS);
        run.add(kernel, turn, Row { queued_ns: index * 9 * MS, ..Row::default() });
        if stores_wall_time {
            run.add(step, turn, Row { wall_count: 1, wall_ns: 10 * MS, ..Row::default() });
        }
    }
    analyse([run]).steps.unwrap()
}

#[test]
fn a_step_lasts_until_its_work_is_done_even_in_a_profile_that_did_not_store_that() {
    for (kind, stores_wall_time) in
        [Kind::Range, Kind::FrameMark].map(|kind| [(kind, true), (kind, false)]).concat()
    {
        let steps = running_ahead(kind, stores_wall_time);
        assert_eq!(
            [steps.wall_ns, steps.host_ns, steps.gpu_ns],
            [10 * MS, MS, 10 * MS],
            "{kind:?} {stores_wall_time}"
        );
    }
}
