//! The estimates of a light run, against a simulated loop whose true figures are known.

use serde_json::Value;
use warpath_profile::Kind;
use warpath_profile::format::Row;
use warpath_profile::testing::Recorder;

use crate::Stored;

const US: u64 = 1000;
const STEPS: u64 = 3000;
/// A step's launches: their line, their kernel, how many they are, and the microseconds of each.
const LOOP: [(&str, &str, u64, u64); 3] = [
    ("app.py:5 encode", "gemm", 60, 20),
    ("app.py:6 decode", "gemm", 39, 40),
    ("app.py:7 sort", "sort", 1, 900),
];

struct Simulation {
    run: Recorder,
    now: u64,
    /// The time until the last operation ended.
    span: u64,
}

impl Simulation {
    fn count(&mut self, cell: u32) {
        self.run.add(cell, self.now, Row { count: 1, ..Row::default() });
    }

    /// A start-up that is recorded whole, and then a loop of which one call in 20 is. Each launch is preceded by a gap of 10 µs,
    /// or of 14 µs in a glimpse.
    fn of(seed: u64) -> Simulation {
        let mut it = Simulation { run: Recorder::new(1), now: 0, span: 0 };
        let warm_up = it.run.light_cell(&["app.py:2 warm_up"], Kind::Kernel, ("gemm", false));
        let warm_up_calls = it.run.light_cell(&[], Kind::RecordedCalls, ("gemm", false));
        for _ in 0..50 {
            it.run.run(warm_up, it.now, 100 * US);
            it.count(warm_up_calls);
            it.now += 100 * US;
        }
        let cells = LOOP.map(|(line, kernel, ..)| {
            let function = line.rsplit(' ').next().unwrap();
            let (layer, operator) = (format!("layer=net.{function}"), format!("operator=aten::{function}"));
            let work =
                it.run.light_cell(&[line, &operator, "phase=forward", &layer], Kind::Kernel, (kernel, true));
            [
                work,
                it.run.light_cell(&[], Kind::RecordedCalls, (kernel, true)),
                it.run.light_cell(&[], Kind::PassedCalls, (kernel, false)),
            ]
        });
        let (mut random, mut is_glimpse, mut left) = (fastrand::Rng::with_seed(seed), false, 0);
        for _ in 0..STEPS {
            for (&(.., count, us), [work, recorded, passed]) in LOOP.iter().zip(cells) {
                for _ in 0..count {
                    if left == 0 {
                        is_glimpse = !is_glimpse;
                        left = random.u32(300..700) * if is_glimpse { 1 } else { 19 };
                        it.run.resume();
                    }
                    (left, it.now) = (left - 1, it.now + if is_glimpse { 14 } else { 10 } * US);
                    if is_glimpse {
                        it.run.run(work, it.now, us * US);
                    }
                    it.count(if is_glimpse { recorded } else { passed });
                    it.now += us * US;
                }
            }
        }
        Simulation { span: it.now, ..it }
    }
}

fn on_line<'a>(report: &'a Value, frame: &str) -> &'a Value {
    let mut operations = report["operations"].as_array().unwrap().iter();
    operations.find(|it| frame.ends_with(it["path"][0]["function"].as_str().unwrap())).unwrap()
}

fn figure(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn estimates_are_near_the_truth_and_mostly_within_their_errors() {
    let mut misses = 0;
    for seed in 0..5 {
        let simulation = Simulation::of(seed);
        let report = Stored::of([simulation.run]).json("");
        for (line, _, count, us) in LOOP {
            let operation = on_line(&report, line);
            let off = (figure(&operation["gpu_ns"]) / (STEPS * count * us * US) as f64 - 1.0).abs();
            assert!(off < 0.05 && figure(&operation["error"]) < 0.05, "{operation}");
            assert_eq!(operation["estimated"], true);
            misses += u32::from(off > figure(&operation["error"]) + 1e-6);
        }
        let count = |line| on_line(&report, line)["count"].as_u64().unwrap();
        assert_eq!(count("sort"), STEPS);
        assert!((count("encode") + count("decode")).abs_diff(99 * STEPS) <= 1);
        let warm_up = on_line(&report, "warm_up");
        assert_eq!(
            (count("warm_up"), &warm_up["estimated"], &warm_up["error"]),
            (50, &false.into(), &Value::Null)
        );

        // The gaps of the pauses are shorter than those that were seen.
        let [busy, idle] = ["busy_ns", "idle_ns"].map(|field| figure(&report["usage"][field]));
        assert!(((busy + idle) / simulation.span as f64 - 1.0).abs() < 0.01, "{}", report["usage"]);
        let charged: f64 =
            LOOP.iter().map(|(line, ..)| figure(&on_line(&report, line)["idle_before_ns"])).sum();
        for idle in [idle, charged] {
            assert!((idle / (100 * STEPS * 10 * US) as f64 - 1.02).abs() < 0.06, "{idle}");
        }
    }
    assert!(misses <= 2, "{misses} of 15");
}

#[test]
fn the_same_work_has_the_same_error_as_a_line_a_layer_an_operator_and_a_kernel() {
    let stored = Stored::of([Simulation::of(1).run]);
    let figure = |view: &str, name: &str| {
        let text = stored.in_window(300, &format!("--view {view}"));
        let row = text.lines().find(|row| row.ends_with(name)).unwrap_or_else(|| panic!("{text}"));
        Vec::from_iter(row.split_whitespace().take(3)).join(" ")
    };
    let error = on_line(&stored.json(""), "sort")["error"].as_f64().unwrap();
    let expected = format!("2.70 s ±{}%", (100.0 * error).ceil().max(1.0));
    let rows = [
        ("summary", "> sort"),
        ("layers", " sort"),
        ("operators", "aten::sort"),
        ("kernels", " sort"),
        ("bottom-up", " sort"),
    ];
    assert_eq!(rows.map(|(view, name)| figure(view, name)), [&*expected; 5]);
    assert_eq!(figure("summary", "warm_up > gemm"), "5.00 ms <1%");
}

#[test]
fn a_stretch_that_no_glimpse_fell_into_has_its_work_too() {
    let stored = Stored::of([Simulation::of(1).run]);
    for from in [3.0, 3.2, 3.4, 3.6] {
        let usage = &stored.json(&format!("--from {from}s --to {}s", from + 0.2))["usage"];
        let busy = figure(&usage["busy_ns"]) / (figure(&usage["busy_ns"]) + figure(&usage["idle_ns"]));
        assert!((0.7..0.87).contains(&busy), "{usage}");
    }
}

#[test]
fn the_ranks_view_has_the_calls_that_were_only_counted_too() {
    let view = Stored::of([Simulation::of(1).run]).text("--view ranks");
    assert!(view.contains(" 300,050 "), "{view}");
}

#[test]
fn the_report_says_what_is_estimated_and_what_was_never_seen() {
    let mut simulation = Simulation::of(1);
    for (name, calls) in [("_Z4rarev", 3), ("cuMemcpyDtoH", 1)] {
        let cell = simulation.run.light_cell(&[], Kind::PassedCalls, (name, false));
        (0..calls).for_each(|_| simulation.count(cell));
    }
    let stored = Stored::of([simulation.run]);
    let text = stored.in_window(300, "");
    for words in [
        " operations, estimated from 5% of the calls. GPU busy",
        " s ±",
        "is good to ±",
        "Rare work may have been missed.",
        "The figures leave out 4 calls of a kind that was never recorded, such as rare.",
    ] {
        assert!(text.contains(words), "{words} is not in {text}");
    }
    let missing = &stored.json("")["missing"][0];
    assert_eq!((&missing["kind"], &missing["requested"]), (&"estimated".into(), &true.into()));
    assert_eq!(stored.outcome("--fail-on lost").0, 0);
}

#[test]
fn a_gate_takes_a_change_within_the_errors_for_noise() {
    let before = Stored::of([Simulation::of(1).run]);
    // The loop has 11 s of GPU time.
    for (more_ms, passes) in [(10, true), (300, false)] {
        let mut slower = Simulation::of(1);
        let cell = slower.run.light_cell(&["app.py:9 finish"], Kind::Kernel, ("finish", false));
        slower.run.run(cell, slower.now, more_ms * 1000 * US);
        let after = Stored::of([slower.run]);
        let mut diff = std::process::Command::new(env!("CARGO_BIN_EXE_warpath"));
        diff.arg("diff").args([before.dir(), after.dir()]).args(["--fail-above", "0%"]);
        assert_eq!(diff.output().unwrap().status.success(), passes, "{more_ms} ms more");
    }
}
