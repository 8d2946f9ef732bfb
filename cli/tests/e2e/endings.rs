//! Work that the program waited for is kept, however the program ends and whatever it does to the profile's folder.

use std::os::unix::process::ExitStatusExt;

use crate::harness::{Accounting, Profile, Program, Scenario, calm, number, tool};

const PROGRAM: Program = Program::new("endings.c");

/// Checks the calls of these batches of `work`, and gives how many operations are untimed.
#[track_caller]
fn assert_kept(profile: &Profile, batches: &[u64]) -> u64 {
    let (kernels, others) = (batches.iter().sum::<u64>(), batches.len() as u64);
    let named = profile.kernels().under(PROGRAM.line("work")).having("name", "tick");
    let reads = profile.operations().under(PROGRAM.line("read")).having("kind", "copy_to_host");
    assert_eq!((named.sum("count"), reads.sum("count")), (kernels, others));
    let attributed = kernels + others;
    let expected =
        Accounting { submitted: attributed + others, attributed, failed: others, ..Accounting::default() };
    assert_eq!(profile.accounting(), expected);
    number(&profile.json["accounting"]["untimed"])
}

fn gate(profile: &Profile) -> Option<i32> {
    profile.report(&["--fail-on", "lost"]).status.code()
}

fn ended(scenario: &Scenario) -> Profile {
    let (bare, profile) = (scenario.unprofiled(), scenario.profile_any_end());
    assert_eq!(profile.run.status, bare.status);
    assert_eq!(profile.completeness(), [false]);
    profile
}

#[test]
fn an_ending_that_goes_through_the_c_library_keeps_the_times_too() {
    let plugin = PROGRAM.built_with(&["-shared", "-fPIC", "-DPLUGIN"]);
    for way in ["abort", "assert", "raise", "syscall", &plugin] {
        let profile = ended(&PROGRAM.scenario(&["ends", way]));
        assert_eq!(assert_kept(&profile, &[10]), 0, "{way}");
        assert!(profile.kernels().sum("gpu_ns") > 0, "{way}");
    }
}

#[test]
fn an_ending_with_no_warning_keeps_every_call_and_names_the_cause() {
    for (way, cause) in [
        ("fault", "was killed by SIGSEGV"),
        ("killed", "was killed by SIGKILL"),
        ("bare_exit", "ended without its exit handlers"),
    ] {
        let profile = ended(&PROGRAM.scenario(&["ends", way]).with(&["--checkpoint", "1000"]));
        if let untimed @ 1.. = assert_kept(&profile, &[10]) {
            profile.assert_warns(&format!("{cause} before the driver had reported them: {untimed}."));
        }
        profile.assert_warns(&format!("The process {cause}. Of about its last"));
        assert_eq!(gate(&profile), Some(1));
        assert!(profile.run.stderr.contains("endings.c:"), "the summary has the line");
    }
}

#[test]
fn times_that_no_checkpoint_had_are_kept() {
    let profile = ended(&PROGRAM.scenario(&["pauses"]).with(&["--checkpoint", "1000"]));
    assert!(assert_kept(&profile, &[10, 20]) <= 21);
    assert!(profile.kernels().sum("gpu_ns") > 0);
}

#[test]
fn an_allocation_that_no_checkpoint_had_is_said_to_be_missing() {
    let profile = ended(&PROGRAM.scenario(&["allocates_last"]).with(&["--checkpoint", "1000"]));
    assert_eq!((assert_kept(&profile, &[10]), profile.memory("device")[0]), (0, 1));
    assert_eq!(profile.entries("/missing").having("kind", "cut_short").0.len(), 1);
}

#[test]
fn a_forked_child_that_lives_on_does_not_stand_in_the_way() {
    let (sandbox, mut running) = PROGRAM.scenario(&["leaves_a_child"]).start();
    let profile = sandbox.into_profile(running.wait());
    running.release();
    assert_kept(&profile, &[1, 9]);
}

#[test]
fn a_kill_in_mid_storm_loses_no_call_and_counts_none_twice() {
    for delay_ms in ["20", "300", "1200"] {
        let profile = PROGRAM.scenario(&["storms", delay_ms]).profile_any_end();
        assert_eq!(profile.run.status.signal(), Some(libc::SIGKILL));
        let (accounting, kernels) = (profile.accounting(), profile.kernels_at(PROGRAM.line("work")));
        let reads = profile.operations().under(PROGRAM.line("read")).sum("count");
        assert!(kernels >= profile.run.numbers()[0] as u64, "after {delay_ms} ms");
        // Each of three threads may be anywhere in its batch, even in the call that is about to be refused.
        assert!((0..=3 * 50).contains(&(kernels - 50 * (reads - 1))), "{kernels} kernels and {reads} reads");
        assert!((0..=3).contains(&(accounting.attributed - kernels - reads)), "{accounting:?}");
        assert_eq!((accounting.lost, accounting.unfinished), (0, 0));
    }
}

/// A parent waits only so long for its worker to save, so a machine that stalls the worker may cost times, but no call.
const ALL_TIMED_AND_PASSED: (u64, Option<i32>) = (0, Some(0));

#[test]
fn a_worker_that_its_parent_ends_keeps_its_times_and_fails_no_gate() {
    for signal in ["15", "9"] {
        let attempt = || {
            let profile = PROGRAM.scenario(&["ends_its_worker", signal]).profile_unchanged();
            (assert_kept(&profile, &[10]), gate(&profile))
        };
        assert_eq!(calm(attempt, |&found| found == ALL_TIMED_AND_PASSED), ALL_TIMED_AND_PASSED, "{signal}");
    }
}

#[test]
fn the_workers_of_a_pool_keep_all_their_work_and_fail_no_gate() {
    let script = Program::new("pool.py");
    for method in ["fork", "spawn"] {
        let attempt = || {
            let profile =
                Scenario::new(&[&tool("py3.12/bin/python"), &script.source(), method]).profile_unchanged();
            assert_eq!(profile.kernels_at(script.line("launch")), 90, "{method}");
            (number(&profile.json["accounting"]["untimed"]), gate(&profile))
        };
        assert_eq!(calm(attempt, |&found| found == ALL_TIMED_AND_PASSED), ALL_TIMED_AND_PASSED, "{method}");
    }
}

#[test]
fn a_recording_that_is_deleted_or_changed_is_written_again() {
    for command in ["rm profile/*.recording", "for f in profile/*.recording; do : >$f; done", "rm -r profile"]
    {
        let profile = PROGRAM.scenario(&["runs_between", command]).profile();
        assert_eq!(assert_kept(&profile, &[10, 20]), 0, "{command}");
        assert_eq!((profile.completeness(), gate(&profile)), (vec![true], Some(0)), "{command}");
    }
    assert_eq!(assert_kept(&PROGRAM.scenario(&["runs_first", "rm -r profile"]).profile(), &[10]), 0);
}

#[test]
fn a_program_that_drops_its_privileges_is_recorded_to_its_end() {
    let limited = PROGRAM.scenario(&["limits_its_files"]).profile();
    assert_eq!((assert_kept(&limited, &[10, 20]), limited.completeness()), (0, vec![true]));
    let profile = PROGRAM.scenario(&["drops_privileges"]).profile();
    assert_eq!(assert_kept(&profile, &[10, 20, 30]), 0);
    assert_eq!((profile.completeness(), gate(&profile)), (vec![true], Some(0)));
    assert_kept(&PROGRAM.scenario(&["drops_privileges", "killed"]).profile_any_end(), &[10, 20, 30]);
}
