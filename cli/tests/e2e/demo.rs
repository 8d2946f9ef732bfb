//! `warpath demo`.

use crate::harness::{Profile, Run, Sandbox, calm};

#[test]
fn the_demo_shows_its_source_lines_and_its_planted_pause() {
    let attempt = || {
        let sandbox = Sandbox::new();
        let outcome = sandbox.warpath(&["demo", "--api", "opencl", "-o", "profile"]).run();
        let profile = sandbox.into_profile(outcome);
        profile.assert_all_attributed(531);
        profile
    };
    let profile = calm(attempt, |profile: &Profile| profile.run.stderr.contains("prepare_input"));
    assert_eq!(
        ["diffuse", "add_heat"].map(|name| profile.kernels().having("name", name).sum("count")),
        [500, 10]
    );
    assert_eq!(profile.operations().within("batch").sum("count"), 530);
    assert_eq!(profile.entries("/ranges").having("name", "batch").sum("count"), 10);
    let summary = &profile.run.assert_success().stderr;
    assert!(summary.contains("opencl.rs:") && summary.contains("prepare_input"));
}

#[test]
fn without_a_driver_the_demo_gives_a_remedy_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let outcome =
        sandbox.warpath(&["demo", "--api", "opencl"]).env("OCL_ICD_VENDORS", sandbox.path("")).run();
    outcome.assert_refused("pocl-opencl-icd");
    assert_eq!(sandbox.list("."), [""; 0]);
}
