//! `warpath run --light`.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{PROGRAM, Server};
use crate::harness::{Profile, Run, Sandbox, calm};

#[track_caller]
fn assert_near(got: u64, expected: u64, most_off: u64) {
    assert!(got.abs_diff(expected) <= most_off, "{got} is not within {most_off} of {expected}");
}

/// A run of this many calls that left most of them unrecorded. All are recorded for as long as a machine holds up the thread
/// that ends the start-up.
#[track_caller]
fn recorded_in_part(calls: u64, run: impl FnMut() -> Profile) -> Profile {
    let profile = calm(run, |profile| profile.accounting().submitted < calls / 2);
    let recorded = profile.accounting().submitted;
    assert!(recorded < calls / 2, "{recorded} of {calls} calls were recorded");
    profile.assert_all_attributed(recorded);
    profile.assert_warns(&format!("counted {},", (calls - recorded) / 1000));
    profile
}

#[test]
fn each_line_and_each_range_has_its_count() {
    const STEPS: u64 = 500;
    let profile = recorded_in_part(402 * STEPS, || {
        PROGRAM.scenario(&["long_steps", "500"]).with(&["--light"]).profile()
    });
    for (line, count) in [("early", 100), ("late", 300), ("between", 1)] {
        assert_near(profile.kernels_at(PROGRAM.line(line)), count * STEPS, 1);
    }
    assert_near(profile.operations().under(PROGRAM.line("result")).sum("bytes"), 4 * STEPS, 8);
    assert_eq!(profile.entries("/ranges").having("name", "work").sum("count"), STEPS);
    assert_eq!(profile.kernels().under(PROGRAM.line("late")).0[0]["estimated"], true);
    assert_eq!(profile.json["memory"]["device"]["peak_bytes"], (1 << 20) + 8);
}

#[test]
fn a_seldom_line_a_slow_phase_and_a_long_wait_are_not_missed() {
    let profile = PROGRAM.scenario(&["unmarked"]).with(&["--light"]).profile();
    for (line, count) in [("seldom", 20), ("often", 160_000), ("slowly", 30)] {
        assert_near(profile.kernels_at(PROGRAM.line(line)), count, 1);
    }
    assert_eq!(profile.operations().having("kind", "wait").under(PROGRAM.line("last_wait")).sum("count"), 1);
}

#[test]
fn a_new_phase_that_would_fit_in_a_pause_is_neither_left_out_nor_taken_for_the_whole_pause() {
    let waits = |profile: &Profile| profile.operations().under(PROGRAM.line("short_wait")).sum("count");
    // A glimpse falls on the phase by chance in about one run of twenty.
    let profile = calm(|| PROGRAM.scenario(&["interlude"]).with(&["--light"]).profile(), |it| waits(it) <= 6);
    assert!((1..=6).contains(&waits(&profile)), "{} waits", waits(&profile));
    for (line, count) in [("busy", 120_000), ("interlude", 6)] {
        assert_near(profile.kernels_at(PROGRAM.line(line)), count, 1);
    }
}

#[test]
fn a_kill_in_a_pause_is_said_to_lose_calls() {
    let mut server = Server::start(&["--light", "--checkpoint", "1h"]);
    (0..30).for_each(|_| server.work(1000));
    kill(Pid::from_raw(server.program().parse().unwrap()), Signal::SIGKILL).unwrap();
    let profile = server.sandbox.into_profile(server.running.finish());
    profile.assert_warns("s is lost");
    assert_eq!(profile.report(&["--fail-on", "lost"]).status.code(), Some(1));
}

#[test]
fn a_program_that_launches_little_is_recorded_whole() {
    let mut server = Server::start(&["--light"]);
    server.work(1000);
    let profile = server.finish();
    profile.assert_all_attributed(2 * 1007);
    assert_eq!(profile.json["missing"], serde_json::json!([]));
    assert_eq!(profile.kernels().0[0]["estimated"], false);
}

#[test]
fn a_window_into_a_pause_is_exact() {
    let whole = recorded_in_part(2 * 81_507, || {
        let mut server = Server::start(&["--light"]);
        (0..80).for_each(|_| server.work(1000));
        let window = server.window(&server.launcher(), 500);
        window.assert_all_attributed(1000);
        assert_eq!(window.kernels_at(PROGRAM.line("spin")), 500);
        assert_eq!(window.json["warnings"], serde_json::json!([]));
        server.work(1000);
        server.finish()
    });
    assert_near(whole.kernels_at(PROGRAM.line("spin")), 81_507, 1);
}

#[test]
fn what_cannot_be_estimated_is_refused() {
    let words = ["run", "--light", "-e", "gpu-counters", "true"];
    Sandbox::new().warpath(&words).run().assert_refused("inside kernels");
}
