//! Python frames, mostly through PyOpenCL's wheel, which brings a renamed OpenCL loader of its own.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal::SIGINT;

use crate::harness::{Accounting, Profile, Program, Run, Sandbox, Scenario, calm, tool};
use crate::loading::PLUGIN;

pub const SCRIPT: Program = Program::new("scripts.py");
/// The builds for which the tools have no PyOpenCL.
const NEWEST: [&str; 3] = ["py3.13t", "py3.14t", "py3.15"];

pub fn scenario(arguments: &[&str]) -> Scenario {
    scenario_on("venv", arguments)
}

fn scenario_on(python: &str, arguments: &[&str]) -> Scenario {
    let words = [tool(&format!("{python}/bin/python")), SCRIPT.source()];
    Scenario::new(&[&[&*words[0], &*words[1]], arguments].concat()).env("OPENBLAS_NUM_THREADS", "1")
}

#[test]
fn the_wheel_gives_the_same_counts_as_c() {
    let profile = scenario(&["plain"]).profile();
    profile.assert_all_attributed(100);
    assert_eq!(profile.kernels().under(SCRIPT.line("plain")).under(SCRIPT.line("tick")).sum("count"), 100);
}

fn assert_python_calls_c_calls_python(python: &str) {
    let profile = scenario_on(python, &["through_c", &PLUGIN.built()]).with(&["--check-unwind"]).profile();
    profile.assert_all_attributed(3);
    let at = |mark| SCRIPT.line(mark).number;
    let expected = [
        ("<module>", at("main")),
        ("through_c", at("calls_c")),
        ("call_back", PLUGIN.line("call_back").number),
        ("through_c.<locals>.called_back", at("called_back")),
        ("Device.tick", at("tick")),
    ];
    assert_eq!(profile.kernels().path_in(&["scripts.py", "plugin.c"]), expected);
    assert_eq!(profile.json["unwind_check"]["disagreements"], 0);
}

#[test]
fn frames_are_in_true_order_on_every_python() {
    ["py3.10", "py3.11", "py3.12", "py3.13", "py3.14"]
        .into_iter()
        .for_each(assert_python_calls_c_calls_python);
}

#[test]
fn code_that_takes_the_address_of_freed_code_keeps_its_own_lines() {
    let profile = scenario(&["recompiled"]).profile();
    assert_generated_code_has_its_own_lines(&profile, 50);
}

fn assert_generated_code_has_its_own_lines(profile: &Profile, files: u64) {
    for number in 0..files {
        let generated = |frame: &serde_json::Value| {
            frame["file"].to_string().contains(&format!("generated{number}.py"))
                && frame["line"] == number + 1
        };
        assert_eq!(profile.kernels().through(generated).sum("count"), 1, "generated{number}.py");
    }
}

#[test]
fn the_newest_and_the_free_threaded_pythons_have_frames_in_launches_and_samples() {
    const SCRIPT: Program = Program::new("without_packages.py");
    for python in NEWEST {
        let words = [tool(&format!("{python}/bin/python")), SCRIPT.source(), PLUGIN.built()];
        let attempt = || {
            let profile =
                Scenario::new(&words.each_ref().map(|word| &**word)).with(&["--check-unwind"]).profile();
            profile.assert_all_attributed(86);
            assert_eq!(profile.json["unwind_check"]["disagreements"], 0);
            profile
        };
        let is_sampled = |profile: &Profile| {
            let has = |pause| profile.entries("/samples").under(SCRIPT.line(pause)).sum("host_ns") > 0;
            has("sleeps") && has("computes") || !cfg!(target_arch = "x86_64")
        };
        let profile = calm(attempt, is_sampled);
        assert!(is_sampled(&profile), "{python}");
        let path = profile.kernels().within("call_back").path_in(&["without_packages.py", "plugin.c"]);
        let expected = [
            ("<module>", SCRIPT.line("calls_c").number),
            ("call_back", PLUGIN.line("call_back").number),
            ("called_back", SCRIPT.line("called_back").number),
        ];
        assert_eq!(path[..3], expected, "{python}");
        assert_eq!(profile.kernels_at(SCRIPT.line("shared")), 40, "{python}");
        assert_generated_code_has_its_own_lines(&profile, 40);
    }
}

#[test]
fn doctor_reads_the_frames_of_the_newest_and_the_free_threaded_pythons() {
    for python in NEWEST {
        let python = tool(&format!("{python}/bin/python"));
        let said = Sandbox::new().warpath(&["doctor", "--python", &python]).run().stdout;
        let words = said.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains("/bin/python: its frames are read."), "{said}");
    }
}

#[test]
fn a_thread_has_its_own_frames() {
    let profile = scenario(&["in_thread"]).profile();
    assert_eq!([SCRIPT.line("in_thread"), SCRIPT.line("tick")].map(|line| profile.kernels_at(line)), [5, 5]);
}

#[test]
fn multiprocessing_workers_are_followed() {
    for method in ["fork", "spawn"] {
        let profile = scenario(&["workers", method]).profile();
        assert_eq!(
            profile.accounting(),
            Accounting { submitted: 210, attributed: 210, ..Accounting::default() }
        );
        assert_eq!(
            (profile.processes().len(), profile.kernels_at(SCRIPT.line("worker"))),
            (2, 210),
            "{method}"
        );
    }
}

#[test]
fn ctrl_c_gives_the_traceback_and_a_full_summary() {
    let (sandbox, mut running) = scenario(&["interrupted"]).start();
    running.await_line("ready");
    running.signal_group(SIGINT);
    let profile = sandbox.into_profile(running.wait());
    assert_eq!(profile.run.status.signal(), Some(SIGINT as i32));
    assert_eq!(profile.run.stderr.matches("KeyboardInterrupt").count(), 1);
    assert_eq!(profile.kernels_at(SCRIPT.line("tick")), 100);
}

/// The program holds threads up by single-stepping them, which it knows how to do on x86-64 alone.
#[cfg(target_arch = "x86_64")]
mod finalising {
    use super::*;

    const HOST: Program = Program::new("finalising.c").with_flags(&["-shared", "-fPIC", "-mno-red-zone"]);
    const SCRIPT: Program = Program::new("finalising.py");
    /// Threads are held at up to this many of the reads that name their frames.
    const READS: u64 = 20;

    /// Holds threads at every `stride`-th of those reads, and of the `steps` instructions that follow the hook's
    /// request for their state. `more` are further arguments for the program.
    fn assert_held_threads_survive(python: &str, steps: u64, stride: u64, more: &[&str]) {
        let numbers = [steps, READS, stride].map(|number| number.to_string());
        let (executable, script) = (tool(&format!("{python}/bin/python")), SCRIPT.source());
        let words = [&[&*executable, &*script][..], &numbers.each_ref().map(|word| &**word), more].concat();
        let scenario =
            Scenario::new(&words).env("LD_PRELOAD", &HOST.built()).env("PYTHONHOME", &tool(python));
        let profile = scenario.env("PYTHONMALLOC", "debug").without_driver_threads().profile();

        // Each point has a thread that goes on after finalising, and one that goes on after the restart.
        let (stepped, naming) = (4 * steps.div_ceil(stride), 2 * READS.div_ceil(stride));
        let (undisturbed, held) = (3 * stepped + 2, stepped + naming);
        profile.assert_all_attributed(undisturbed + 2 * held);
        let in_python = || profile.kernels().through(|frame| frame["kind"] == "python");
        let right = in_python().under(SCRIPT.line("serve")).under(SCRIPT.line("launch")).sum("count");
        assert_eq!(in_python().sum("count"), right, "{python}");
        // A held launch keeps its frames only if it had read them, and if its memo outlasts the code that is freed.
        assert!((undisturbed..undisturbed + stepped).contains(&right), "{python}: {right}");
        let late = [profile.kernels(), in_python()].map(|kernels| kernels.within("launch_late").sum("count"));
        assert_eq!(late, [held, 0], "{python}");
    }

    #[test]
    fn threads_that_are_held_up_in_a_hook_outlast_the_interpreter() {
        for python in ["py3.10", "py3.11", "py3.12", "py3.13", "py3.14"].into_iter().chain(NEWEST) {
            assert_held_threads_survive(python, 160, 13, &[]);
        }
    }

    #[test]
    fn they_do_so_where_the_interpreters_free_cannot_be_wrapped() {
        assert_held_threads_survive("py3.11", 420, 17, &["unwrappable"]);
    }

    #[test]
    #[ignore = "second tier: it single-steps hundreds of threads"]
    fn they_do_so_whichever_instruction_they_are_held_at() {
        for python in ["py3.10", "py3.13t", "py3.15"] {
            assert_held_threads_survive(python, 160, 1, &[]);
        }
    }
}
