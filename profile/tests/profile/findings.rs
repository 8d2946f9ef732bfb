//! Each finding fires on its planted fault, and stays quiet on the repaired program.

use warpath_profile::Kind;
use warpath_profile::format::{Holder, Memory, Omission, OmissionKind, Row, Shape};
use warpath_profile::testing::Recorder;

use crate::{MS, US, analyse};

const NONE: [&str; 0] = [];

pub(crate) fn found(run: Recorder) -> Vec<String> {
    analyse([run])
        .findings
        .iter()
        .map(|finding| format!("{} at {}", finding.kind.name(), finding.line))
        .collect()
}

/// `count` operations from line 10, one every `period_ns`.
pub(crate) fn looping(kind: Kind, count: u64, period_ns: u64, duration_ns: u64) -> Recorder {
    let mut run = Recorder::new(1);
    run.status().sampled = true;
    let cell = run.cell(&["app.c:10 main"], kind, "work");
    (0..count).for_each(|index| run.run(cell, index * period_ns, duration_ns));
    run
}

/// Adds a host cell that is active once in each of 50 periods of 10 ms.
pub(crate) fn with(mut run: Recorder, frames: &[&str], kind: Kind, duration_ns: u64) -> Recorder {
    let cell = run.cell(frames, kind, "call");
    (0..50).for_each(|index| run.run(cell, index * 10 * MS, duration_ns));
    run
}

#[test]
fn a_long_kernel_with_few_blocks_is_narrow_unless_others_run_beside_it() {
    let kernels = |device: &str, blocks, period_us, duration_us| {
        let mut run = looping(Kind::Kernel, 500, period_us * US, duration_us * US);
        run.recording.devices[0].name = run.name(device);
        run.recording.cells[0].shape =
            Some(Shape { grid_x: blocks, grid_y: 2, grid_z: 1, ..Shape::default() });
        found(run)
    };
    assert_eq!(kernels("NVIDIA H200", 16, 1000, 1000), ["narrow_kernel at app.c:10 main"]);
    assert_eq!(kernels("NVIDIA H200", 17, 1000, 1000), NONE);
    assert_eq!(kernels("NVIDIA T4", 16, 1000, 1000), NONE);
    assert_eq!(kernels("Unknown GPU", 1, 1000, 1000), NONE);
    assert_eq!(kernels("NVIDIA H200", 1, 40, 40), NONE);
    assert_eq!(kernels("NVIDIA H200", 1, 250, 1000), NONE);
}

#[test]
fn large_copies_are_heavy_unless_kernels_run_beside_them() {
    let with_kernels = |start_us, duration_us| {
        let mut run = Recorder::new(1);
        let copy = run.cell(&["app.c:10 main"], Kind::CopyToDevice, "upload");
        let kernel = run.cell(&["app.c:11 main"], Kind::Kernel, "work");
        for step in (0..200).map(|step| step * 5 * MS) {
            run.run(copy, step, 4 * MS);
            run.add(copy, step, Row { bytes: 200 << 20, ..Row::default() });
            run.run(kernel, step + start_us * US, duration_us * US);
        }
        found(run)
    };
    assert_eq!(with_kernels(4000, 1000), ["heavy_copies at app.c:10 main"]);
    assert_eq!(with_kernels(500, 4500), NONE);
}

#[test]
fn starvation_names_the_function_that_the_host_was_in() {
    let idle = || looping(Kind::Kernel, 50, 10 * MS, 5 * MS);
    let mut computing = idle();
    for (line, us) in [(3, 800), (4, 900), (5, 700)] {
        computing = with(computing, &[&format!("app.c:{line} decode")], Kind::HostSample, us * US);
    }
    assert_eq!(found(computing), ["starved at app.c:4 decode"]);
    let busy = looping(Kind::Kernel, 50, 10 * MS, 9900 * US);
    assert_eq!(found(with(busy, &["app.c:3 decode"], Kind::HostSample, 100 * US)), NONE);
    assert_eq!(
        found(with(idle(), &["app.c:3 main", "libpocl.so.2!compile"], Kind::HostSample, 5 * MS)),
        NONE
    );
    assert_eq!(found(with(idle(), &["libc.so.6!pthread_cond_wait"], Kind::HostSample, 5 * MS)), NONE);

    let mut unsampled = idle();
    unsampled.status().sampled = false;
    assert_eq!(found(unsampled), ["starved at app.c:10 main"]);
}

fn evidence(run: Recorder) -> Vec<String> {
    analyse([run]).findings.into_iter().map(|finding| finding.evidence).collect()
}

#[test]
fn a_callee_is_credited_with_its_own_time_only() {
    let sampled = |calls: &[(u32, &str, u64)]| {
        let idle = looping(Kind::Kernel, 51, 10 * MS, 2 * MS);
        evidence(calls.iter().fold(idle, |run, (line, callee, us)| {
            let frames = [&*format!("app.c:{line} main"), &format!("libc.so.6!{callee}")];
            with(run, &frames, Kind::HostSample, us * US)
        }))
    };
    let saying = |within| {
        [format!(
            "At stake: 400 ms (80% of the run). The GPU sat idle for 400 ms while this function ran, {within}."
        )]
    };
    let one_line = [(6, "usleep", 3000), (6, "poll", 2500), (6, "select", 2500)];
    assert_eq!(sampled(&one_line), saying("150 ms of that in usleep"));
    assert_eq!(sampled(&[(6, "poll", 3000), (7, "read", 2500), (8, "read", 2500)]), saying("mostly in read"));
}

#[test]
fn the_top_level_of_a_librarys_file_is_called_an_import() {
    let frames = ["train.py:6 main", "/env/site-packages/torch/onnx/__init__.py:3 <module>"];
    let run = with(looping(Kind::Kernel, 51, 10 * MS, 2 * MS), &frames, Kind::HostSample, 8000 * US);
    assert!(evidence(run)[0].ends_with("mostly in imports."));
}

#[test]
fn the_only_share_in_a_finding_is_its_stake() {
    let mut run = looping(Kind::CopyToHost, 50, 10 * MS, 4 * MS);
    run.add(0, 0, Row { bytes: 50 << 20, wait_ns: 50 * MS, ..Row::default() });
    let said = "At stake: 50.0 ms (10% of the run). It blocked the host 50 times, for 50.0 ms in all, and the \
                GPU then sat idle for 294 ms.";
    assert_eq!(evidence(run)[1], said);
    assert!(
        evidence(allocating(&["app.c:9 main"], true, 50, 50))[0]
            .ends_with(" The time at stake is not measured.")
    );
}

#[test]
fn nothing_is_blamed_for_a_gap_in_which_unmeasured_work_may_have_run() {
    let omitted = |kind| move |run: &mut Recorder| run.status().omissions.push(Omission::new(kind, "Some."));
    let losses: [&dyn Fn(&mut Recorder); 4] = [
        &omitted(OmissionKind::Work),
        &omitted(OmissionKind::Times),
        &|run| run.status().accounting.untimed = 1,
        &|run| {
            run.status().accounting.submitted += 1;
            run.status().accounting.lost += 1;
        },
    ];
    let idle = || looping(Kind::Kernel, 50, 10 * MS, 5 * MS);
    let faults = [
        with(idle(), &["app.c:3 decode"], Kind::HostSample, 5 * MS),
        with(idle(), &["app.c:11 main"], Kind::Wait, 5 * MS),
        looping(Kind::Kernel, 5000, 5 * US, 2 * US),
        looping(Kind::CopyToDevice, 2000, 50 * US, 5 * US),
    ];
    for fault in faults {
        let changed = |change: &dyn Fn(&mut Recorder)| {
            let mut run = fault.clone();
            change(&mut run);
            run
        };
        assert_ne!(found(changed(&omitted(OmissionKind::Timeline))), NONE);
        for loss in losses {
            let analysis = analyse([changed(loss)]);
            assert_eq!(analysis.findings, []);
            assert!(
                analysis.missing.warnings().last().unwrap().starts_with("No finding is drawn from idle time")
            );
        }
    }
    let mut leaking = allocating(&["app.c:9 main"], true, 50, 50);
    omitted(OmissionKind::Work)(&mut leaking);
    assert_eq!(found(leaking.clone()), ["growing_leak at app.c:9 main"]);
    leaking.recording.memory[0].lost_records = 50;
    assert_eq!(found(leaking), NONE);
}

#[test]
fn one_long_gap_that_no_sample_explains_is_no_finding() {
    let mut run = looping(Kind::Kernel, 10, MS, MS);
    (0..10).for_each(|index| run.run(0, (500 + index) * MS, MS));
    assert_eq!(found(with(run, &["app.c:11 main"], Kind::Wait, MS)), NONE);
}

#[test]
fn a_wait_in_a_loop_counts_only_if_the_device_runs_dry() {
    let waiting = |busy_us| {
        with(looping(Kind::Kernel, 50, 10 * MS, busy_us * US), &["app.c:11 main"], Kind::Wait, busy_us * US)
    };
    assert_eq!(found(waiting(9200)), ["wait_in_loop at app.c:11 main"]);
    assert_eq!(found(waiting(9900)), NONE);
}

#[test]
fn tiny_kernels_count_unless_they_are_few_fused_or_replayed() {
    assert_eq!(found(looping(Kind::Kernel, 5000, 5 * US, 2 * US)), ["launch_bound at app.c:10 main"]);
    assert_eq!(found(looping(Kind::Kernel, 500, 50 * US, 2 * US)), NONE);
    assert_eq!(found(looping(Kind::Kernel, 2000, 203 * US, 200 * US)), NONE);
    let mut replayed = looping(Kind::Kernel, 5000, 5 * US, 2 * US);
    replayed.recording.cells[0].node = replayed.path(&["app.c:20 main", "<captured at>", "app.c:10 main"]);
    assert_eq!(found(replayed), NONE);
}

#[test]
fn copies_count_if_they_are_many_and_small_or_pageable() {
    let copying = |count: u64, each: u64, pageable| {
        let mut run = looping(Kind::CopyToDevice, count, 100 * MS / count, 90 * MS / count);
        run.add(0, 0, Row { bytes: count * each, ..Row::default() });
        run.recording.cells[0].pageable = pageable;
        found(run)
    };
    assert_eq!(copying(2000, 64, false), ["small_copies at app.c:10 main"]);
    assert_eq!(copying(20, 1 << 24, true), ["pageable_copies at app.c:10 main"]);
    assert_eq!(copying(20, 1 << 24, false), NONE);
}

/// Allocates 50 blocks, one in each step or all at the start, and ends with `live` of them.
fn allocating(frames: &[&str], in_loop: bool, at_peak: u64, live: u64) -> Recorder {
    let mut run = looping(Kind::Kernel, 50, 10 * MS, 10 * MS);
    let cell = run.cell(frames, Kind::DeviceAllocation, "cuMemAlloc");
    (0..50).for_each(|index| {
        run.add(cell, u64::from(in_loop) * index * 10 * MS, Row { count: 1, bytes: 64, ..Row::default() })
    });
    let [at_peak, live] = [at_peak, live].map(|count| vec![Holder { cell, bytes: 64 * count, count }]);
    run.recording.memory.push(Memory {
        allocations: 50,
        peak_bytes: at_peak[0].bytes,
        at_peak,
        live,
        ..Memory::default()
    });
    run
}

#[test]
fn allocations_count_in_a_loop_but_not_in_setting_up() {
    let line = ["app.c:9 main"];
    assert_eq!(found(allocating(&line, true, 1, 0)), ["allocation_in_loop at app.c:9 main"]);
    assert_eq!(found(allocating(&line, true, 50, 50)), ["growing_leak at app.c:9 main"]);
    assert_eq!(found(allocating(&line, false, 50, 0)), NONE);
    assert_eq!(found(allocating(&line, false, 50, 50)), NONE);
}

#[test]
fn a_frameworks_cache_is_no_leak_but_own_code_below_the_framework_can_leak() {
    let torch = "/venv/lib/python3.12/site-packages/torch/nn/modules/module.py:1 call";
    for cache in [
        "libc10_cuda.so!malloc",
        "/v/site-packages/cupy/cuda/memory.so!f",
        "/v/site-packages/jaxlib/xla.so!f",
    ] {
        let run = allocating(&["a.py:1 f", cache], true, 50, 50);
        let memory = analyse([run.clone()]).device_memory.unwrap();
        assert_eq!((memory.leaks.len(), memory.cached[0].bytes, found(run).len()), (0, 3200, 0));
    }
    assert_eq!(
        found(allocating(&["a.py:1 f", torch, "op.cu:5 op"], true, 50, 50)),
        ["growing_leak at op.cu:5 op"]
    );
}

#[test]
fn blocks_of_a_process_that_was_cut_short_are_not_called_leaks() {
    let mut run = allocating(&["app.c:9 main"], true, 50, 50);
    run.status().complete = false;
    let analysis = analyse([run]);
    let memory = analysis.device_memory.unwrap();
    assert_eq!((memory.leaks.len(), memory.live[0].count), (0, 50));
    assert_eq!(analysis.findings[0].title, "Memory that keeps growing");
}

#[test]
fn with_no_waiting_seen_a_rank_among_others_like_it_is_no_straggler() {
    let straggler = |kernels_ms: [u64; 4]| {
        let ranks = kernels_ms.into_iter().zip(0..).map(|(ms, rank)| {
            let mut run = looping(Kind::Kernel, 20, 10 * MS, ms * MS);
            (run.process().pid, run.process().rank) = (rank, Some(rank));
            run
        });
        analyse(ranks).straggler.map(|found| found.process)
    };
    assert_eq!([[3, 5, 9, 5], [3, 5, 9, 8]].map(straggler), [Some(2), None]);
}
