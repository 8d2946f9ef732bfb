//! `--metric step-time`, for a real program whose host runs ahead of its device.

use serde_json::Value;

use crate::harness::{Program, Run, Sandbox, calm};

const PROGRAM: Program = Program::new("steps.c");
const STEPS: f64 = 40.0;

/// Compares steps of one kernel with steps of six. It gives the exit code and the comparison.
fn compare(marks: &str) -> (Option<i32>, Value) {
    let sandbox = Sandbox::new();
    let own_times = [("few", "1"), ("many", "6")].map(|(name, kernels)| {
        let words = ["run", "-q", "-o", name, &PROGRAM.built(), "runs_ahead", marks, kernels];
        sandbox.warpath(&words).run().assert_success().numbers()
    });
    let words = ["diff", "few", "many", "--json", "--metric", "step-time", "--fail-above", "50%"];
    let outcome = sandbox.warpath(&words).run();
    let diff: Value = serde_json::from_str(&outcome.stdout).unwrap();
    for (side, own) in ["before", "after"].into_iter().zip(own_times) {
        assert_eq!(diff["steps"][side], STEPS);
        // The steps lie within what the program timed, and hold all kernels but the one that warms up.
        let [warm_up_ns, own_ns] = [0, 1].map(|index| own[index] as f64 / STEPS);
        let [wall_ns, gpu_ns] =
            ["step-time", "gpu-time"].map(|name| diff["totals"][name][side].as_f64().unwrap());
        assert!(
            ((gpu_ns - warm_up_ns) * 0.9..=own_ns * 1.02).contains(&wall_ns),
            "{marks}: {own:?} ns; {diff}"
        );
    }
    (outcome.status.code(), diff)
}

#[test]
fn a_slower_device_fails_the_gate_though_the_host_enqueues_as_fast() {
    for marks in ["range", "frame"] {
        let (code, diff) = calm(|| compare(marks), |(code, _)| *code == Some(1));
        assert_eq!((code, diff["regression"].as_bool()), (Some(1), Some(true)), "{diff}");
    }
}
