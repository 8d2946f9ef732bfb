//! Where an export goes, and what is said when it is empty, partial or refused.

use std::fs;
use std::os::unix::fs::symlink;

use warpath_profile::Kind;
use warpath_profile::testing::Recorder;

use super::scenes::{Scene, job};
use crate::harness::{Run, WARPATH};

const FORMATS: [&str; 8] =
    ["folded", "pprof", "perfetto", "chrome", "csv", "parquet", "parquet --by-rank", "hpctoolkit"];

fn untraced() -> Recorder {
    let mut process = Recorder::new(1);
    let cell = process.cell(&["app.c:1 main"], Kind::Kernel, "saxpy");
    process.run(cell, 0, 500);
    process
}

#[test]
fn a_profiles_own_files_are_never_replaced() {
    let scene = Scene::of(job());
    scene.add("other", [untraced()]);
    symlink("profile/node0-42.recording", scene.sandbox.path("link")).unwrap();
    let stored = || fs::read(scene.sandbox.path("profile/node0-42.recording")).unwrap();
    let (before, files) = (stored(), scene.sandbox.list("profile"));
    for path in [
        "profile/node0-42.recording",
        "profile/new.timeline",
        "profile/run.json",
        "link",
        "other/node-1.recording",
    ] {
        scene.try_export(&format!("--format csv -o {path}")).assert_refused("belongs to a profile");
    }
    scene.try_export("--format csv -o profile").assert_refused("it is a folder");
    scene.try_export("--format hpctoolkit -o profile").assert_refused("not empty");
    assert_eq!((stored(), scene.sandbox.list("profile")), (before, files));
    scene.export("--format csv -o profile/table.csv");
}

#[test]
fn nor_is_the_manifest_of_a_history() {
    let scene = Scene::of([untraced()]);
    untraced().write_period(&scene.sandbox.path("history"), 60_000, true).unwrap();
    scene.try_export("--format csv -o history/run.json").assert_refused("belongs to a profile");
}

#[test]
fn a_failed_export_leaves_the_old_file_and_nothing_else() {
    let scene = Scene::of([untraced()]);
    fs::write(scene.sandbox.path("old"), "kept").unwrap();
    for flags in [
        "perfetto -o old",
        "chrome -o old",
        "csv --table timeline -o old",
        "parquet --by-rank --table timeline -o new",
    ] {
        scene
            .try_export(&format!("--format {flags}"))
            .assert_refused("has no timeline; record one with `warpath run -t`");
    }
    assert_eq!(
        (scene.read("old"), scene.sandbox.list(".")),
        ("kept".into(), vec!["old".into(), "profile".into()])
    );
    scene.export("--format folded -o old");
    assert_eq!(scene.read("old"), "main (app.c:1);saxpy 500\n");
}

#[test]
fn a_disk_that_fills_up_is_reported_and_leaves_no_half_file() {
    let scene = Scene::of(job());
    for format in FORMATS {
        // Only the export is limited: its complaint goes through a pipe.
        let script = format!(
            "(trap '' XFSZ; ulimit -f 0; \"$0\" export profile --format {format} -o out; echo $?) 2>&1 | cat"
        );
        let outcome = scene.sandbox.command(&["sh", "-c", &script, WARPATH]).run();
        assert_eq!(
            outcome.stdout, "warpath: cannot write out: File too large (os error 27)\n2\n",
            "{format}"
        );
        assert_eq!(scene.sandbox.list("."), ["profile"]);
    }
}

#[test]
fn bad_requests_are_refused_in_one_line() {
    let scene = Scene::of(job());
    let cases = [
        ("--format csv -o missing/out", "its folder does not exist"),
        ("--format hpctoolkit -o -", "this format is a folder"),
        ("--format csv --metric idle -o out", "--metric is for"),
        ("--format folded --table host -o out", "--table is for"),
        ("--format csv --by-rank -o out", "--by-rank is for"),
        ("--format csv --ranks 7 -o out", "no process in profile has that pid or rank"),
        ("--format chrome --from 2s --to 1s -o out", "the period is empty"),
    ];
    cases.into_iter().for_each(|(flags, cause)| scene.try_export(flags).assert_refused(cause));
    scene.warpath("export nowhere --format csv -o out").assert_refused("cannot read nowhere");
    assert_eq!(scene.sandbox.list("."), ["profile"]);
}

#[test]
fn an_empty_export_comes_with_its_reason() {
    let scene = Scene::of(job());
    let reason = |scene: &Scene, flags: &str| {
        let outcome = scene.try_export(flags);
        outcome
            .assert_success()
            .stderr
            .strip_prefix("warpath: The export is empty: ")
            .and_then(|rest| rest.lines().next())
            .unwrap()
            .to_owned()
    };
    for (index, format) in FORMATS.iter().enumerate() {
        assert_eq!(
            reason(&scene, &format!("--format {format} --focus none -o {index}")),
            "nothing matches the filters."
        );
    }
    assert_eq!(
        reason(&scene, "--format chrome --from 1min -o -"),
        "the chosen period has no finished operations; the run lasted 11.0 ms."
    );
    assert_eq!(
        reason(&scene, "--format folded --metric build -o -"),
        "the chosen paths have no value for the metric build."
    );
    assert_eq!(
        reason(&Scene::of([Recorder::new(1)]), "--format folded -o -"),
        "the program did no GPU work while it was recorded."
    );
}

#[test]
fn what_the_profile_lacks_is_said() {
    let [mut first, mut second] = job();
    (first.status().complete, first.status().accounting.lost, second.timeline) = (false, 3, None);
    first.status().accounting.submitted += 3;
    let outcome = Scene::of([first, second]).try_export("--format perfetto -o out");
    assert_eq!(
        outcome.assert_success().stderr,
        "warpath: rank 0: The recording was cut short; it holds the work up to its last checkpoint.\n\
         warpath: rank 0: The figures leave out 3 calls whose records were lost.\n\
         warpath: Only 1 of 2 processes have a timeline.\n"
    );
}

#[test]
fn standard_output_is_added_to_and_may_be_closed() {
    let scene = Scene::of([untraced()]);
    let script = "echo first > out; \"$0\" export profile --format folded -o /dev/stdout >> out";
    scene.sandbox.command(&["sh", "-c", script, WARPATH]).run().assert_success();
    assert_eq!(scene.read("out"), "first\nmain (app.c:1);saxpy 500\n");

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = scene.sandbox.warpath(&["export", "profile", "--format", "parquet", "-o", "-"]);
    let output = command.stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}
