//! The CUDA backend without a GPU: what CUPTI said about a real program is played back to the real runtime.
//!
//! `tape.h` describes the tape, and `../gpu/programs/recorded.cu` is the program, whose sizes and counts are
//! the answers here.

mod buffers;
mod clients;
mod copies;
mod endings;
mod graph_nodes;
#[allow(dead_code, unused_imports, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/harness/mod.rs"]
mod harness;
mod places;
mod stage;
mod switches;
mod synthetic;
mod tensors;
mod unusual_work;

use std::sync::LazyLock;

use harness::{Accounting, Profile, Run};
use serde_json::{Value, json};
use stage::{gpu_ns, line, scenario};

/// A kind of work, with its count and bytes.
type Work = (&'static str, u64, u64);

const WORK: [(&str, &[Work]); 12] = [
    ("kernels_a", &[("kernel", 5, 0)]),
    ("kernels_b", &[("kernel", 3, 0)]),
    ("failed", &[]),
    ("wait", &[("kernel", 1, 0)]),
    ("pageable", &[("copy_to_device", 1, 100_000)]),
    ("pinned", &[("copy_to_host", 1, 200_000)]),
    ("on_device", &[("copy_on_device", 1, 3_000)]),
    ("pitched", &[("copy_to_device", 1, 1_000)]),
    ("fills", &[("fill", 2, 6_000)]),
    ("no_work", &[("copy_to_host", 1, 4_096)]),
    ("replay_a", &[("kernel", 6, 0), ("copy_to_host", 2, 200_000)]),
    ("replay_b", &[("kernel", 9, 0), ("copy_to_host", 3, 300_000)]),
];
const KINDS: [&str; 6] = ["kernel", "copy_to_device", "copy_to_host", "copy_on_device", "fill", "other"];
/// 9 launches, 5 copies, 2 fills and 5 replays, and a launch that the driver refused.
const CALLS: Accounting =
    Accounting { submitted: 22, attributed: 21, failed: 1, unfinished: 0, lost: 0, unmatched: 0 };

static FAULTLESS: LazyLock<Profile> = LazyLock::new(|| scenario().profile());

fn with_fault(fault: &str) -> Profile {
    let profile = scenario().env("FAULT", fault).profile();
    assert_eq!(profile.run.stdout, "played\n");
    profile
}

fn assert_work_is_as_recorded(profile: &Profile) {
    for (step, expected) in WORK {
        let here = || profile.operations().under(line(step));
        let totals = KINDS.map(|kind| {
            let work = here().having("kind", kind);
            (kind, work.sum("count"), work.sum("bytes"))
        });
        let totals: Vec<_> = totals.into_iter().filter(|&(_, count, _)| count > 0).collect();
        assert_eq!((step, &totals[..], here().sum("gpu_ns")), (step, expected, gpu_ns(step)));
    }
    assert_eq!(profile.accounting(), CALLS);
}

#[test]
fn each_line_gets_its_recorded_counts_bytes_and_times() {
    assert_work_is_as_recorded(&FAULTLESS);
    assert_eq!(FAULTLESS.completeness(), [true]);
    assert_eq!(FAULTLESS.json["unwind_check"]["disagreements"], 0);
}

#[test]
fn a_kernel_has_its_name_shape_and_device() {
    let kernels = FAULTLESS.kernels().under(line("kernels_b"));
    let [kernel] = kernels.0[..] else { panic!("{kernels:#?}") };
    assert!(kernel["name"].as_str().unwrap().contains("scale<float>"), "{}", kernel["name"]);
    // Five blocks of 41,024 + 1,024 bytes fit in 228 KiB, and have 40 of the 64 warps.
    let shape = json!({"grid": [4, 3, 2], "block": [256, 1, 1], "registers": 16, "shared_bytes": 41_024, "occupancy": 0.625});
    assert_eq!(kernel["shape"], shape);
    assert_eq!(FAULTLESS.processes()[0]["devices"][0]["name"], stage::device_name());
}

#[test]
fn a_copy_is_named_for_its_call_and_says_if_it_was_pageable() {
    let copy = |step, kind| {
        let copy = FAULTLESS.operations().under(line(step)).having("kind", kind).0[0];
        json!([copy["name"], copy["pageable"]])
    };
    assert_eq!(copy("pageable", "copy_to_device"), json!(["cuMemcpyHtoD", true]));
    assert_eq!(copy("pinned", "copy_to_host"), json!(["cuMemcpyDtoHAsync", false]));
}

#[test]
fn replayed_work_lies_under_the_replay_and_then_the_capture() {
    for (replay, times) in [("replay_a", 2), ("replay_b", 3)] {
        for (capture, kind, nodes) in [("capture_kernels", "kernel", 3), ("capture_copy", "copy_to_host", 1)]
        {
            let work = FAULTLESS.operations().under(line(replay)).having("kind", kind);
            assert_eq!(work.sum("count"), times * nodes);
            for entry in work.0 {
                let path = entry["path"].as_array().unwrap();
                let joint = path.iter().position(|frame| frame["function"] == "<captured at>").unwrap();
                assert!(path[..joint].iter().any(|frame| line(replay).is(frame)), "{entry:#}");
                assert!(path[joint..].iter().any(|frame| line(capture).is(frame)), "{entry:#}");
            }
        }
    }
    assert_eq!(FAULTLESS.kernels().sum("count"), 24, "captured launches did not run");
}

#[test]
fn a_wait_lasts_as_long_as_its_call() {
    let wait = FAULTLESS.operations().under(line("wait")).having("name", "cuStreamSynchronize");
    assert_eq!(wait.sum("count"), 1);
    // The player sleeps through the 20 ms kernel, and may oversleep.
    assert!(wait.sum("wait_ns") > 10_000_000, "{wait:#?}");
}

#[test]
fn memory_matches_to_the_byte() {
    assert_eq!(FAULTLESS.memory("device"), [2, 1, 1, (1 << 20) + 12_345]);
    assert_eq!(FAULTLESS.memory("pinned"), [1, 1, 0, 1 << 19]);
    let bytes = |list: &str, step| {
        let all = FAULTLESS.entries(&format!("/memory/device/{list}"));
        (all.0.len(), all.under(line(step)).sum("bytes"))
    };
    assert_eq!(bytes("leaks", "leak"), (1, 12_345));
    assert_eq!(bytes("failures", "too_large"), (1, 1 << 46));
}

#[test]
fn each_allocation_has_the_time_of_its_calls() {
    let allocations = FAULTLESS.entries("/allocations");
    let times = Vec::from_iter(allocations.0.iter().map(|it| it["host_ns"].as_u64().unwrap()));
    assert!(times.len() == 3 && !times.contains(&0), "{times:?}");
    assert!(Some(times.iter().sum()) < FAULTLESS.processes()[0]["elapsed_ns"].as_u64());
}

#[test]
fn ids_may_wrap_between_two_launches() {
    let shift = stage::launch_ids("kernels_a")[2].wrapping_neg();
    assert_work_is_as_recorded(&scenario().env("ID_SHIFT", &shift.to_string()).profile());
}

#[test]
fn calls_that_all_get_one_id_are_remarked_on() {
    let profile = stage::script("play=start before=1002").env("FAULT", "stuck").profile();
    assert_eq!(
        profile.accounting(),
        Accounting { submitted: 1, attributed: 1, unmatched: 1001, ..Accounting::default() }
    );
    profile.assert_warns("gave all of its calls one id");
}

#[test]
fn dropped_records_count_as_lost() {
    let profile = with_fault("dropped");
    assert_eq!(profile.accounting(), Accounting { attributed: 16, lost: 5, ..CALLS });
    assert_eq!([line("kernels_a"), line("kernels_b")].map(|line| profile.kernels_at(line)), [0, 3]);
    profile.assert_warns("5 calls whose records were lost");
}

#[test]
fn an_unreadable_count_of_drops_is_unknown() {
    let (sandbox, running) = scenario().env("FAULT", "uncounted").start();
    running.finish().assert_success();
    let report = sandbox.warpath(&["report", "profile", "--json"]).run();
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let calls = &report["accounting"];
    assert_eq!(json!([calls["submitted"], calls["attributed"], calls["lost"]]), json!([22, 16, null]));
    assert!(report["warnings"].to_string().contains("could not say how many records it dropped"));
}

#[test]
fn records_without_times_are_counted_with_no_duration() {
    let profile = with_fault("untimed");
    let kernels = profile.kernels().under(line("kernels_a"));
    assert_eq!((kernels.sum("count"), kernels.sum("gpu_ns")), (5, 0));
    assert_eq!(profile.json["accounting"]["untimed"], 5);
    assert_eq!(profile.accounting(), CALLS);
}

#[test]
fn work_before_a_fatal_error_is_kept() {
    let profile = with_fault("fatal");
    profile.assert_warns("CUPTI failed: planted failure");
    profile.assert_all_attributed(5);
}

#[test]
fn a_cupti_that_cannot_be_used_is_named_and_the_program_runs() {
    for (variable, value, cause) in [
        ("FAULT", "taken", "another tool holds CUPTI"),
        ("API_VERSION", "990000", "version 990000 is unknown"),
    ] {
        let profile = scenario().env(variable, value).profile();
        profile.assert_warns(cause);
        assert_eq!((&*profile.run.stdout, profile.operations().0.len()), ("played\n", 0));
    }
}

#[test]
fn api_version_18_is_read_if_the_library_is_named_for_cuda_12() {
    let named = |soname| stage::with_cupti(&stage::cupti_named(soname)).env("API_VERSION", "18").profile();
    assert_work_is_as_recorded(&named("libcupti.so.12"));
    assert_work_is_as_recorded(&named("libcupti-ae79a72e.so.12"));
    let refused = named("libcupti.so.11.8");
    refused.assert_warns("version 18 is unknown");
    assert_eq!(refused.operations().0.len(), 0);
}
