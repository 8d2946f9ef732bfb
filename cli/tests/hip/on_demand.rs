//! ROCTx ranges, and recording part of a run.

use crate::attach::Attach;
use crate::graphs::{PACKETS, replayed};
use crate::harness::Run;
use crate::planted::{assert_kernels, assert_planted, assert_whole};
use crate::stage::{Compare, PRELOAD, Source};

const ON_DEMAND: Source = Source("on_demand.hip");

#[test]
#[ignore = "second tier: needs HIP"]
fn roctx_ranges_hold_the_work_of_their_own_thread_and_return_what_they_would() {
    let profile = ON_DEMAND.scenario(&["ranges"]).profile_alike();
    for (range, kernels) in [("outer", 9), ("inner", 6), ("started", 4), ("left open", 7)] {
        assert_kernels(&profile.kernels().within(range).0, kernels, 10 * kernels);
    }
    assert_eq!(profile.entries("/ranges").having("name", "inner").sum("count"), 3);
    profile.assert_all_attributed(125);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_roctx_range_switches_recording() {
    let profile = ON_DEMAND.scenario(&["steps"]).with(&["--range", "step", "--skip", "2"]).profile();
    assert_kernels(&profile.kernels().within("step").0, 3 + 4 + 5, 120);
    profile.assert_all_attributed(12);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn the_program_starts_and_stops_recording() {
    let profile = ON_DEMAND.scenario(&["switches"]).with(&["-ds"]).profile_alike();
    assert_planted(&profile, ON_DEMAND, "switches");
    assert_whole(&profile);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn each_late_window_names_the_kernels_and_graphs_that_were_made_before_it() {
    let (sandbox, mut running) =
        ON_DEMAND.scenario(&["server"]).with(&["-ds", "-t"]).env(PACKETS, "0").start();
    let (launcher, mut total) = (running.pid().to_string(), 0);
    let mut work = |steps: u64| {
        total += steps;
        running.tell(&steps.to_string());
        running.await_line(&format!("did {total}"));
    };
    for steps in [10, 300] {
        work(7);
        let attach = Attach::to(&launcher);
        work(steps);
        let window = attach.close();
        let direct =
            window.kernels().within("serving").under(ON_DEMAND.line("direct")).having("name", "tock()");
        assert_kernels(&direct.0, steps, 5 * steps);
        for (node, name, microseconds) in [("node_a", "tick()", 2), ("node_b", "tock()", 3)] {
            let kernels = replayed(&window, ON_DEMAND, "replay", node);
            assert_kernels(&kernels, steps, microseconds * steps);
            assert_eq!(kernels[0]["name"], name);
        }
        assert_eq!(window.entries("/memory/device/live").sum("bytes"), 1 << 20);
        assert_ne!(window.processes()[0]["devices"][0]["name"], "");
        window.assert_all_attributed(2 * steps);
        assert_whole(&window);
    }
    work(7);
    let whole = sandbox.into_profile(running.finish());
    whole.run.assert_success();
    whole.assert_all_attributed(2 * 310);
}

/// Each of these replays ends in a host function. With the reads slowed, HIP 6.3 hangs in them under a tracer that does nothing.
#[test]
#[ignore = "second tier: needs HIP"]
fn a_stream_goes_on_though_the_thread_that_finishes_its_commands_is_held_up() {
    let slowed = format!("{} {}", *PRELOAD, Source("slow_reads.c").built(&[]));
    let (sandbox, mut running) =
        ON_DEMAND.scenario(&["server"]).env(PACKETS, "0").env("LD_PRELOAD", &slowed).start();
    for (steps, total) in [(10, 10), (300, 310)] {
        running.tell(&steps.to_string());
        running.await_line(&format!("did {total}"));
    }
    let profile = sandbox.into_profile(running.finish());
    assert_kernels(&profile.kernels().0, 3 * 310, 10 * 310);
    profile.assert_all_attributed(2 * 310);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn top_shows_a_running_program() {
    let (sandbox, mut running) = ON_DEMAND.scenario(&["steady"]).with(&["-ds"]).start();
    running.await_line("ready");
    let outcome = sandbox.warpath(&["top", &running.pid().to_string(), "--count", "2"]).run();
    let text = &outcome.assert_success().stdout;
    let line = format!("on_demand.hip:{} steady > tick", ON_DEMAND.line("steady").number);
    assert!(
        text.contains(&line) && text.contains("device memory 3.00 MiB") && !text.contains("warning"),
        "{text}"
    );
    running.finish().assert_success();
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_light_run_counts_the_kernels_and_graphs_that_it_does_not_record() {
    const STEPS: u64 = 4000;
    let (sandbox, mut running) = ON_DEMAND.scenario(&["server"]).with(&["--light"]).env(PACKETS, "0").start();
    for total in (20..=STEPS).step_by(20) {
        running.tell("20");
        running.await_line(&format!("did {total}"));
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let profile = sandbox.into_profile(running.finish());
    let recorded = crate::harness::number(&profile.json["accounting"]["submitted"]);
    assert!(recorded < STEPS, "{recorded} calls were recorded");
    profile.assert_all_attributed(recorded);
    assert_kernels(&profile.kernels().under(ON_DEMAND.line("direct")).0, STEPS, 5 * STEPS);
    assert_kernels(&replayed(&profile, ON_DEMAND, "replay", "node_b"), STEPS, 3 * STEPS);
}
