//! Device memory, to the byte.

use serde_json::{Value, json};

use crate::harness::{Profile, Program, Run, workspace};

const PROGRAM: Program = Program::new("device_memory.c");

fn bytes(profile: &Profile, list: &str, mark: &str) -> u64 {
    profile.entries(&format!("/memory/device/{list}")).under(PROGRAM.line(mark)).sum("bytes")
}

#[test]
fn peak_and_leaks_are_exact_for_every_kind_of_block() {
    let profile = PROGRAM.scenario(&["every_kind"]).profile();
    assert_eq!(profile.memory("device"), [9, 3, 0, 123_000]);
    assert_eq!(
        ["large", "shared", "retained"].map(|mark| bytes(&profile, "at_peak", mark)),
        [100_000, 20_000, 3000]
    );
    let leaked =
        ["retained", "image", "leaked_svm", "with_properties"].map(|mark| bytes(&profile, "leaks", mark));
    assert_eq!(leaked, [3000, 512, 384, 70]);
    assert_eq!(profile.entries("/memory/device/leaks").sum("count"), 6);
    assert!(profile.json["memory"]["host"].is_null());
    assert_eq!(profile.report(&["--fail-on", "leaks"]).status.code(), Some(1));
}

#[test]
fn a_buffer_lives_as_long_as_its_sub_buffer() {
    let profile = PROGRAM.scenario(&["parent_released_first"]).profile();
    assert_eq!((profile.memory("device"), bytes(&profile, "leaks", "parent")), ([1, 0, 0, 8192], 8192));
}

#[test]
fn a_tidy_program_passes_the_gate() {
    let profile = PROGRAM.scenario(&["nothing_leaks"]).profile();
    assert_eq!(profile.memory("device"), [1, 1, 0, 4096]);
    profile.report(&["--fail-on", "leaks,lost"]).assert_success();
}

#[test]
fn a_failed_allocation_and_a_stray_free_are_reported() {
    let profile = PROGRAM.scenario(&["mistakes"]).profile_unchanged();
    assert_eq!(profile.memory("device"), [1, 0, 1, 5000]);
    assert_eq!(bytes(&profile, "failures", "too_large"), 1 << 50);
    assert_eq!(profile.json["memory"]["device"]["failed"], 1, "a request for no bytes lacks no room");
    assert_eq!(bytes(&profile, "failures/0/holders", "holder"), 5000);
    profile.assert_warns("1 free of device memory matched no allocation");
}

#[test]
fn a_block_of_svm_whose_free_was_refused_is_still_the_devices() {
    let profile = PROGRAM.scenario(&["refused_free"]).profile();
    assert_eq!(profile.memory("device"), [1, 0, 0, 64]);
    assert_eq!(profile.operations().having("kind", "copy_to_device").sum("bytes"), 64);
}

#[test]
fn a_handle_that_passes_between_threads_is_no_leak() {
    let profile = PROGRAM.scenario(&["addresses_reused"]).profile();
    let [allocations, frees, unmatched, peak] = profile.memory("device");
    assert_eq!([allocations, frees, unmatched], [12_000, 12_000, 0]);
    assert!((64..=4 * 64).contains(&peak), "{peak}");
}

#[test]
fn the_drivers_time_to_allocate_and_to_free_goes_to_the_line_that_allocated() {
    let profile = PROGRAM.scenario(&["timed"]).profile();
    let [first, second, slept] = profile.run.numbers()[..] else { panic!("expected three times") };
    let took = |mark| profile.entries("/allocations").under(PROGRAM.line(mark)).sum("host_ns") as i64;
    assert!((1..=first).contains(&took("timed_kept")), "{} ns", took("timed_kept"));
    assert!((slept + 1..=second).contains(&took("timed_freed")), "{} ns", took("timed_freed"));
}

#[test]
fn pinned_memory_is_no_part_of_the_devices_peak() {
    let profile = PROGRAM.scenario(&["pinned"]).profile();
    assert_eq!([profile.memory("device"), profile.memory("pinned")], [[1, 1, 0, 512], [2, 1, 0, 66_048]]);
    let held = |list: &str, mark| {
        profile.entries(&format!("/memory/pinned/{list}")).under(PROGRAM.line(mark)).sum("bytes")
    };
    assert_eq!([held("at_peak", "staging"), held("leaks", "lent")], [65_536, 512]);
    assert_eq!(profile.entries("/allocations").having("kind", "pinned_allocation").sum("bytes"), 66_048);
    let gate = profile.report(&["--fail-on", "leaks"]);
    assert_eq!(gate.status.code(), Some(1));
    assert!(gate.stdout.contains("Device memory peaked at 512 B\n"), "{gate:#?}");
    assert!(gate.stdout.contains("Pinned host memory peaked at 64.5 KiB; 512 B never freed"), "{gate:#?}");
}

#[test]
fn each_device_has_a_peak_of_its_own() {
    let profile = PROGRAM.scenario(&["two_devices"]).env("POCL_DEVICES", "basic basic").profile();
    assert_eq!(profile.memory("device"), [4, 3, 0, 6000]);
    let peaks = profile.entries("/memory/device/devices").0;
    let peaks = peaks.iter().map(|peak| json!([peak["process"], peak["device"], peak["peak_bytes"]]));
    assert_eq!(
        Value::from_iter(peaks),
        json!([[0, null, 300], [0, "opencl:0", 5000], [0, "opencl:1", 3000]])
    );
    assert_eq!(profile.operations().having("kind", "kernel").having("device", "opencl:1").sum("count"), 1);

    let second: Value = serde_json::from_str(&profile.report(&["--json", "--device", "1"]).stdout).unwrap();
    let second = &second["memory"]["device"];
    assert_eq!(
        [&second["peak_bytes"], &second["at_peak"][0]["bytes"], &second["at_peak"][1]["bytes"]],
        [3000, 2000, 1000]
    );
    let summary = profile.report(&[]).stdout;
    assert!(
        summary.contains("peaked at 5.86 KiB; the highest for one GPU was 4.88 KiB, on opencl:0"),
        "{summary}"
    );
    let view = profile.report(&["--view", "memory"]).stdout;
    assert!(view.lines().any(|line| line.starts_with("  2.93 KiB") && line.ends_with("opencl:1")), "{view}");
}

#[test]
fn exports_and_diff_keep_pinned_memory_apart() {
    let (sandbox, running) = PROGRAM.scenario(&["pinned"]).with(&["-t"]).start();
    running.finish().assert_success();
    let printed =
        |line: &str| sandbox.warpath(&Vec::from_iter(line.split(' '))).run().assert_success().stdout.clone();
    let parsed = |line: &str| serde_json::from_str::<Value>(&printed(line)).unwrap();
    for (metric, track, bytes) in
        [("allocated", "device memory", 512), ("pinned-allocated", "pinned memory", 66_048)]
    {
        let stacks = printed(&format!("export profile --format folded --metric {metric} -o -"));
        let weights = stacks.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
        assert_eq!(weights.sum::<u64>(), bytes);
        assert_eq!(
            parsed(&format!("diff profile profile --json --metric {metric}"))["total"]["after"],
            bytes
        );
        let trace = parsed("export profile --format chrome -o -");
        let levels = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == track);
        assert_eq!(levels.map(|event| event["args"]["bytes"].as_u64().unwrap()).max(), Some(bytes));
    }

    let old = workspace().join("profile/tests/version-1").display().to_string();
    let memory = sandbox.warpath(&["report", &old, "--json"]).run();
    let memory = &serde_json::from_str::<Value>(&memory.stdout).unwrap()["memory"];
    assert_eq!(
        json!([memory["device"]["peak_bytes"], memory["device"]["devices"], memory["pinned"]]),
        json!([4096, null, null])
    );
    let compared = sandbox.warpath(&["diff", &old, "profile", "--metric", "pinned-allocated"]).run();
    compared.assert_refused("no record of pinned memory");
}
