//! Launches, copies, fills and waits, each on its path.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::harness::{Run, number};
use crate::planted::{assert_kernels, assert_planted, assert_whole, planted};
use crate::stage::{Compare, Source, on_card, python, with_gpus};

pub const WORK: Source = Source("work.hip");

#[test]
#[ignore = "second tier: needs HIP"]
fn every_kind_of_launch_has_its_name_size_and_time() {
    let profile = planted(WORK, "launches");
    profile.assert_all_attributed(15);
    let launch = |mark| profile.kernels().under(WORK.line(mark)).0[0];
    let size = |mark| ["grid", "block", "shared_bytes"].map(|key| launch(mark)["shape"][key].clone());
    assert!(launch("shaped")["name"].as_str().unwrap().contains("physics::scale<float>"));
    assert_eq!(json!(size("shaped")), json!([[2, 3, 4], [8, 4, 2], 256]));
    assert_eq!(json!(size("module")), json!([[11, 1, 1], [64, 1, 1], 0]));
    assert_eq!(json!(size("in_threads")), json!([[12, 1, 1], [64, 1, 1], 0]));
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_kernel_keeps_its_name_after_its_module_is_unloaded() {
    planted(WORK, "modules");
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_refused_call_counts_as_failed_and_the_program_gets_its_error() {
    let accounting = planted(WORK, "refusals").accounting();
    assert_eq!((accounting.attributed, accounting.failed), (2, 3));
}

#[test]
#[ignore = "second tier: needs HIP"]
fn calls_that_make_no_work_leave_nothing_unfinished() {
    planted(WORK, "no_work");
}

#[test]
#[ignore = "second tier: needs HIP"]
fn every_kind_of_copy_has_its_direction_and_bytes() {
    planted(WORK, "copies").assert_all_attributed(23);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn pitched_copies_count_their_rows_and_not_the_gaps() {
    planted(WORK, "pitched_copies").assert_all_attributed(6);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn every_kind_of_fill_has_its_bytes() {
    planted(WORK, "fills").assert_all_attributed(12);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn each_wait_lies_within_the_time_that_the_program_measured() {
    let profile = WORK.scenario(&["waits"]).profile();
    assert_kernels(&profile.kernels().0, 5, 500_000);
    let marks = ["wait_stream", "wait_device", "wait_event", "wait_copy", "wait_free"];
    for (mark, measured) in marks.into_iter().zip(profile.run.numbers()) {
        let waited = profile.operations().under(WORK.line(mark)).sum("wait_ns");
        assert!((1..=measured.cast_unsigned()).contains(&waited), "{mark}: {waited} of {measured} ns");
    }
    assert_whole(&profile);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn each_stream_has_a_track_in_the_timeline() {
    let profile = WORK.scenario(&["streams"]).with(&["-t"]).profile();
    assert_planted(&profile, WORK, "streams");
    let sandbox = &profile.sandbox;
    sandbox.warpath(&["export", "profile", "--format", "chrome", "-o", "trace"]).run().assert_success();
    let trace: Value = serde_json::from_slice(&fs::read(sandbox.path("trace")).unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let mut tracks = BTreeMap::<_, Vec<_>>::new();
    for kernel in events.iter().filter(|event| event["cat"] == "kernel") {
        let names_it = |event: &&Value| {
            event["name"] == "thread_name" && ["pid", "tid"].iter().all(|&id| event[id] == kernel[id])
        };
        let track = events.iter().find(names_it).unwrap()["args"]["name"].as_str().unwrap();
        assert!(track.contains("stream"), "{track}");
        tracks.entry(track).or_default().push(kernel["name"].as_str().unwrap());
    }
    let mut kernels = Vec::from_iter(tracks.into_values());
    kernels.sort();
    assert_eq!(kernels, [&["tick()", "tick()"][..], &["tock()"]]);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn two_devices_each_get_their_own_work() {
    let profile = planted(WORK, "two_devices");
    let name = &profile.processes()[0]["devices"][0]["name"];
    assert!(if on_card() { name != "" } else { name == "Simulated GPU" }, "{name}");
}

#[test]
#[ignore = "second tier: needs HIP"]
fn of_two_devices_the_only_visible_one_is_the_first() {
    for variable in ["HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"] {
        let profile = WORK.scenario(&["paths"]).env(variable, "1").profile();
        assert_eq!(profile.kernels().having("device", "hip:0").sum("count"), 5, "{variable}");
    }
}

#[test]
#[ignore = "second tier: needs HIP"]
fn the_work_of_threads_that_have_ended_keeps_its_path() {
    let profile = WORK.scenario(&["threads"]).profile_alike();
    let kernels = profile.kernels().under(WORK.line("threaded"));
    assert_kernels(&kernels.0, 8000, 16_000);
    assert_eq!(Vec::from_iter(kernels.0.iter().map(|kernel| number(&kernel["count"]))), [1000; 8]);
    assert_whole(&profile);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_path_has_every_frame_of_the_program() {
    let profile = planted(WORK, "paths");
    let frames = profile.kernels().under(WORK.line("paths")).path_in(&[WORK.0]);
    let frames = Vec::from_iter(frames.iter().map(|&(name, line)| (name.split('(').next().unwrap(), line)));
    let expected = ["paths", "outer", "inner"].map(|function| (function, WORK.line(function).number));
    assert_eq!(frames[..3], expected);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn python_frames_lead_into_an_extension_that_brings_hip() {
    let (script, plugin) = (Source("from_python.py"), Source("plugin.hip"));
    let profile = with_gpus(&[&python(), &script.path(), &plugin.built(&["-shared"])]).profile_alike();
    assert_kernels(&profile.kernels().0, 5, 500);
    let expected = [
        ("<module>", script.line("step").number),
        ("step", script.line("launch").number),
        ("launch", plugin.line("launch").number),
    ];
    assert_eq!(profile.kernels().path_in(&[script.0, plugin.0])[..3], expected);
    assert_eq!(profile.operations().under(script.line("copy")).sum("bytes"), 4096);
    assert_eq!(profile.entries("/allocations").under(script.line("allocation")).sum("bytes"), 4096);
    assert_whole(&profile);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn each_name_of_the_backend_chooses_it_and_another_backend_does_not() {
    for event in ["gpu=hip", "gpu=amd", "gpu=rocm"] {
        WORK.scenario(&["paths"]).with(&["-e", event]).profile().assert_all_attributed(5);
    }
    assert_eq!(WORK.scenario(&["paths"]).with(&["-e", "gpu=opencl"]).profile().kernels().sum("count"), 0);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn each_rank_of_a_job_has_its_own_work() {
    let job = r#"for rank in 0 1 2; do RANK=$rank WORLD_SIZE=3 "$0" rank & done; wait"#;
    let profile = with_gpus(&["sh", "-c", job, &WORK.built(&[])]).profile();
    let mut ranks = Vec::from_iter(
        profile
            .processes()
            .iter()
            .map(|process| [&process["rank"], &process["accounting"]["attributed"]].map(number)),
    );
    ranks.sort();
    assert_eq!(ranks, [[0, 10], [1, 11], [2, 12]]);
    assert_kernels(&profile.kernels().0, 33, 330);
    assert_whole(&profile);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn calls_that_only_happen_to_block_are_waits() {
    let profile = WORK.scenario(&["hidden_waits"]).profile_alike();
    for mark in ["destroy_waits", "unregister_waits", "host_copy_waits"] {
        assert_eq!(
            profile.operations().having("kind", "wait").under(WORK.line(mark)).sum("count"),
            1,
            "{mark}"
        );
    }
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_host_function_that_launches_has_its_kernels() {
    planted(WORK, "host_functions").assert_all_attributed(41);
}
