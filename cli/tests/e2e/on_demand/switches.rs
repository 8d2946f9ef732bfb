//! Each switch records exactly what was launched while it was on.

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};

use super::{PROGRAM, Server};
use crate::harness::{Run, Sandbox, Scenario};

#[test]
fn the_program_starts_and_stops_recording() {
    let profile = PROGRAM.scenario(&["switches"]).with(&["-ds"]).profile_unchanged();
    profile.assert_all_attributed(4020);
    assert_eq!(
        ["first_stretch", "second_stretch"].map(|mark| profile.kernels_at(PROGRAM.line(mark))),
        [20, 4000]
    );
}

#[test]
fn the_program_stops_a_run_that_started_recording_too() {
    PROGRAM.scenario(&["switches"]).profile().assert_all_attributed(4021);
}

#[test]
fn a_range_is_recorded_after_its_first_occurrences() {
    for (options, kernels) in
        [(&["--range", "step"][..], 15), (&["--range", "step", "--skip", "2"], 3 + 4 + 5)]
    {
        let profile = PROGRAM.scenario(&["steps"]).with(options).profile();
        profile.assert_all_attributed(kernels);
        assert_eq!(profile.kernels().within("step").under(PROGRAM.line("in_step")).sum("count"), kernels);
    }
}

#[test]
fn a_range_that_turned_nothing_on_says_what_would_have() {
    for (options, sentence) in [
        (&["--range", "stpe"][..], r#"--range "stpe" matched nothing. The ranges include "step""#),
        (
            &["--range", "step", "--skip", "5"],
            r#"--skip 5 left out every occurrence of "step", of which there were 5."#,
        ),
    ] {
        let summary = PROGRAM.scenario(&["steps"]).with(options).profile_any_end().run.stderr.clone();
        assert!(summary.split_whitespace().collect::<Vec<_>>().join(" ").contains(sentence), "{summary}");
    }
}

#[test]
fn a_delay_and_a_duration_cut_a_stretch_out_of_the_run() {
    let cases = [
        (&["--delay", "2", "--duration", "2"][..], 1..2),
        (&["--delay", "2"], 1..3),
        (&["--duration", "2"], 0..1),
    ];
    let runs = cases.map(|(options, kept)| (PROGRAM.scenario(&["timed"]).with(options).start(), kept));
    for ((sandbox, running), kept) in runs {
        let profile = sandbox.into_profile(running.finish());
        let launched = profile.run.assert_success().numbers();
        profile.assert_all_attributed(launched[kept].iter().sum::<i64>().cast_unsigned());
    }
}

#[test]
fn a_run_that_never_recorded_says_why() {
    let profile = Server::start(&["-ds"]).finish();
    for text in [&profile.run.stderr, &profile.report(&[]).stdout] {
        assert!(text.starts_with("warpath: recording started off, and was never on"), "{text}");
    }
}

#[test]
fn switches_that_make_no_sense_are_refused() {
    let sandbox = Sandbox::new();
    for options in [
        &["--skip", "1"][..],
        &["--range", ""],
        &["--range", "step", "--delay", "1"],
        &["--duration", "0"],
        &["--delay", "nan"],
        &["--checkpoint=-1"],
    ] {
        let outcome = sandbox.profiled(options, &["echo", "ran"]).run();
        assert_eq!((outcome.status.code(), &*outcome.stdout), (Some(2), ""), "{options:?}");
    }
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[expect(unsafe_code, reason = "it fills a buffer")]
fn fill_around_the_switches() {
    let context =
        Context::from_device(&Device::new(get_all_devices(CL_DEVICE_TYPE_ALL).unwrap()[0])).unwrap();
    let queue = CommandQueue::create_default(&context, 0).unwrap();
    // SAFETY: the buffer has no memory of the host's.
    let mut buffer =
        unsafe { Buffer::<u8>::create(&context, CL_MEM_READ_WRITE, 64, std::ptr::null_mut()) }.unwrap();
    let mut fill = |bytes| {
        // SAFETY: each fill lies within the buffer.
        unsafe { queue.enqueue_fill_buffer(&mut buffer, &[0], 0, bytes, &[]) }.unwrap().wait().unwrap()
    };
    fill(1);
    warpath_ranges::start_recording();
    fill(2);
    warpath_ranges::stop_recording();
    fill(4);
}

#[test]
fn a_rust_program_starts_and_stops_recording() {
    if std::env::var_os("BE_THE_PROGRAM").is_some() {
        return fill_around_the_switches();
    }
    let tests = std::env::current_exe().unwrap();
    let itself = Scenario::new(&[tests.to_str().unwrap(), "a_rust_program_starts_and_stops_recording"]);
    let profile = itself.env("BE_THE_PROGRAM", "1").with(&["-ds"]).profile();
    assert_eq!(profile.operations().having("kind", "fill").sum("bytes"), 2);
}
