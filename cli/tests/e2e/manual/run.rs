//! Each page's blocks of shell are run in order, in a folder that has what they name.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use super::pages::Page;
use crate::harness::{Outcome, Program, Run, Sandbox, WARPATH, number, workspace};

/// These have commands that install, build or need a GPU, which `.ci/run` and the GPU tests run.
const NOT_RUN: [&str; 4] =
    ["docs/install.md", "docs/development.md", "docs/performance.md", "docs/kernels.md"];

/// What is changed, so that a page takes seconds and needs nobody at the keyboard.
const HURRIED: [(&str, &str); 8] = [
    ("--seconds 10", "--seconds 0.5"),
    ("warpath top $!", "warpath top $! --count 1"),
    ("./server 50000", "./server 7000"),
    ("-ds ./server &", "-ds ./server 2>said & until grep -qs ready said; do kill -0 $!; sleep 0.05; done"),
    (
        "--rotate 1m --keep 24h -o night ./server &",
        "--rotate 1s --keep 24h -o night ./server 4000
        end=$(warpath report night --json | jq '.history | (.to_unix_ns - .origin_unix_ns) / 1e6 | floor')",
    ),
    ("03:12 --to 03:15", "$((end - 900))ms --to ${end}ms"),
    ("02:00 --before-to 02:10", "0s --before-to $((end - 700))ms"),
    ("03:10 --after-to 03:20", "$((end - 700))ms --after-to ${end}ms"),
];

/// The pages that lead with the output of their own commands, and words of that output which no timing changes.
const LEADING_WORDS: [(&str, &str); 3] = [
    ("docs/on-demand.md", " operations, all attributed. GPU busy "),
    ("docs/light.md", " operations, estimated from "),
    ("docs/gates.md", "Operations grew by 17,033%, from 120 to 20,560."),
];

const SETTINGS: [(&str, &str); 8] = [
    ("BROWSER", "true"),
    ("GITHUB_STEP_SUMMARY", "summary.md"),
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
    ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
    ("OMPI_MCA_hwloc_base_binding_policy", "none"),
    ("COLUMNS", "112"),
];

fn run(page: &Page) -> (Sandbox, Outcome) {
    let sandbox = Sandbox::new();
    symlink(workspace().join("examples"), sandbox.path("examples")).unwrap();
    symlink(Program::new("manual.c").built(), sandbox.path("app")).unwrap();
    let mut script = page.blocks_in("sh").concat();
    if script.contains("profile") {
        script.insert_str(
            0,
            "warpath run -q -t -o profile ./app; cp -r profile main.profile; cp -r profile branch.profile\n",
        );
    }
    let script = HURRIED.iter().fold(script, |script, (slow, quick)| script.replace(slow, quick));
    fs::write(sandbox.path("page.sh"), script).unwrap();
    let path = format!("{}:{}", Path::new(WARPATH).parent().unwrap().display(), env::var("PATH").unwrap());
    let outcome =
        sandbox.command(&["bash", "-euxo", "pipefail", "page.sh"]).env("PATH", path).envs(SETTINGS).run();
    assert!(outcome.status.success(), "{}:\n{}", page.name, outcome.stderr);
    (sandbox, outcome)
}

/// The call path of each row of a table that the page shows in a `text` block, without a copy's rate.
fn paths_shown(page: &Page) -> Vec<&str> {
    let lines = page.blocks_in("text").into_iter().flat_map(str::lines);
    let last_columns = lines.filter_map(|line| line.trim().rsplit_once("  ")).map(|(_, last)| last);
    last_columns.filter(|last| last.contains(" > ")).filter_map(|path| path.split(" (").next()).collect()
}

#[test]
fn every_page_runs_and_prints_the_rows_that_it_shows() {
    let mut pages = Page::all();
    pages.retain(|page| !page.blocks_in("sh").is_empty() && !NOT_RUN.contains(&&*page.name));
    assert!(pages.len() >= 7);
    for page in pages.iter().filter(|page| page.name != "docs/guide.md") {
        let (_, outcome) = run(page);
        let printed = outcome.stderr + &outcome.stdout;
        let mut expected = paths_shown(page);
        if let Some((_, words)) = LEADING_WORDS.iter().find(|(name, _)| *name == page.name) {
            assert!(!expected.is_empty() && page.blocks_in("text").concat().contains(words), "{}", page.name);
            expected.push(words);
        }
        expected.retain(|text| !printed.contains(text));
        assert_eq!(expected, [""; 0], "{}:\n{printed}", page.name);
    }
}

#[test]
fn the_guide_finds_both_faults_of_the_opencl_program_and_fixes_them() {
    let guide = Page::read("docs/guide.md");
    let (sandbox, outcome) = run(&guide);
    let [before, after] = ["before", "after"].map(|profile| {
        let report = sandbox.warpath(&["report", profile, "--json"]).run();
        serde_json::from_str::<Value>(&report.assert_success().stdout).unwrap()
    });
    let figures = |report: &Value| {
        let found =
            |kind| report["findings"].as_array().unwrap().iter().any(|finding| finding["kind"] == kind);
        let frees = number(&report["memory"]["device"]["frees"]);
        (number(&report["accounting"]["attributed"]), frees, found("small_copies"), found("growing_leak"))
    };
    assert_eq!([&before, &after].map(figures), [(20_560, 1, true, true), (120, 41, false, false)]);
    assert_eq!(outcome.stdout.matches("The middle pixel is 0.0769.").count(), 2);

    // Times differ from run to run, and so does the order of rows, but not what they name.
    let printed = outcome.stderr + &outcome.stdout;
    let shown = guide.blocks_in("").concat();
    let places: Vec<_> = shown.split_whitespace().filter(|word| word.starts_with("blur.c:")).collect();
    assert!(
        !places.is_empty() && places.iter().all(|place| printed.contains(&format!("{place} "))),
        "{printed}"
    );
    for words in [
        "Many small copies: blur.c:14 blur_frame > blur.c:8 upload",
        "A leak that grows: blur.c:13",
        "Idle time shrank by",
    ] {
        assert!(shown.contains(words) && printed.contains(words), "{words}\n{printed}");
    }
}
