//! Idle time is put down to its cause, and nothing is advised that the user could not act on.

use warpath_profile::format::{Row, Thread};
use warpath_profile::testing::Recorder;
use warpath_profile::{Cause, Kind};

use crate::findings::{looping, with};
use crate::{MS, US, analyse};

const NONE: [&str; 0] = [];
const MAIN: &str = "train.py:9 main";
const LOADER: &str = "/v/site-packages/torch/utils/data/dataloader.py:700 _BaseDataLoaderIter.__next__";
const POOL: &str =
    "/v/site-packages/torch/utils/data/dataloader.py:1200 _MultiProcessingDataLoaderIter._try_get_data";
const PYTHON: &str = "/usr/bin/python3.12!PyEval_RestoreThread";

fn found(runs: impl IntoIterator<Item = Recorder>) -> Vec<String> {
    let findings = analyse(runs).findings.into_iter();
    findings.map(|it| format!("{} at {}", it.cause.map_or(it.kind.name(), Cause::name), it.line)).collect()
}

fn evidence(run: Recorder) -> String {
    analyse([run]).findings.remove(0).evidence
}

/// A device that is idle for 5 ms in every 10.
fn half_idle() -> Recorder {
    looping(Kind::Kernel, 51, 10 * MS, 5 * MS)
}

fn sampled_at(frames: &[&str]) -> Recorder {
    with(half_idle(), frames, Kind::HostSample, 5 * MS)
}

#[test]
fn a_loader_is_named_with_the_code_that_it_runs() {
    let here = sampled_at(&[MAIN, LOADER, "data.py:4 decode"]);
    assert_eq!(found([here.clone()]), ["data_loader at data.py:4 decode"]);
    assert!(
        evidence(here).ends_with("It runs in this process, and spends 100% of that in data.py:4 decode.")
    );

    let in_worker =
        |run, line, ms| with(run, &[MAIN, LOADER, POOL, "<worker process>", line], Kind::HostSample, ms * MS);
    let workers = in_worker(in_worker(half_idle(), "data.py:11 collate", 4), "data.py:4 decode", 1);
    assert_eq!(found([workers.clone()]), ["data_loader at data.py:11 collate"]);
    assert!(evidence(workers).ends_with("Its workers spend 80% of their time in data.py:11 collate."));

    let unseen = sampled_at(&[MAIN, LOADER, POOL, "libc.so.6!poll"]);
    assert_eq!(found([unseen.clone()]), ["data_loader at train.py:9 main"]);
    assert!(evidence(unseen).ends_with("It has worker processes."));
}

#[test]
fn with_no_samples_a_loaders_range_counts_for_what_the_device_cannot_have_hidden() {
    let loading = |busy_ms, loading_ms| {
        let mut run = looping(Kind::Kernel, 51, 10 * MS, busy_ms * MS);
        let cell =
            run.cell(&[MAIN], Kind::Range, "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__");
        (0..50).for_each(|step| run.run(cell, step * 10 * MS, loading_ms * MS));
        let findings = analyse([run]).findings;
        findings.iter().find(|it| it.cause == Some(Cause::DataLoader)).map(|it| it.stake_ns / MS)
    };
    assert_eq!([loading(1, 9), loading(8, 7)], [Some(450 - 51), None]);
}

#[test]
fn a_compilation_is_not_blamed_on_the_wait_beside_it() {
    let mut run = looping(Kind::Kernel, 0, 0, 0);
    let wait = run.cell(&[MAIN], Kind::Wait, "cuStreamSynchronize");
    let compiler = [MAIN, "/v/site-packages/torch/_dynamo/convert_frame.py:900 _compile"];
    let build = run.cell(&compiler, Kind::Build, "torch.compile of f in train.py");
    let sample = run.cell(&compiler, Kind::HostSample, "");
    let mut now = 0;
    for step in 1..200 {
        run.run(0, now, 2 * MS);
        run.run(wait, now, 2 * MS);
        now += 2050 * US;
        if step % 50 == 0 {
            [build, sample].into_iter().for_each(|cell| run.run(cell, now, 30 * MS));
            now += 30 * MS;
        }
    }
    assert_eq!(found([run.clone()]), ["compile at train.py:9 main"]);
    assert!(evidence(run).ends_with("Over the whole run, torch.compile of f in train.py ran 3 times."));
}

#[test]
fn a_drivers_builds_count_in_a_loop_or_if_they_fill_the_run() {
    assert_eq!(
        found([with(half_idle(), &["app.c:5 rebuild"], Kind::Build, 4 * MS)]),
        ["build at app.c:5 rebuild"]
    );
    let building_first = |builds: u64, each_ms: u64| {
        let mut run = looping(Kind::Kernel, 0, 0, 0);
        let cell = run.cell(&["app.c:5 setup"], Kind::Build, "clBuildProgram");
        (0..builds).for_each(|index| run.run(cell, index * each_ms * MS, each_ms * MS));
        (0..70).for_each(|index| run.run(0, (builds * each_ms + index) * MS, 900 * US));
        found([run])
    };
    assert_eq!(building_first(14, 500), ["build at app.c:5 setup"]);
    assert_eq!(building_first(1, 2000), NONE);
    assert_eq!(building_first(20, 20), NONE);
}

#[test]
fn only_the_interpreters_own_wait_on_a_condition_is_the_gil() {
    let waiting = with(
        half_idle(),
        &["serve.py:13 chat", PYTHON, "libc.so.6!pthread_cond_timedwait"],
        Kind::HostSample,
        4 * MS,
    );
    for held_us in [50, 900] {
        let both = with(waiting.clone(), &["serve.py:9 rank_words"], Kind::HostSample, held_us * US);
        assert_eq!(found([both.clone()]), ["gil at serve.py:9 rank_words"]);
        assert!(evidence(both).ends_with("holding it, and serve.py:13 chat waited longest."));
    }
    // The thread that holds it never launches, so only the launching line is seen running.
    let mut unseen = with(waiting, &["serve.py:13 chat"], Kind::HostSample, 450 * US);
    unseen.recording.cells[0].node = unseen.path(&["serve.py:13 chat"]);
    assert_eq!(found([unseen.clone()]), ["gil at serve.py:13 chat"]);
    assert!(evidence(unseen).ends_with("so look at the others."));
    let in_library = sampled_at(&[MAIN, PYTHON, "libpool.so!join", "libc.so.6!pthread_cond_timedwait"]);
    assert_eq!(found([in_library]), ["starved at train.py:9 main"]);
}

#[test]
fn a_checkpoint_is_neither_the_loop_nor_a_wait_in_one_and_counts_only_if_the_loop_goes_on() {
    let mut run = sampled_at(&["train.py:4 load"]);
    let save = ["train.py:12 main", "/v/site-packages/torch/serialization.py:900 save"];
    for (line, first) in [(1, 0), (2, 1)] {
        let copy =
            run.cell(&[save[0], save[1], &format!("libc10.so!a.cpp:{line} copy")], Kind::CopyToHost, "");
        for at in (first..40).step_by(2).map(|index| (506 + 5 * index) * MS) {
            run.add(copy, at, Row { wait_ns: MS, bytes: 1 << 20, ..Row::default() });
        }
    }
    (0..40).for_each(|index| run.run(2 + index as u32 % 2, (506 + 5 * index) * MS, MS));
    assert_eq!(found([run.clone()]), ["starved at train.py:4 load"]);
    (0..10).for_each(|step| run.run(0, (705 + 10 * step) * MS, 5 * MS));
    assert_eq!(found([run]), ["starved at train.py:4 load", "checkpoint at train.py:12 main"]);
}

#[test]
fn a_rank_that_others_wait_for_in_gloo_is_named() {
    let rank = |rank, frames: &[&str]| {
        let mut run = sampled_at(frames);
        (run.process().pid, run.process().rank) = (rank, Some(rank));
        run
    };
    let gloo =
        ["libtorch_cpu.so!gloo::transport::tcp::UnboundBuffer::waitRecv()", "libc.so.6!pthread_cond_wait"];
    let job = [rank(0, &gloo), rank(1, &["train.py:6 load"])];
    assert_eq!(analyse(job.clone()).findings[0].title, "Rank 1 is the straggler, late on the host");
    assert_eq!(found(job), ["collective at train.py:6 load"]);
    assert_eq!(found([rank(0, &[MAIN, "libmpi.so!MPI_Allreduce"])]), ["collective at train.py:9 main"]);
}

#[test]
fn a_thread_that_waits_is_a_cause_only_if_it_ends_the_gaps() {
    let mut run = sampled_at(&[MAIN, "libc.so.6!epoll_wait"]);
    assert_eq!(found([run.clone()]), ["starved at train.py:9 main"]);
    run.recording.threads.push(Thread { tid: 2, name: 0 });
    run.recording.cells[1].thread = 1;
    assert_eq!(found([run.clone()]), NONE);
    // That it ends a long gap at another time changes nothing.
    let late = run.cell(&[MAIN], Kind::Kernel, "last");
    run.recording.cells[late as usize].thread = 1;
    run.add(late, 900 * MS, Row { count: 1, idle_before_ns: 200 * MS, ..Row::default() });
    assert!(analyse([run]).entries[1].parked);
    assert_eq!(found([sampled_at(&[MAIN, "libtorch_cpu.so!torch::autograd::ReadyQueue::pop()"])]), NONE);
}

#[test]
fn a_wait_counts_only_if_the_users_line_asks_for_it() {
    let waiting = |frames: &[&str], us| {
        found([with(looping(Kind::Kernel, 50, 10 * MS, 9200 * US), frames, Kind::Wait, us * US)])
    };
    let advised = ["wait_in_loop at train.py:9 main"];
    assert_eq!(waiting(&[MAIN, "/v/site-packages/torch/cuda/__init__.py:9 synchronize"], 9200), advised);
    assert_eq!(waiting(&[MAIN, "libopencv_core.so!cv::ocl::finish()"], 9200), advised);
    assert_eq!(waiting(&[MAIN, "libopencv_imgproc.so!cv::resize()"], 9200), NONE);
    assert_eq!(waiting(&[MAIN, "/v/site-packages/transformers/utils.py:9 generate"], 9200), NONE);
    assert_eq!(waiting(&["libgromacs.so!do_force"], 9200), NONE);
    // The first is too short to matter. In the second, the device is idle while the host still waits.
    assert_eq!([waiting(&[MAIN], 200), waiting(&[MAIN], 9900)], [NONE; 2]);
}

#[test]
fn the_cost_of_tracing_is_taken_out_of_the_stake_of_tiny_kernels() {
    let launching = |period_us| looping(Kind::Kernel, 10_001, period_us * US, 2 * US);
    let judged = |run| {
        let analysis = analyse([run]);
        let finding = &analysis.findings[0];
        (finding.cause, finding.stake_ns / MS, analysis.tracing_idle_ns().map(|ns| ns / MS))
    };
    assert_eq!(judged(launching(10)), (None, 54, Some(25)));
    assert_eq!(judged(launching(5)), (Some(Cause::Profiler), 25, Some(25)));
    for (period_us, tracing_ms) in [(8, 25), (16, 39), (50, 70)] {
        let mut from_python = launching(period_us);
        from_python.recording.cells[0].node = from_python.path(&["app.py:3 main"]);
        let (cause, _, estimated) = judged(from_python);
        assert_eq!((cause, estimated), (None, Some(tracing_ms)));
    }
    let mut unmeasured = launching(5);
    unmeasured.recording.devices[0].backend = unmeasured.name("hip");
    assert_eq!(judged(unmeasured), (None, 30, None));
    assert_eq!(analyse([looping(Kind::Kernel, 1000, MS, MS)]).tracing_idle_ns(), Some(0));
}

#[test]
fn host_time_is_put_down_to_a_librarys_own_function_and_never_to_glue() {
    let in_library = |run, function: &str, ms| {
        let library = |name| format!("/v/site-packages/lightgbm/lib_lightgbm.so!{name}");
        let [entry, last] = ["LGBM_BoosterUpdateOneIter", function].map(library);
        with(run, &[MAIN, "libffi.so.8!ffi_call", &entry, &last], Kind::HostSample, ms * MS)
    };
    let run = in_library(in_library(half_idle(), "LightGBM::DataPartition::Split(int)", 4), "Gradients", 1);
    assert!(evidence(run).ends_with("mostly in LightGBM::DataPartition::Split."));
    for glue in
        ["[vdso]!__vdso_clock_gettime", "core::hint::black_box", "pybind11::cpp_function::dispatcher()"]
    {
        let run = sampled_at(&["spin", glue]);
        assert_eq!(found([run.clone()]), ["starved at spin (app)"]);
        assert!(evidence(run).ends_with("while this function ran."), "{glue}");
    }
}
