//! Scores the first finding on stored profiles of real programs. `record.py` makes those of the manifest,
//! and `record-opencl` the others.
//!
//! `SCORING_MANIFEST` and `SCORING_PROFILES` name another manifest, and a folder with a profile for each of its entries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use warpath_profile::analysis::{Analysis, Finding};
use warpath_profile::{Catalog, Cause, Filter, Profile};

fn here(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scoring").join(name)
}

fn unpacked(archive: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    assert!(
        Command::new("tar").arg("xf").arg(here(archive)).current_dir(&folder).status().unwrap().success()
    );
    folder
}

/// Whether a finding is of the planted kind and cause, and names the planted place as a whole word.
fn is_right(finding: &Finding, planted: &Value, catalog: &Catalog) -> bool {
    let caller = catalog.lead(finding.path).caller.map(|caller| catalog.frame(caller).label());
    let shown = format!("{} {} {}", finding.title, caller.unwrap_or_default(), finding.line);
    let is_named =
        |place| shown.split([' ', ',']).any(|word| word == place || word.rsplit('.').next() == Some(place));
    planted["kind"] == finding.kind.name()
        && planted.get("cause").is_none_or(|cause| cause.as_str() == finding.cause.map(Cause::name))
        && is_named(planted["at"].as_str().unwrap())
}

/// Prints a program's row of the score.
fn passes(entry: &Value, profiles: &Path) -> bool {
    let name = entry["name"].as_str().unwrap();
    let profile = Profile::open(&profiles.join(name)).unwrap();
    let analysis = Analysis::of(&profile, &Filter::default());
    assert!(analysis.accounting.attributed > 0, "{name} ran nothing");
    let first = analysis.findings.first();
    let passes = match entry.get("planted") {
        Some(planted) => first.is_some_and(|first| is_right(first, planted, &profile.catalog)),
        None => first.is_none(),
    };
    let found = first.map_or("no finding".into(), |first| format!("{}: {}", first.title, first.line));
    println!("{} {name:20} {found}", if passes { "right" } else { "WRONG" });
    passes
}

#[test]
fn the_planted_cause_comes_first_in_nine_of_ten_and_no_healthy_program_gets_a_finding() {
    let manifest = env::var_os("SCORING_MANIFEST").map_or(here("manifest.json"), PathBuf::from);
    let entries: Vec<Value> = serde_json::from_slice(&fs::read(manifest).unwrap()).unwrap();
    let stored = unpacked("profiles.tar.xz");
    let profiles = env::var_os("SCORING_PROFILES").map_or(stored.path().into(), PathBuf::from);
    let score = |is_planted| {
        let chosen = entries.iter().filter(|entry| entry.get("planted").is_some() == is_planted);
        (chosen.clone().filter(|entry| passes(entry, &profiles)).count(), chosen.count())
    };
    let ((right, planted), (quiet, healthy)) = (score(true), score(false));
    println!("planted: {right} of {planted} right. healthy: {quiet} of {healthy} with no finding");
    assert!(planted > 0 && right * 10 >= planted * 9 && quiet == healthy);
}

fn summary_of(name: &str, stored: &TempDir) -> String {
    let mut report = Command::new(env!("CARGO_BIN_EXE_warpath"));
    let output = report.args(["report", name]).current_dir(stored).env_remove("COLUMNS").output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_summary_lists_each_loop_and_says_what_teardown_did() {
    let stored = unpacked("profiles.tar.xz");
    let manual = fs::read_to_string(here("../../../docs/metrics.md")).unwrap();
    let summary = summary_of("two_loops", &stored);
    let stages = Vec::from_iter(summary.lines().skip(1).take(3)).join("\n");
    assert!(stages.contains("in 2 loops") && manual.contains(&stages), "{summary}");

    let summary = summary_of("train_and_save", &stored);
    let teardown = summary.lines().find(|line| line.starts_with("  GPU idle") && line.contains("teardown"));
    assert!(
        teardown.is_some_and(|line| line.ends_with("train_and_save.py:23 <module>, saving a checkpoint"))
    );
}

#[test]
fn a_diff_of_some_paths_does_not_give_the_peak_of_all() {
    let stored = unpacked("profiles.tar.xz");
    let has_peak = |flags: &[&str]| {
        let mut diff = Command::new(env!("CARGO_BIN_EXE_warpath"));
        let output =
            diff.args(["diff", "resnet", "resnet"]).args(flags).current_dir(&stored).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stdout).unwrap().contains("peak memory")
    };
    assert_eq!([has_peak(&[]), has_peak(&["--focus", "optim"])], [true, false]);
}

#[test]
fn the_one_line_of_a_stripped_ffmpeg_is_split_by_kernel() {
    let summary = summary_of("ffmpeg", &unpacked("opencl.tar.xz"));
    for kernel in ["sobel_global", "prewitt_global", "roberts_global", "avgblur_horiz", "avgblur_vert"] {
        let branch = format!("225  ├─ av_buffersrc_add_frame_flags > {kernel}\n");
        assert!(summary.contains(&branch), "{summary}");
    }
    assert!(!summary.contains("At stake"), "{summary}");
}

#[test]
fn lightgbms_host_time_is_put_down_to_its_own_functions_and_not_to_ctypes() {
    let summary = summary_of("lightgbm", &unpacked("opencl.tar.xz"));
    let finding = summary.split_once("1. Host code starves the GPU: boost.py:").expect(&summary).1;
    assert!(
        finding.contains(" in LightGBM::") && !summary.contains("ffi") && !summary.contains("GOMP"),
        "{summary}"
    );
}
