//! Calls that are under way as recording stops and starts.

use crate::stage::{script, straddling};

#[test]
fn a_light_run_counts_each_function_s_launches_of_one_kernel() {
    let words = ["before=3000 during=1000"; 60].join(" ");
    let profile = script(&format!("play=start await {words}")).with(&["--light"]).profile();
    let recorded = profile.accounting().submitted;
    assert!(recorded < 200_000, "{recorded} calls were recorded");
    profile.assert_all_attributed(recorded);
    for (function, launches) in [("before", 180_000), ("during", 60_000)] {
        let counted = profile.kernels().within(function).sum("count");
        assert!(counted.abs_diff(launches) <= 1, "{counted} in {function}");
    }
}

#[test]
fn a_thread_that_is_in_a_launch_as_recording_stops_is_recorded_when_it_starts_again() {
    let words = "play=start before=2 stop during=5 start after=3";
    script(words).env("FAULT", "mid_launch").profile().assert_all_attributed(5);
}

#[test]
fn a_wait_that_recording_stopped_in_is_closed_by_its_own_call_and_by_no_later_one() {
    let profile = straddling().profile();
    let waits = || profile.operations().having("name", "cuStreamSynchronize");
    assert_eq!([waits().sum("count"), waits().within("first_wait").sum("count")], [1, 1]);
    assert!(waits().sum("wait_ns") <= profile.run.numbers()[0] as u64, "{:#?}", waits());
}

#[test]
fn a_wait_whose_end_was_not_seen_is_not_closed_by_the_end_of_another() {
    let profile = straddling().env("FAULT", "deaf").profile();
    assert_eq!(profile.operations().having("name", "cuStreamSynchronize").sum("count"), 0);
    profile.assert_all_attributed(1);
}
