//! The causes of idle time that need the runtime's help, or a real interpreter's frames.
#![cfg(target_arch = "x86_64")]

use crate::harness::{Profile, Program, Scenario, calm, tool};
use crate::loading::PLUGIN;

const SCRIPT: Program = Program::new("causes.py");

fn profile(python: &str, arguments: &[&str]) -> Profile {
    let words = [tool(&format!("{python}/bin/python")), SCRIPT.source(), PLUGIN.built()];
    Scenario::new(&[&words.each_ref().map(|word| &**word), arguments].concat()).profile()
}

#[track_caller]
pub fn assert_loader_is_found_at(python: &str, arguments: &[&str], mark: &str) {
    let found = |profile: &Profile| {
        profile.entries("/findings").having("cause", "data_loader").under(SCRIPT.line(mark)).0.len()
    };
    let profile = calm(|| profile(python, arguments), |profile| found(profile) > 0);
    assert_eq!(found(&profile), 1, "{python} {arguments:?}: {}", profile.report(&["--view", "idle"]).stdout);
    assert_eq!(profile.processes().len(), 1);
}

#[test]
fn a_loaders_workers_are_sampled_however_they_were_started() {
    for (python, method) in
        [("py3.10", "fork"), ("py3.11", "spawn"), ("py3.12", "fork"), ("py3.14", "forkserver")]
    {
        assert_loader_is_found_at(python, &["mock_loader", method], "collate");
    }
}

#[test]
fn a_loader_whose_workers_cannot_be_read_is_named_alone() {
    assert_loader_is_found_at("py3.10", &["mock_loader", "spawn"], "waits");
}

#[test]
fn waiting_for_the_gil_is_found() {
    for python in ["py3.10", "py3.14"] {
        let found = |profile: &Profile| profile.entries("/findings").having("cause", "gil").0.len();
        let profile = calm(|| profile(python, &["gil"]), |profile| found(profile) > 0);
        assert_eq!(found(&profile), 1, "{python}");
    }
}
