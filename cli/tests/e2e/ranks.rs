//! The launchers of a parallel job fill one folder, and print one summary.

use std::process::Command;

use crate::harness::{Outcome, Profile, Program, Run, Sandbox, WARPATH, calm, number};

const JOB: Program = Program::new("ranks.c");
const SERIAL: Program = Program::new("life_cycle.c");

fn mpirun(sandbox: &Sandbox, ranks: &str, arguments: &[&str]) -> Outcome {
    let mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", ranks];
    let mut command = sandbox.command(&[&mpirun[..], &[WARPATH, "run"], arguments].concat());
    command
        .env("OMPI_MCA_mpi_yield_when_idle", "1")
        .env("OMPI_MCA_btl", "self,vader")
        .env("OMPI_MCA_pml", "ob1")
        .run()
}

fn summaries(stderr: &str) -> usize {
    stderr.matches("Profile: ").count() + stderr.matches("nothing was seen").count()
}

fn ranks(profile: &Profile) -> Vec<u64> {
    let mut ranks: Vec<_> = profile.processes().iter().map(|process| number(&process["rank"])).collect();
    ranks.sort();
    ranks
}

/// Runs eight ranks, and checks their counts.
fn straggling(late_on: &str) -> Profile {
    let sandbox = Sandbox::new();
    let outcome = mpirun(&sandbox, "8", &["-o", "profile", &JOB.built(), "straggles", late_on]);
    let profile = sandbox.into_profile(outcome);
    assert_eq!(summaries(&profile.run.assert_success().stderr), 1);
    assert_eq!(ranks(&profile), [0, 1, 2, 3, 4, 5, 6, 7]);
    profile.assert_all_attributed((10..18).sum::<u64>() + 8 * 6);
    for rank in 0..8 {
        let report = profile.report(&["--json", "--ranks", &rank.to_string()]);
        let report: serde_json::Value = serde_json::from_str(&report.assert_success().stdout).unwrap();
        assert_eq!(report["accounting"]["attributed"], 16 + rank);
    }
    profile
}

fn assert_straggler_is_named(late_on: &str) {
    let profile = calm(|| straggling(late_on), |profile| profile.json["straggler"]["rank"] == 5);
    assert_eq!(profile.json["straggler"]["rank"], 5);
}

#[test]
fn mpirun_gives_exact_counts_and_names_a_rank_that_is_late_on_the_host() {
    assert_straggler_is_named("host");
}

#[test]
fn mpirun_gives_exact_counts_and_names_a_rank_that_is_late_on_the_device() {
    assert_straggler_is_named("device");
}

#[test]
fn ranks_agree_on_a_default_folder_and_the_next_job_gets_another() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        assert_eq!(summaries(&mpirun(&sandbox, "4", &["true"]).assert_success().stderr), 1);
    }
    assert_eq!(sandbox.list("."), ["warpath-true-1", "warpath-true-2"]);
    let intruder = mpirun(&sandbox, "2", &["-o", "warpath-true-1", "echo", "ran"]);
    assert!(intruder.stdout.is_empty() && intruder.stderr.contains("it holds another run"), "{intruder:#?}");
}

#[test]
fn only_the_picked_ranks_record() {
    let sandbox = Sandbox::new();
    let outcome =
        mpirun(&sandbox, "4", &["-o", "profile", "--ranks", "0,2-2", &SERIAL.built(), "plain", "5"]);
    let profile = sandbox.into_profile(outcome);
    assert_eq!((ranks(&profile), summaries(&profile.run.stderr)), (vec![0, 2], 1));
    profile.assert_all_attributed(10);
}

/// Gives a command the variables of one of the two tasks of a Slurm step.
fn as_task(mut command: Command, step: u32, task: u32) -> Command {
    command.env("SLURM_JOB_ID", "77").env("SLURM_STEP_NUM_TASKS", "2");
    command.env("SLURM_STEP_ID", step.to_string()).env("SLURM_PROCID", task.to_string());
    command
}

#[test]
fn the_last_task_of_a_step_prints_even_if_it_started_after_the_first_had_ended() {
    let sandbox = Sandbox::new();
    let mut early = as_task(sandbox.profiled(&[], &["echo", "over"]), 0, 0).start();
    early.await_line("over");
    as_task(sandbox.profiled(&[], &["true"]), 1, 1).run().assert_refused("it holds another run");
    as_task(sandbox.profiled(&[], &["true"]), 0, 0).run().assert_refused("it holds another run");
    let late = as_task(sandbox.profiled(&[], &["cat"]), 0, 1).start();
    assert_eq!([early.finish(), late.finish()].map(|outcome| summaries(&outcome.stderr)), [0, 1]);
}

#[test]
fn torchruns_ranks_win_over_those_of_the_launcher_that_started_it() {
    let sandbox = Sandbox::new();
    let torchrun = r#"for r in 0 1; do RANK=$((SLURM_PROCID * 2 + r)) WORLD_SIZE=4 "$0" plain 1; done"#;
    let words = ["sh", "-c", torchrun, &SERIAL.built()];
    let tasks = [0, 1].map(|task| as_task(sandbox.profiled(&["--ranks", "1-3"], &words), 0, task).start());
    let [first, second] = tasks.map(|task| task.finish());
    assert_eq!(summaries(&first.stderr) + summaries(&second.stderr), 1);
    assert_eq!(ranks(&sandbox.into_profile(second)), [1, 2, 3]);
}
