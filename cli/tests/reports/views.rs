use insta::assert_snapshot;
use warpath_profile::Kind;
use warpath_profile::format::{Omission, OmissionKind};
use warpath_profile::testing::Recorder;

use crate::{Stored, scenes};

#[test]
fn every_view_of_a_training_loop() {
    let stored = Stored::of([scenes::training()]);
    for view in ["summary", "top-down", "bottom-up", "kernels", "memory", "idle", "waits"] {
        assert_snapshot!(view, stored.in_window(120, &format!("--view {view}")));
    }
}

#[test]
fn kernels_split_by_launch_size() {
    assert_snapshot!(Stored::of([scenes::training()]).text("--view kernels --by-size --focus cutlass"));
}

#[test]
fn all_frames_shows_the_plumbing() {
    assert_snapshot!(Stored::of([scenes::training()]).text("--view top-down --all-frames --top 1"));
}

#[test]
fn a_period_and_a_metric_can_be_chosen() {
    assert_snapshot!(Stored::of([scenes::training()]).text("--metric bytes --from 0 --to 500ms --top 1"));
}

#[test]
fn own_moves_the_leading_line() {
    let text = Stored::of([scenes::training()]).text("--own torch --top 1 --focus cutlass");
    assert!(text.contains("linear.py:125 Linear.forward [backward] > Kernel<cutlass_80_tensorop"), "{text}");
}

#[test]
fn leaks_and_failed_allocations_are_shown_on_their_lines() {
    let stored = Stored::of([scenes::saxpy()]);
    assert_snapshot!("leaky-summary", stored.text(""));
    assert_snapshot!("leaky-memory", stored.text("--view memory"));
}

#[test]
fn idle_falls_back_to_the_lines_beside_the_gaps() {
    assert_snapshot!(Stored::of(scenes::job()).text("--view idle --ranks 0"));
}

/// One line spends 30 ms in `usleep`, 25 in `poll` and 25 in `select` before each of 20 kernels.
fn three_callees() -> Recorder {
    let mut run = Recorder::new(1);
    run.status().sampled = true;
    let kernel = run.cell(&["m.c:7 main"], Kind::Kernel, "blur");
    let calls = [("usleep", 30), ("poll", 25), ("select", 25)].map(|(callee, ms)| {
        (run.cell(&["m.c:6 main", &format!("libc.so.6!{callee}")], Kind::HostSample, ""), ms * 1_000_000)
    });
    let mut now = 0;
    run.run(kernel, now, 0);
    for _ in 0..20 {
        for (cell, ns) in calls {
            run.run(cell, now, ns);
            now += ns;
        }
        run.run(kernel, now, 0);
    }
    run
}

#[test]
fn a_lines_sampled_time_is_split_among_its_callees() {
    let stored = Stored::of([three_callees()]);
    for flags in ["--view idle", "--metric samples"] {
        let text = stored.text(flags);
        let rows = text.lines().filter(|line| line.contains("%  ") && line.contains("m.c:6"));
        let mut rows: Vec<_> = rows.map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        rows.sort();
        let expected = [
            "500 ms 31% 20 m.c:6 main > poll",
            "500 ms 31% 20 m.c:6 main > select",
            "600 ms 38% 20 m.c:6 main > usleep",
        ];
        assert_eq!(rows, expected, "{text}");
    }
    let summary = stored.text("");
    assert!(
        summary.contains("GPU idle 1.60 s, all of it in main, and 600 ms of that at m.c:6 main > usleep"),
        "{summary}"
    );
    let sample = &stored.json("")["samples"][1];
    assert_eq!((sample["callee"].as_str(), sample["host_ns"].as_u64()), (Some("poll"), Some(500_000_000)));
}

#[test]
fn the_summary_blames_no_line_for_idle_time_that_may_hide_work() {
    let mut run = three_callees();
    run.status().omissions.push(Omission::new(OmissionKind::Work, "Some kernels were not seen."));
    let summary = Stored::of([run]).text("");
    assert!(summary.contains("GPU idle, or busy with work that was not measured, 1.60 s\n"), "{summary}");
    assert!(!summary.contains("m.c:6"), "{summary}");
}

#[test]
fn ranks_are_compared_and_the_straggler_is_named() {
    let stored = Stored::of(scenes::job());
    assert_snapshot!("job-summary", stored.in_window(120, ""));
    assert_snapshot!("job-top-down", stored.text("--view top-down"));
}

#[test]
fn an_empty_profile_says_what_to_check() {
    let stored = Stored::of([]);
    std::fs::write(stored.dir().join("run.json"), "{}").unwrap();
    assert_snapshot!(stored.in_window(100, ""));
}

#[test]
fn empty_views_say_why() {
    let stored = Stored::of([scenes::saxpy()]);
    let first_line = |flags| stored.text(flags).lines().next().unwrap().to_owned();
    assert_eq!(first_line("--view waits"), "The host never waited for a device.");
    assert_eq!(first_line("--view top-down --metric wait"), "No path has any of the metric `wait`.");
    assert_eq!(first_line("--view kernels --focus absent"), "The filters match nothing.");
}

#[test]
fn bad_input_gets_one_line_and_exit_code_2() {
    let no_profile =
        "warpath: profile is no profile: it holds no recording; name a folder that `warpath run` wrote\n";
    assert_eq!(Stored::of([]).outcome("--json"), (2, no_profile.into()));
    let stored = Stored::of([scenes::saxpy()]);
    let empty_period = "warpath: the period is empty: --from must come before --to\n";
    assert_eq!(stored.outcome("--from 2s --to 1s"), (2, empty_period.into()));
}

#[test]
fn the_gate_fails_on_known_leaks_and_on_losses() {
    let leaks = "warpath: failed on leaks: 4.00 KiB in 1 block never freed, the most from app.c:7 main\n";
    assert_eq!(Stored::of([scenes::saxpy()]).outcome("--fail-on leaks,lost"), (1, leaks.into()));
    assert_eq!(Stored::of([scenes::training()]).outcome("--fail-on leaks,lost"), (0, String::new()));

    let mut killed = scenes::saxpy();
    killed.status().complete = false;
    killed.status().accounting.submitted += 2;
    killed.status().accounting.lost += 2;
    let killed = Stored::of([killed]);
    let cut = "The recording was cut short; it holds the work up to its last checkpoint.";
    let doubt = format!(
        "warpath: failed on leaks: the profile is incomplete. {cut} To judge what is there all the same, pass \
         --allow-incomplete.\n"
    );
    assert_eq!(killed.outcome("--fail-on leaks"), (1, doubt));
    assert_eq!(killed.outcome("--fail-on leaks --allow-incomplete"), (0, String::new()));
    let lost =
        format!("warpath: failed on lost: {cut} The figures leave out 2 calls whose records were lost.\n");
    assert_eq!(killed.outcome("--json --fail-on lost"), (1, lost));
}

#[test]
fn the_next_command_takes_no_folder_for_an_option() {
    let stored = Stored::of([scenes::training()]);
    std::fs::rename(stored.dir(), stored.0.path().join("-p")).unwrap();
    let mut report = std::process::Command::new(env!("CARGO_BIN_EXE_warpath"));
    let text =
        crate::stdout(report.current_dir(stored.0.path()).args(["report", "--", "-p"]).output().unwrap());
    assert!(text.ends_with("Next: warpath view ./-p\n"), "{text}");
}

#[test]
fn kernels_that_have_one_short_name_are_told_apart() {
    let kernels = [
        (
            "void each<MulFunctor<c10::BFloat16>, std::plus<float> >(int)",
            "each<MulFunctor…> (BFloat16, plus)",
        ),
        (
            "void each<MulFunctor<c10::BFloat16>, std::minus<float> >(int)",
            "each<MulFunctor…> (BFloat16, minus)",
        ),
        ("void each<MulFunctor<float>, std::plus<float> >(int)", "each<MulFunctor…> (plus)"),
        ("void each<AddFunctor<float>, std::plus<float> >(int)", "each<AddFunctor…>"),
        ("void wide<64, SomeFunctor<float> >(int)", "wide<SomeFunctor…> (64)"),
        ("void wide<32, SomeFunctor<float> >(int)", "wide<SomeFunctor…> (32)"),
        ("go(fast::Op)", "go (fast:)"),
        ("go(slow::Op)", "go (slow:)"),
        ("go(fast::Op, y::fast)", "go (fast)"),
        ("scale(int, float)", "scale (#2)"),
        ("scale(float, int)", "scale (#1)"),
    ];
    let mut run = Recorder::new(7);
    for ((whole, _), place) in kernels.iter().zip(0..) {
        let cell = run.cell(&["app.py:3 main"], Kind::Kernel, whole);
        run.run(cell, place * 1000, 1000 - place);
    }
    let stored = Stored::of([run]);
    for view in ["kernels", "bottom-up"] {
        let text = stored.in_window(200, &format!("--top 20 --view {view}"));
        for (_, label) in kernels {
            assert_eq!(text.lines().filter(|line| line.ends_with(label)).count(), 1, "{label} in {text}");
        }
    }
}

#[test]
fn a_narrow_window_keeps_the_words_that_tell_kernels_apart() {
    let mut run = Recorder::new(7);
    for (kind, place) in ["BinaryFunctor", "AUnaryFunctor"].into_iter().zip(0..) {
        let whole = format!("void vectorized_elementwise_kernel<{kind}<float, MulFunctor<float> > >(int)");
        let cell = run.cell(&["app.py:3 main"], Kind::Kernel, &whole);
        run.run(cell, place * 1000, 1000);
    }
    let stored = Stored::of([run]);
    for view in ["kernels", "top-down", "bottom-up"] {
        let text = stored.in_window(80, &format!("--view {view}"));
        assert!(text.contains("<MulFunctor…> (BinaryFunctor)\n"), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
}
