//! Waits and idle gaps match what the program measured for itself.

pub mod identities;

use crate::harness::{Line, Profile, Program, Scenario, calm};
use crate::python::{self, SCRIPT};

const PROGRAM: Program = Program::new("idle.c");
const PAUSES: [&str; 3] = ["sleeps", "blocks", "computes"];

#[track_caller]
fn assert_within_a_tenth(what: &str, found: u64, measured: i64) {
    assert!(
        found.abs_diff(measured as u64) * 10 <= measured as u64,
        "{what}: {found} ns against {measured} ns"
    );
}

/// The gap is no shorter than the pause, and no longer than the pause with the launches around it.
#[track_caller]
fn assert_gap_is_charged(profile: &Profile, after: Line) {
    let [pause, with_launches] = profile.run.numbers()[..] else { panic!("expected two times") };
    let gap = profile.kernels().under(after).sum("idle_before_ns") as i64;
    let drift = pause / 100;
    assert!((pause - drift..=with_launches + drift).contains(&gap), "a gap of {gap} ns");
}

fn sampled_ns(profile: &Profile, pause: Line) -> u64 {
    profile.entries("/samples").under(pause).sum("host_ns")
}

fn is_covered(profile: &Profile, pause: Line) -> bool {
    sampled_ns(profile, pause) as i64 * 100 >= profile.run.numbers()[0] * 95
}

/// Runs a pause, and checks what must hold on any machine.
fn paused(scenario: &Scenario, pause: Line, after: Line) -> Profile {
    let profile = scenario.profile();
    assert_gap_is_charged(&profile, after);
    assert!(sampled_ns(&profile, pause) <= profile.kernels().sum("idle_before_ns"));
    if is_covered(&profile, pause) {
        let view = profile.report(&["--view", "idle"]).stdout;
        assert!(view.contains(&format!("{}:{}", pause.file, pause.number)), "{view}");
    }
    profile
}

fn assert_pause_is_charged_and_named(scenario: &Scenario, pause: Line, after: Line) {
    let profile = calm(|| paused(scenario, pause, after), |profile| is_covered(profile, pause));
    assert!(is_covered(&profile, pause), "{} ns of samples", sampled_ns(&profile, pause));
}

#[test]
fn a_pause_in_c_is_charged_and_named() {
    for how in PAUSES {
        let scenario = PROGRAM.scenario(&["pauses", how]);
        assert_pause_is_charged_and_named(&scenario, PROGRAM.line(how), PROGRAM.line("after_pause"));
    }
}

/// Whether the monitor first meets the thread or its samples depends on when it wakes.
#[test]
fn a_pause_straight_after_a_threads_first_launch_is_whole() {
    let (scenario, pause) = (PROGRAM.scenario(&["pauses", "sleeps"]), PROGRAM.line("sleeps"));
    let is_whole = |_: &u32| {
        let profile = paused(&scenario, pause, PROGRAM.line("after_pause"));
        is_covered(&profile, pause)
    };
    let whole = (0..12).filter(is_whole).count();
    assert!(whole >= 9, "only {whole} of 12 pauses were whole");
}

#[test]
fn long_computing_is_never_charged_to_the_sleep_that_follows_it() {
    for (words, least_seen) in
        [(&["computes_then_sleeps"][..], 0.7), (&["computes_then_sleeps", "masked"], 0.0)]
    {
        let attempt = || {
            let profile = PROGRAM.scenario(words).profile();
            let [computing, sleeping] = profile.run.numbers()[..] else { panic!("expected two times") };
            let [computed, slept] = ["by_computing", "by_sleeping"]
                .map(|name| profile.entries("/samples").within(name).sum("host_ns") as i64);
            assert!(slept < sleeping + computing / 5, "{words:?}: {slept} ns for {sleeping}");
            (computed as f64 / computing as f64, slept)
        };
        let is_seen = |&(share, slept): &(f64, i64)| share >= least_seen && slept > 0;
        let seen = calm(attempt, is_seen);
        assert!(is_seen(&seen), "{words:?}: {seen:?}");
    }
}

#[test]
fn a_pause_in_python_is_charged_and_named() {
    for how in PAUSES {
        let scenario = python::scenario(&["pauses", how]);
        assert_pause_is_charged_and_named(&scenario, SCRIPT.line(how), SCRIPT.line("after_pause"));
    }
}

#[test]
fn without_sampling_the_gap_is_still_charged_to_what_ended_it() {
    let profile = PROGRAM.scenario(&["pauses", "sleeps"]).with(&["--no-sample"]).profile();
    assert_gap_is_charged(&profile, PROGRAM.line("after_pause"));
    let view = profile.report(&["--view", "idle"]).stdout;
    assert!(view.contains("not sampled") && !view.contains("by_sleeping"), "{view}");
}

#[test]
fn waits_are_charged_to_their_lines_even_when_a_copy_hides_them() {
    let profile = PROGRAM.scenario(&["waits"]).profile();
    let waited = |mark| profile.operations().under(PROGRAM.line(mark)).sum("wait_ns");
    let marks = ["finish", "wait_for_events", "blocking_read"];
    assert_eq!(profile.run.numbers().len(), marks.len());
    for (mark, measured) in marks.into_iter().zip(profile.run.numbers()) {
        assert_within_a_tenth(mark, waited(mark), measured);
    }
    assert_eq!(waited("async_read"), 0);
}

#[test]
fn no_system_call_is_interrupted_and_no_sleep_is_shortened() {
    let profile = PROGRAM.scenario(&["counts_interruptions"]).profile();
    assert_eq!(profile.run.stdout, "0 interrupted, 0 shortened\n");
    assert!(
        profile.entries("/samples").within("counts_interruptions").sum("host_ns") > 0,
        "nothing was sampled"
    );
}
