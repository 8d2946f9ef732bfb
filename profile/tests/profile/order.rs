//! Of several findings about the same time, the one that names the cause comes first.

use warpath_profile::Kind;
use warpath_profile::analysis::FindingKind;
use warpath_profile::format::{Memory, Row};
use warpath_profile::testing::Recorder;

use crate::findings::{found, looping, with};
use crate::{MS, US, analyse};

const STEP: &str = "train.py:9 step";

#[test]
fn a_slow_function_comes_before_tiny_kernels_unless_it_is_far_smaller() {
    let first = |us| {
        found(with(
            looping(Kind::Kernel, 10_000, 50 * US, 2 * US),
            &["a.py:3 load"],
            Kind::HostSample,
            us * US,
        ))
        .remove(0)
    };
    assert_eq!([first(3000), first(1000)], ["starved at a.py:3 load", "launch_bound at app.c:10 main"]);
}

#[test]
fn a_slow_function_comes_before_the_wait_that_lays_it_bare_unless_it_is_far_smaller() {
    let waiting = || with(looping(Kind::Kernel, 50, 10 * MS, 6 * MS), &[STEP], Kind::Wait, 6 * MS);
    let first = |us| found(with(waiting(), &["a.py:3 score"], Kind::HostSample, us * US)).remove(0);
    assert_eq!([first(3000), first(1000)], ["starved at a.py:3 score", "wait_in_loop at train.py:9 step"]);
    assert_eq!(found(waiting()), ["wait_in_loop at train.py:9 step"]);
}

#[test]
fn a_small_copy_that_blocks_has_one_finding() {
    let copying = |kind| {
        let mut run = looping(Kind::Kernel, 0, 0, 0);
        let [copy, wait] = [kind, Kind::Wait].map(|kind| run.cell(&[STEP], kind, ""));
        for at in (0..1000).map(|index| index * 200 * US) {
            run.run(copy, at, 100 * US);
            run.run(wait, at, 100 * US);
        }
        found(run)
    };
    assert_eq!(copying(Kind::CopyToDevice), ["small_copies at train.py:9 step"]);
    assert_eq!(copying(Kind::CopyToHost), ["wait_in_loop at train.py:9 step"]);
}

#[test]
fn a_lambda_or_comprehension_counts_for_the_function_that_it_is_written_in() {
    let mut run = looping(Kind::Kernel, 50, 10 * MS, 5 * MS);
    for inner in [&[][..], &["a.py:3 load.<locals>.<genexpr>"], &["a.py:4 load.<locals>.<lambda>"]] {
        run = with(run, &[&["a.py:3 load"], inner].concat(), Kind::HostSample, MS);
    }
    let findings = analyse([run]).findings;
    assert_eq!(
        Vec::from_iter(findings.iter().map(|it| (&*it.line, it.stake_ns))),
        [("a.py:3 load", 150 * MS)]
    );
}

#[test]
fn gaps_too_short_to_sample_count_unless_the_host_was_waiting_through_them() {
    let gappy = || looping(Kind::Kernel, 500, MS, 500 * US);
    assert_eq!(found(gappy()), ["starved at app.c:10 main"]);
    assert_eq!(found(with(gappy(), &["libblas.so!solve"], Kind::Wait, 9900 * US)), [""; 0]);
}

/// The device is idle for half of each of 50 steps, and the first `count` of them allocate.
fn allocating(frames: &[&str], count: u64) -> Recorder {
    let mut run = looping(Kind::Kernel, 50, 10 * MS, 5 * MS);
    let cell = run.cell(frames, Kind::DeviceAllocation, "cuMemAlloc");
    (0..count)
        .for_each(|index| run.add(cell, index * 10 * MS, Row { count: 1, bytes: 64, ..Row::default() }));
    run.recording.memory.push(Memory { allocations: count, ..Memory::default() });
    run
}

#[test]
fn allocations_have_only_the_idle_time_that_their_calls_took() {
    let stake = |call, host_ns| {
        let mut run = allocating(&[], 0);
        let cell = run.cell(&["app.c:9 main"], Kind::DeviceAllocation, call);
        (0..50).for_each(|index| run.add(cell, index * 10 * MS, Row { count: 1, host_ns, ..Row::default() }));
        let once = run.cell(&["app.c:20 main"], Kind::DeviceAllocation, call);
        run.add(once, 200 * MS, Row { count: 1, host_ns: 100 * MS, ..Row::default() });
        let analysis = analyse([run]);
        let finding = analysis.findings.iter().find(|it| it.kind == FindingKind::AllocationInLoop);
        finding.map(|it| it.stake_ns)
    };
    // The device is idle in the 49 gaps between its kernels.
    let stakes = [5 * US, 2 * MS, 9 * MS].map(|each_ns| stake("cuMemAlloc", each_ns));
    assert_eq!(stakes, [None, Some(50 * 2 * MS), Some(49 * 5 * MS)]);
    for call in ["clCreateBuffer", "cuMemAllocManaged", "cuMemCreate"] {
        assert_eq!(stake(call, 5 * US), Some(0), "{call}");
    }
}

#[test]
fn the_time_of_frees_belongs_to_the_finding_about_allocations() {
    let free = ["app.c:12 main", "libcuda.so.1!cuMemFree_v2"];
    let waiting = with(allocating(&["app.c:9 main"], 50), &free, Kind::Wait, 6 * MS);
    assert_eq!(found(waiting), ["allocation_in_loop at app.c:9 main"]);

    let pool = allocating(&[STEP, "libc10_cuda.so!malloc"], 20);
    let unmapping =
        with(pool.clone(), &["train.py:20 tidy", "libcuda.so.1!cuMemUnmap"], Kind::HostSample, 4 * MS);
    assert_eq!(found(unmapping), ["allocation_in_loop at train.py:20 tidy"]);
    let emptied = with(pool, &["train.py:20 tidy", free[1]], Kind::HostSample, 4 * MS);
    assert_eq!(found(emptied.clone()), ["allocation_in_loop at train.py:20 tidy"]);
    let finding = analyse([emptied]).findings.remove(0);
    assert!(finding.advice.contains("empty_cache") && finding.stake_ns == 200 * MS, "{finding:?}");
}
