//! Symbols that are not in the file that the program loaded.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use object::Object;
use serde_json::json;

use crate::harness::{Profile, Program, Run, Sandbox, calm, eventually};

const PLUGIN: Program = Program::new("plugin.c").with_flags(&["-shared", "-fPIC", "-Wl,--build-id"]);
const DELETING: Program = Program::new("deleting.c");

/// Runs a scenario of `deleting.c` until `is_ready` says, of the launcher's pid, that it may end.
fn deleted(scenario: &str, is_ready: impl Fn(&Sandbox, i32) -> bool) -> Profile {
    let sandbox = Sandbox::new();
    fs::copy(PLUGIN.built(), sandbox.path("libwork.so")).unwrap();
    let mut running = sandbox.profiled(&["-q"], &[&DELETING.built(), scenario, "./libwork.so"]).start();
    running.await_line("launched");
    eventually("the library has been seen", || is_ready(&sandbox, running.pid().as_raw()).then_some(()));
    running.release();
    let profile = sandbox.into_profile(running.finish());
    assert!(profile.run.status.success() && !profile.sandbox.path("libwork.so").exists());
    profile
}

#[test]
fn a_library_that_is_deleted_before_the_run_ends_keeps_its_lines() {
    let profile = deleted("at_the_end", |_, launcher| {
        let mut files = Path::new(&format!("/proc/{launcher}/fd")).read_dir().unwrap().flatten();
        files.any(|file| file.path().read_link().is_ok_and(|path| path.ends_with("libwork.so")))
    });
    assert_eq!(profile.kernels_at(PLUGIN.line("first")), 3);
    assert_eq!(profile.json["warnings"], json!([]));
}

#[test]
fn a_library_that_is_deleted_once_it_is_loaded_keeps_its_exported_names() {
    // Nothing shows from outside when the launcher has read the exports, and a report would store them itself.
    let wait = |_: &Sandbox, _| {
        thread::sleep(Duration::from_millis(300));
        true
    };
    let named = |profile: &Profile| profile.kernels().within("launch").sum("count");
    assert_eq!(named(&calm(|| deleted("once_loaded", wait), |profile| named(profile) > 0)), 3);
    deleted("once_loaded", |sandbox, _| {
        sandbox.warpath(&["report", "profile", "--json"]).run().stdout.contains(r#""function":"launch""#)
    });
}

#[test]
fn a_debug_file_in_debuginfods_cache_is_used_once_it_is_there() {
    let sandbox = Sandbox::new();
    sandbox.command(&["strip", &PLUGIN.built(), "-o", "libwork.so"]).run().assert_success();
    let run = sandbox.profiled(&[], &[&DELETING.built(), "at_the_end", "./libwork.so"]).run();
    let profile = sandbox.into_profile(run);
    assert_eq!(profile.kernels_at(PLUGIN.line("first")), 0);

    let bytes = fs::read(PLUGIN.built()).unwrap();
    let build_id = object::File::parse(&*bytes).unwrap().build_id().unwrap().unwrap();
    let build_id: String = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
    let folder = profile.sandbox.path("cache/debuginfod_client").join(build_id);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("debuginfo"), bytes).unwrap();
    let mut report = profile.sandbox.warpath(&["report", "profile"]);
    let report = report.env("XDG_CACHE_HOME", profile.sandbox.path("cache")).run();
    let line = format!("plugin.c:{} from_first", PLUGIN.line("first").number);
    assert!(report.assert_success().stdout.contains(&line), "{report:#?}");
}
