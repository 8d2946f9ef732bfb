use crate::stage::{STAGE, host_line, kernel_line, scenario};

const SAMPLES: &str = "/instruction_samples";

#[test]
fn two_threads_that_launch_one_kernel_each_get_their_own_samples_on_its_lines() {
    let profile = scenario("sites", &["-e", "gpu=nvidia,pc"]).profile_unchanged();
    profile.assert_all_attributed(8);
    profile.assert_warns("one at a time");
    let at = |site, line, stall| {
        profile
            .entries(SAMPLES)
            .under(host_line(site))
            .under(kernel_line(line))
            .having("name", stall)
            .sum("count")
    };
    assert_eq!([at("light", "hot", "wait"), at("light", "cold", "selected")], [3600, 400]);
    assert_eq!([at("heavy", "hot", "wait"), at("heavy", "cold", "selected")], [10800, 1200]);
    assert_eq!((profile.entries(SAMPLES).sum("count"), profile.kernels().sum("gpu_ns")), (16000, 16_000_000));
    let innermost = profile.entries(SAMPLES).0[0]["path"].as_array().unwrap().last().unwrap();
    assert_eq!([&innermost["function"], &innermost["kind"]], ["hot(float*, float, int)", "device"]);
}

#[test]
fn the_summary_and_the_tree_run_down_to_the_line_inside_the_kernel() {
    let profile = scenario("sites", &["-e", "gpu=cuda,pc"]).profile();
    let (launch, hot) = (host_line("heavy").number, format!("inside.cu:{} hot", kernel_line("hot").number));
    let summary = profile.report(&[]).stdout;
    let lead = summary.lines().skip_while(|line| !line.contains("instructions sampled at")).nth(1).unwrap();
    assert!(lead.trim_start().starts_with("10,800") && lead.ends_with(&format!("{hot} > wait")), "{summary}");
    let tree = profile.report(&["--view", "top-down", "--metric", "instructions"]).stdout;
    let at = |text: &str| tree.find(text).unwrap_or_else(|| panic!("no {text} in {tree}"));
    assert!(at(&format!("program.cpp:{launch} ")) < at(&hot) && at(&hot) < at(" wait\n"), "{tree}");
}

#[test]
fn a_kernel_without_line_tables_has_its_function_alone() {
    let bare = format!("{}/bare.cubin", STAGE.folder);
    let profile = scenario("sites", &["-e", "gpu=cuda,pc"]).env("CUBIN", &bare).profile();
    let unplaced =
        profile.entries(SAMPLES).through(|frame| frame["kind"] == "device" && frame["file"].is_null());
    assert_eq!(unplaced.within("hot(float*, float, int)").sum("count"), 16000);
}

#[test]
fn a_capture_is_left_alone_and_a_replay_and_a_new_context_are_sampled() {
    let profile = scenario("graph", &["-e", "gpu=cuda,pc"]).profile_unchanged();
    profile.assert_all_attributed(3);
    assert_eq!(profile.entries(SAMPLES).under(host_line("replay")).within("gemm").sum("count"), 10_000);
    assert_eq!(profile.entries(SAMPLES).sum("count"), 30_000);
}

#[test]
fn launches_that_go_on_past_several_flushes_are_never_flushed_halfway() {
    let profile = scenario("long", &["-e", "gpu=cuda,pc"]).profile();
    profile.assert_all_attributed(4);
    assert_eq!(profile.entries(SAMPLES).sum("count"), 1_300_000);
}

#[test]
fn a_kernel_may_wait_for_one_that_another_thread_launches_on_another_device() {
    let profile = scenario("peers", &["-e", "gpu=cuda,pc", "--kernel", "hot"]).profile();
    profile.assert_all_attributed(2);
    assert_eq!(profile.entries(SAMPLES).sum("count"), 1000);
}

#[test]
fn a_filter_and_a_limit_choose_the_launches() {
    let profile = scenario("kinds", &["-e", "gpu=cuda,pc", "--kernel", "gemm", "--launches", "2"]).profile();
    profile.assert_all_attributed(36);
    assert_eq!(
        (profile.entries(SAMPLES).sum("count"), profile.entries(SAMPLES).within("gemm").0.len()),
        (20_000, 2)
    );
}

#[test]
fn lost_samples_are_counted() {
    let profile = scenario("sites", &["-e", "gpu=cuda,pc"]).env("FAULT", "overflow").profile();
    profile.assert_warns("the hardware dropped: 8.");
    profile.assert_warns("too long for the buffer of instruction samples: 8.");
}
