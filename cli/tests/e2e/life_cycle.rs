//! However the program ends, it ends as it would unprofiled, and the profile says how much it holds.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;
use std::{fs, thread};

use nix::sys::signal::{Signal::SIGKILL, kill};
use nix::unistd::Pid;

use crate::harness::{Accounting, Program, Run, eventually, number};

const PROGRAM: Program = Program::new("life_cycle.c");

#[test]
fn work_in_exit_handlers_and_destructors_is_recorded() {
    let profile = PROGRAM.scenario(&["exit_handlers"]).profile_unchanged();
    let marks = ["at_exit", "registered_early", "destructor"];
    assert_eq!(marks.map(|mark| profile.kernels_at(PROGRAM.line(mark))), [3, 2, 4]);
    profile.assert_all_attributed(10);
}

#[test]
fn work_in_static_and_thread_local_destructors_is_recorded() {
    let program = Program::new("objects.cpp");
    let profile = program.scenario(&["destructors"]).profile_unchanged();
    profile.assert_all_attributed(10);
    assert_eq!(profile.kernels_at(program.line("step")), 10);
}

#[test]
fn any_thread_may_exit() {
    let profile = PROGRAM.scenario(&["exit_from_thread"]).profile_unchanged();
    assert_eq!(profile.run.status.code(), Some(7));
    profile.assert_all_attributed(5);
}

#[test]
fn the_process_ends_with_its_last_thread() {
    PROGRAM
        .scenario(&["last_thread_ends"])
        .without_driver_threads()
        .profile_unchanged()
        .assert_all_attributed(5);
}

#[test]
fn an_immediate_exit_loses_nothing() {
    let profile = PROGRAM.scenario(&["immediate_exit"]).profile_unchanged();
    assert_eq!((profile.run.status.code(), profile.kernels_at(PROGRAM.line("work"))), (Some(3), 5));
}

#[test]
fn recording_goes_on_after_an_exec_that_fails_or_succeeds() {
    let profile = PROGRAM.scenario(&["replaces_itself"]).profile_unchanged();
    assert_eq!(profile.kernels().within("replaces_itself").sum("count"), 11);
    assert_eq!(profile.kernels().within("plain").sum("count"), 7);
    let [before, after] = profile.processes() else { panic!("expected two recordings") };
    assert_eq!(before["pid"], after["pid"]);
}

#[test]
fn without_a_final_wait_what_completed_is_kept_and_the_rest_is_unfinished() {
    let profile = PROGRAM.scenario(&["no_final_wait"]).profile_unchanged();
    let expected = Accounting { submitted: 18, attributed: 15, unfinished: 3, ..Accounting::default() };
    assert_eq!(profile.accounting(), expected);
    assert_eq!(profile.kernels_at(PROGRAM.line("unwaited")), 10);
}

#[test]
fn a_running_program_can_be_reported_on_and_killed() {
    let (sandbox, mut running) = PROGRAM.scenario(&["lingers"]).start();
    running.await_line("ready");
    let live = sandbox.warpath(&["report", "profile", "--json"]).run();
    let live: serde_json::Value = serde_json::from_str(&live.assert_success().stdout).unwrap();
    kill(Pid::from_raw(number(&live["processes"][0]["pid"]) as i32), SIGKILL).unwrap();
    let profile = sandbox.into_profile(running.wait());
    assert_eq!(profile.run.status.signal(), Some(libc::SIGKILL));
    assert_eq!((profile.completeness(), profile.kernels_at(PROGRAM.line("work"))), (vec![false], 100));
}

#[test]
fn work_two_seconds_old_survives_the_killing_of_program_and_launcher() {
    let (sandbox, mut running) = PROGRAM.scenario(&["lingers"]).start();
    running.await_line("ready");
    running.signal_group(SIGKILL);
    let profile = sandbox.into_profile(running.wait());
    assert_eq!((profile.completeness(), profile.kernels_at(PROGRAM.line("work"))), (vec![false], 100));
}

#[test]
fn a_program_that_loses_its_launcher_finishes_its_profile() {
    let (sandbox, mut running) = PROGRAM.scenario(&["lingers"]).start();
    running.await_line("ready");
    running.signal(SIGKILL);
    let outcome = running.wait();
    running.release();
    eventually("the recording to be complete", || {
        let report = sandbox.warpath(&["report", "profile", "--json"]).run().stdout;
        (serde_json::from_str::<serde_json::Value>(&report).ok()?["processes"][0]["complete"] == true)
            .then_some(())
    });
    sandbox.into_profile(outcome).assert_all_attributed(100);
}

#[test]
fn a_kill_in_mid_storm_leaves_a_profile_that_adds_up() {
    for (delay_ms, has_work) in [(0, false), (300, false), (50, true)] {
        let (sandbox, mut running) = PROGRAM.scenario(&["never_stops"]).start();
        running.await_line("ready");
        let is_stored =
            || sandbox.warpath(&["report", "profile", "--json"]).run().stdout.contains(r#""kind":"kernel""#);
        eventually("a checkpoint with work", || (!has_work || is_stored()).then_some(()));
        thread::sleep(Duration::from_millis(delay_ms));
        running.signal_group(SIGKILL);
        let profile = sandbox.into_profile(running.wait());
        assert_eq!(profile.completeness(), [false], "after {delay_ms} ms");
        assert!(profile.accounting().attributed >= u64::from(has_work));
        assert_eq!(profile.kernels_at(PROGRAM.line("work")), profile.accounting().attributed);
    }
}

#[test]
fn a_program_that_closes_every_descriptor_is_still_recorded_and_its_files_are_untouched() {
    let profile = PROGRAM.scenario(&["closes_descriptors"]).with(&["-t"]).profile();
    profile.assert_all_attributed(30);
    assert_eq!(fs::read(profile.sandbox.path("mine")).unwrap(), b"");
}

#[test]
fn when_the_disk_fills_the_program_runs_on_and_the_user_is_told() {
    for (pause_ms, kept) in [("0", 0), ("2000", 10)] {
        let profile = PROGRAM.scenario(&["disk_fills", pause_ms]).profile();
        assert_eq!(profile.run.stdout, "done\n");
        assert!((kept..=10).contains(&profile.kernels().sum("count")));
        assert!(!profile.completeness().contains(&true));
        profile.assert_warns("could not write");
    }
}

#[test]
fn while_the_disk_stalls_the_program_runs_on_in_bounded_memory() {
    let profile = PROGRAM.scenario(&["disk_stalls"]).profile();
    let accounting = profile.accounting();
    assert_eq!((accounting.submitted, accounting.attributed + accounting.lost), (200_001, 200_001));
    // Keeping as little as the driver's event for each launch would add 15 MB in every quarter. A thread that a busy machine
    // holds up adds its backlog to only some.
    let growth = profile.run.numbers();
    assert!(growth.iter().any(|&kb| kb < 4 << 10), "it grew by {growth:?} kB");
}

#[test]
fn a_disk_that_never_answers_does_not_hold_up_the_exit() {
    let profile = PROGRAM.scenario(&["exits_while_stalled"]).with(&["--exit-limit", "0.2"]).profile();
    assert_eq!(profile.run.stdout, "exiting\n");
    assert!(!profile.completeness().contains(&true));
}
