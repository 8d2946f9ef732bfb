//! `diff --fail-above` and `report --fail-on` pass only if what they judged was whole.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Outcome, Program, Run, Sandbox};

const PROGRAM: Program = Program::new("life_cycle.c");
const DIFF: &str = "--metric count --fail-above 5%";

/// Records into a folder a shell script, in which `work` launches five kernels.
fn script(sandbox: &Sandbox, folder: &str, options: &[&str], script: &str) -> Command {
    let script = format!(r#"work() {{ "$0" plain 5; }}; {script}"#);
    let program = PROGRAM.built();
    sandbox.warpath(&[&["run", "-q", "-o", folder], options, &["sh", "-c", &script, &program]].concat())
}

/// Runs some of the three tasks of a Slurm step.
fn job(sandbox: &Sandbox, folder: &str, options: &[&str], tasks: &[u32], text: &str) {
    let start = |task: &u32| {
        let mut command = script(sandbox, folder, options, text);
        command.envs([("SLURM_JOB_ID", "7"), ("SLURM_STEP_ID", "0"), ("SLURM_STEP_NUM_TASKS", "3")]);
        command.env("SLURM_PROCID", task.to_string()).start()
    };
    tasks.iter().map(start).collect::<Vec<_>>().into_iter().for_each(|task| drop(task.finish()));
}

fn warpath(sandbox: &Sandbox, words: &str) -> Outcome {
    sandbox.warpath(&words.split_whitespace().collect::<Vec<_>>()).env("COLUMNS", "1000").run()
}

#[track_caller]
fn code(sandbox: &Sandbox, words: &str) -> i32 {
    warpath(sandbox, words).status.code().unwrap()
}

/// The `kind`, `count` and `requested` of each entry of the report's `missing`.
fn missing(sandbox: &Sandbox, folder: &str) -> Value {
    let report: Value =
        serde_json::from_str(&warpath(sandbox, &format!("report {folder} --json")).stdout).unwrap();
    let entries = report["missing"].as_array().unwrap().iter();
    entries.map(|entry| json!([entry["kind"], entry["count"], entry["requested"]])).collect()
}

/// Asserts that every gate fails on a folder for this reason, on either side of a comparison with `whole`.
#[track_caller]
fn assert_fails(sandbox: &Sandbox, folder: &str, reason: &str) {
    for (dirs, side) in [(format!("whole {folder}"), "After"), (format!("{folder} whole"), "Before")] {
        let diff = warpath(sandbox, &format!("diff {dirs} {DIFF}"));
        let verdict = format!("Failed: a profile is incomplete. {side}: {reason}");
        assert!(diff.status.code() == Some(1) && diff.stdout.contains(&verdict), "{diff:#?}");
    }
    for fault in ["lost", "leaks"] {
        let report = warpath(sandbox, &format!("report {folder} --fail-on {fault}"));
        assert!(report.status.code() == Some(1) && report.stderr.contains(reason), "{report:#?}");
    }
    assert_eq!(code(sandbox, &format!("diff whole {folder} {DIFF} --allow-incomplete")), 0);
    assert_eq!(code(sandbox, &format!("report {folder} --fail-on lost --allow-incomplete")), 0);
    assert_eq!(code(sandbox, &format!("diff whole {folder}")), 0);
}

#[track_caller]
fn assert_passes(sandbox: &Sandbox, folder: &str) {
    warpath(sandbox, &format!("diff whole {folder} {DIFF}")).assert_success();
    warpath(sandbox, &format!("report {folder} --fail-on lost")).assert_success();
}

/// Removes the recording of a rank, or of a process that has none, as an interrupted copy might.
fn lose_recording(sandbox: &Sandbox, folder: &str, rank: Option<u32>) {
    let profile = warpath_profile::Profile::open(&sandbox.path(folder)).unwrap();
    fs::remove_file(&profile.processes.iter().find(|process| process.rank == rank).unwrap().file).unwrap();
}

#[test]
fn a_run_that_failed_or_recorded_nothing_fails_every_gate() {
    let sandbox = Sandbox::new();
    script(&sandbox, "whole", &[], "work").run().assert_success();
    assert_eq!(missing(&sandbox, "whole"), json!([]));
    assert_passes(&sandbox, "whole");
    for (folder, text, kind, reason) in [
        ("error", "work; exit 3", "failed", "The program exited with code 3."),
        ("crash", "work; kill -KILL $$", "failed", "The program was ended by signal 9."),
        ("empty", "true", "nothing", "No GPU work was recorded."),
        ("orphan", "work; kill -KILL $PPID", "running", "The run was not seen to end"),
    ] {
        script(&sandbox, folder, &[], text).run();
        assert_eq!(missing(&sandbox, folder), json!([[kind, null, false]]));
        assert_fails(&sandbox, folder, reason);
    }
    let stepless = warpath(&sandbox, &format!("diff whole empty {DIFF} --per-step"));
    assert!(stepless.status.code() == Some(1) && stepless.stderr.contains("No GPU work"), "{stepless:#?}");
}

#[test]
fn a_file_that_is_gone_or_unreadable_fails_every_gate() {
    let sandbox = Sandbox::new();
    script(&sandbox, "whole", &[], "work").run().assert_success();
    script(&sandbox, "part", &[], "work; work").run().assert_success();
    lose_recording(&sandbox, "part", None);
    assert_eq!(missing(&sandbox, "part"), json!([["file", 1, false]]));
    assert_fails(&sandbox, "part", "The folder has lost 1 recording that the run wrote");

    // The launcher looks for ended processes now and then, and holds their journals until it has seen that.
    let cleaning = format!(
        "holds() {{ ls -l /proc/$PPID/fd | grep -q memfd; }}
        until holds; do sleep 0.05; done | '{}' steady
        while holds; do sleep 0.05; done; rm cleaned/*; work",
        Program::new("on_demand.c").built()
    );
    script(&sandbox, "cleaned", &[], &cleaning).run().assert_success();
    assert_fails(&sandbox, "cleaned", "Work may be missing: the recording of process");

    fs::write(sandbox.path("part/run.json"), "{").unwrap();
    assert_fails(&sandbox, "part", "How the run ended is not known");

    lose_recording(&sandbox, "part", None);
    fs::write(sandbox.path("part/a.recording"), "").unwrap();
    let commands = [&format!("diff whole part {DIFF}"), "report part --fail-on lost", "report part"];
    assert_eq!(commands.map(|words| code(&sandbox, words)), [1, 1, 2]);
}

#[test]
fn a_job_that_lacks_a_rank_fails_every_gate() {
    let sandbox = Sandbox::new();
    job(&sandbox, "whole", &[], &[0, 1, 2], "work");
    assert_eq!(missing(&sandbox, "whole"), json!([]));

    job(&sandbox, "copied", &[], &[0, 1, 2], "work");
    lose_recording(&sandbox, "copied", Some(1));
    assert_eq!(missing(&sandbox, "copied"), json!([["rank", 1, false]]));
    assert_fails(&sandbox, "copied", "The folder has lost the recording of 1 of 3 ranks: rank 1.");
    let with = |ranks| code(&sandbox, &format!("diff whole copied {DIFF} --ranks {ranks}"));
    assert_eq!(["0,2", "0-1", "1"].map(with), [0, 1, 1]);

    job(&sandbox, "failed", &[], &[0, 1, 2], "work; exit $((SLURM_PROCID > 0))");
    assert_eq!(missing(&sandbox, "failed"), json!([["failed", 2, false]]));
    assert_fails(&sandbox, "failed", "The program exited with code 1 on ranks 1-2.");

    job(&sandbox, "apart", &[], &[0, 1], "work");
    assert_fails(&sandbox, "apart", "1 of 3 ranks never used this folder: rank 2.");
}

#[test]
fn a_rank_that_used_no_gpu_is_a_loss_only_beside_a_profile_in_which_it_did() {
    let sandbox = Sandbox::new();
    job(&sandbox, "whole", &[], &[0, 1, 2], "work");
    job(&sandbox, "led", &[], &[0, 1, 2], "[ $SLURM_PROCID = 0 ] || work");
    let commands = ["report led --fail-on lost", &format!("diff led led {DIFF}")];
    assert_eq!(commands.map(|words| code(&sandbox, words)), [0, 0]);
    let diff = warpath(&sandbox, &format!("diff whole led {DIFF}"));
    let reason = "After: It has no GPU work of rank 0, and the other profile has.";
    assert!(diff.status.code() == Some(1) && diff.stdout.contains(reason), "{diff:#?}");
}

#[test]
fn what_the_user_left_out_is_no_loss() {
    let sandbox = Sandbox::new();
    job(&sandbox, "whole", &[], &[0, 1, 2], "work");
    job(&sandbox, "picked", &["--ranks", "0,2"], &[0, 1, 2], "work");
    assert_eq!(missing(&sandbox, "picked"), json!([["rank", null, true]]));
    assert_passes(&sandbox, "picked");

    job(&sandbox, "timed", &["--duration", "1000"], &[0, 1, 2], "work");
    assert_eq!(missing(&sandbox, "timed"), json!([["window", null, true]]));
    assert_passes(&sandbox, "timed");

    job(&sandbox, "mistaken", &["--ranks", "7"], &[0, 1, 2], "work");
    let reason = "`run --ranks 7` matched no process that used a GPU. The job had ranks 0-2.";
    assert_fails(&sandbox, "mistaken", reason);
}

#[test]
fn what_an_older_release_did_not_store_is_no_loss() {
    let sandbox = Sandbox::new();
    job(&sandbox, "whole", &[], &[0, 1, 2], "[ $SLURM_PROCID = 0 ] || work");
    fs::write(sandbox.path("whole/run.json"), r#"{"command":["./app"],"job":"slurm-1","version":1}"#)
        .unwrap();
    assert_eq!(missing(&sandbox, "whole"), json!([["unclassified", 1, false]]));
    assert_passes(&sandbox, "whole");
}
