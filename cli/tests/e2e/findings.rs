//! Each finding fires on its planted fault, and none on the repaired program.

use crate::harness::{Profile, Program, Scenario, calm};

const PROGRAM: Program = Program::new("idle.c");

#[track_caller]
fn assert_found(scenario: Scenario, kind: &str, mark: &str) {
    let found = |profile: &Profile| {
        profile.entries("/findings").having("kind", kind).under(PROGRAM.line(mark)).0.len()
    };
    let profile = calm(|| scenario.profile(), |profile| found(profile) > 0);
    assert!(profile.entries("/findings").0.len() <= 3);
    assert_eq!(found(&profile), 1, "{kind} at @{mark}");
}

#[test]
fn host_code_that_starves_the_device_is_found() {
    assert_found(PROGRAM.scenario(&["starves"]), "starved", "load_batch");
}

#[test]
fn a_wait_in_a_hot_loop_is_found() {
    assert_found(PROGRAM.scenario(&["waits_in_loop"]), "wait_in_loop", "hot_wait");
}

#[test]
fn a_stretch_of_tiny_kernels_is_found() {
    // On a busy machine, waking a driver thread for each kernel would cost far more than the launch.
    assert_found(PROGRAM.scenario(&["tiny_kernels"]).without_driver_threads(), "launch_bound", "tiny");
}

#[test]
fn many_small_copies_are_found() {
    assert_found(PROGRAM.scenario(&["small_copies"]), "small_copies", "small_copy");
}

#[test]
fn allocation_in_a_hot_loop_is_found() {
    // A host that ran far ahead of the device would make all its allocations before the steady state.
    let scenario = PROGRAM.scenario(&["allocates_in_loop"]).without_driver_threads();
    assert_found(scenario, "allocation_in_loop", "hot_allocation");
}

#[test]
fn a_leak_that_grows_is_found() {
    assert_found(PROGRAM.scenario(&["leak_grows"]), "growing_leak", "growing_leak");
}

#[test]
fn the_repaired_program_gets_no_finding() {
    let profile =
        calm(|| PROGRAM.scenario(&["healthy"]).profile(), |it| it.entries("/findings").0.is_empty());
    profile.assert_all_attributed(31);
    assert_eq!(profile.json["findings"], serde_json::json!([]));
}
