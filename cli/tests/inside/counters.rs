use serde_json::Value;

use crate::harness::{Profile, Run, Sandbox, number};
use crate::stage::{STAGE, host_line, scenario};

const VERDICTS: [(&str, &str); 5] = [
    ("streaming", "memory-bound"),
    ("arithmetic", "compute-bound"),
    ("gemm", "compute-bound"),
    ("chasing", "latency-bound"),
    ("tiny", "memory-bound"),
];

#[track_caller]
pub fn counted<'a>(profile: &'a Profile, kernel: &str) -> &'a Value {
    let mut kernels = profile.entries("/counted_kernels").0.into_iter();
    kernels.find(|found| found["name"].as_str().unwrap().starts_with(kernel)).expect(kernel)
}

pub fn labels(kernel: &Value) -> Vec<&str> {
    kernel["counters"]["values"]
        .as_array()
        .unwrap()
        .iter()
        .map(|value| value["label"].as_str().unwrap())
        .collect()
}

#[track_caller]
pub fn value(kernel: &Value, label: &str) -> f64 {
    let at = labels(kernel).iter().position(|&found| found == label).expect(label);
    kernel["counters"]["values"][at]["value"].as_f64().unwrap()
}

#[track_caller]
fn assert_near(kernel: &Value, label: &str, expected: f64) {
    let value = value(kernel, label);
    assert!((value / expected - 1.0).abs() < 0.01, "{label} is {value}, not {expected}");
}

#[track_caller]
fn assert_verdicts(profile: &Profile) {
    let found =
        VERDICTS.map(|(name, _)| (name, counted(profile, name)["counters"]["verdict"].as_str().unwrap()));
    assert_eq!(found, VERDICTS);
}

#[test]
fn sampled_counters_give_each_kernel_its_own_figures_and_verdict() {
    let profile = scenario("kinds", &["-e", "gpu-counters"]).profile_unchanged();
    profile.assert_all_attributed(36);
    assert_eq!(profile.json["warnings"], serde_json::json!([]));
    assert_verdicts(&profile);
    let (streaming, tiny) = (counted(&profile, "streaming"), counted(&profile, "tiny"));
    assert_near(streaming, "DRAM read", 6e10);
    assert_near(streaming, "DRAM", 85.0);
    assert_near(tiny, "DRAM", 70.0);
    assert_near(counted(&profile, "gemm"), "tensor", 80.0);
    assert_eq!([&streaming["counters"]["estimate"], &tiny["counters"]["estimate"]], [false, true]);
    let launches = profile.kernels().under(host_line("kinds"));
    assert!(launches.0.iter().all(|launch| launch["counters"]["verdict"].is_string()));
}

#[test]
fn a_period_has_no_counters_in_an_export() {
    let profile = scenario("kinds", &["-e", "gpu-counters"]).profile();
    let export = |flags: &[&str]| {
        let table = ["export", "profile", "--format=csv", "--table=counters", "-o-"];
        profile.sandbox.warpath(&[&table, flags].concat()).run()
    };
    assert!(export(&[]).stdout.contains("memory-bound"));
    let period = export(&["--to=1h"]);
    assert!(period.stdout.lines().count() <= 1 && period.stderr.contains("whole run only"), "{period:#?}");
}

#[test]
fn a_short_interval_makes_short_kernels_exact_and_fills_many_images() {
    let profile = scenario("kinds", &["-e", "gpu-counters", "--counter-interval", "10"]).profile();
    assert_near(counted(&profile, "streaming"), "DRAM read", 6e10);
    assert_eq!(counted(&profile, "tiny")["counters"]["estimate"], false);
}

#[test]
fn every_generation_of_chip_has_enough_counters_for_a_verdict_in_both_ways() {
    const NEEDED: [&str; 6] = ["DRAM read", "DRAM written", "DRAM", "issue", "tensor", "SM active"];
    for chip in ["TU102", "GA100", "GA102", "AD102", "GH100", "GB100", "GB202"] {
        for event in ["gpu-counters", "gpu-counters=exact"] {
            let profile = scenario("graph", &["-e", event]).env("CHIP", chip).profile();
            let kernel = counted(&profile, "streaming");
            let mut missing: Vec<_> = NEEDED.into_iter().chain(["occupancy"]).collect();
            missing.retain(|label| !labels(kernel).contains(label));
            assert_eq!((chip, event, missing), (chip, event, vec![]));
            assert_eq!(kernel["counters"]["verdict"], "memory-bound", "{chip}");
        }
    }
}

#[test]
fn exact_counters_take_a_few_launches_and_keep_their_times_apart() {
    let profile = scenario("kinds", &["-e", "gpu-counters=exact"]).profile_unchanged();
    profile.assert_all_attributed(36);
    profile.assert_warns("ran alone");
    assert_eq!(profile.json["findings"], serde_json::json!([]), "the idle time is warpath's own");
    assert_verdicts(&profile);
    assert_near(counted(&profile, "streaming"), "DRAM read", 4e10);
    assert_eq!(counted(&profile, "tiny")["counters"]["estimate"], false);
    let alone = profile.kernels().under(host_line("kinds")).within("<serialised>");
    assert_eq!(
        (alone.sum("count"), alone.sum("gpu_ns")),
        (5 * 4, 4 * 40_100_000),
        "NCCL's kernel is left out"
    );
    assert_eq!(
        profile.operations().having("kind", "wait").sum("count"),
        0,
        "warpath's own waits are not the program's"
    );
    let table = profile.report(&["--view", "kernels"]).stdout;
    let rows: Vec<_> = table.lines().filter(|row| row.ends_with("streaming")).collect();
    assert!(rows[0].starts_with("   40.0 ms") && rows[0].contains("serialised: "), "{table}");
    assert!(rows[1].starts_with("   20.0 ms") && !rows[1].contains("serialised"), "{table}");
}

#[test]
fn a_filter_and_a_limit_choose_the_launches_and_a_replayed_one_counts_once() {
    let options = ["-e", "gpu-counters=exact", "--kernel", "chas,gemm", "--launches", "1", "--counter"];
    let several_passes =
        "sm__inst_executed_pipe_fma.sum,lts__t_sectors_op_read.sum,l1tex__t_sectors_lookup_miss.sum";
    // This chip replays even the usual counters.
    let profile = scenario("kinds", &options).with(&[several_passes]).env("CHIP", "GA102").profile();
    profile.assert_all_attributed(36);
    let names = profile.entries("/counted_kernels").0.into_iter().map(|kernel| number(&kernel["count"]));
    assert_eq!(names.collect::<Vec<_>>(), [1, 1]);
    assert_eq!(labels(counted(&profile, "chasing"))[..3].join(","), several_passes);
    assert_eq!(profile.kernels().sum("count"), 36);
}

#[test]
fn threads_are_counted_one_at_a_time() {
    let profile = scenario("sites", &["-e", "gpu-counters=exact", "--launches", "8"]).profile();
    let alone = |site| profile.kernels().under(host_line(site)).within("<serialised>").sum("gpu_ns");
    assert_eq!(["light", "heavy"].map(alone), [4_000_000, 12_000_000]);
}

#[test]
fn a_run_that_does_not_ask_has_null_for_both() {
    let profile = scenario("graph", &[]).profile();
    assert!(profile.json["counted_kernels"].is_null() && profile.json["instruction_samples"].is_null());
    assert_eq!(profile.kernels().sum("count"), 3);
}

#[test]
fn the_list_names_the_chips_metrics_for_each_way_of_reading_them() {
    let list = |flags: &[&str]| {
        let mut command = Sandbox::new().warpath(&[&["list", "--cupti", &STAGE.cupti], flags].concat());
        command.current_dir("/").env("LD_LIBRARY_PATH", &STAGE.folder).run().assert_success().stdout.clone()
    };
    let (sampled, exact) = (list(&[]), list(&["--exact"]));
    for text in [&sampled, &exact] {
        assert!(
            text.contains("\ngpu-counters ") && text.contains("\nSimulated GPU (GH100):\n"),
            "{text:.2000}"
        );
        assert!(
            text.lines().any(|line| line.starts_with("  dram__bytes_read ") && line.ends_with("from DRAM"))
        );
    }
    let only_exact = "  smsp__sass_inst_executed_op_global_ld ";
    assert_eq!([&sampled, &exact].map(|text| text.contains(only_exact)), [false, true]);
}
