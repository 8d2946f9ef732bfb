//! Naming the straggler.

use warpath_profile::Kind;
use warpath_profile::analysis::{Analysis, FindingKind, Lateness};
use warpath_profile::testing::Recorder;

use crate::{MS, analyse};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Meeting {
    Nccl,
    Mpi,
    /// In MPI, where the samples of every other rank are missed.
    Patchy,
    /// In MPI, where the samples of all ranks but one are missed.
    Glimpsed,
    /// In a call in which the host is not sampled.
    Unseen,
}

/// Eight ranks that meet after each of 20 steps. Rank 5 takes this much longer on its host and on its device.
fn job(meeting: Meeting, late_host_ms: u64, late_device_ms: u64) -> Analysis {
    analyse((0..8).map(|rank| {
        let mut run = Recorder::new(rank);
        (run.process().rank, run.status().sampled) = (Some(rank), meeting != Meeting::Unseen);
        let prepare = run.cell(&["app.c:1 prepare"], Kind::HostSample, "");
        let solve = run.cell(&["app.c:2 solve"], Kind::Kernel, "stencil");
        let meet = match meeting {
            Meeting::Nccl => run.cell(&["app.c:3 main"], Kind::Kernel, "ncclDevKernel_AllReduce"),
            _ => run.cell(
                &["app.c:3 main", "libmpi.so.40!MPI_Barrier", "libc.so.6!poll"],
                Kind::HostSample,
                "",
            ),
        };
        let late = u64::from(rank == 5) * MS;
        let (host, device) = (MS + late * late_host_ms, 5 * MS + late * late_device_ms);
        let step = (7 + late_host_ms + late_device_ms) * MS;
        for start in (0..20).map(|index| index * step) {
            run.run(solve, start + host, device);
            if meeting != Meeting::Unseen {
                run.run(prepare, start, host);
                let seen = match meeting {
                    Meeting::Patchy => rank % 2 == 1,
                    Meeting::Glimpsed => rank == 1,
                    _ => true,
                };
                run.run(meet, start + host + device, u64::from(seen) * (step - host - device));
            }
        }
        run
    }))
}

fn straggler(analysis: &Analysis) -> Option<(usize, Lateness)> {
    analysis.straggler.map(|found| (found.process, found.lateness))
}

#[test]
fn the_straggler_is_the_rank_that_waits_least() {
    for meeting in [Meeting::Nccl, Meeting::Mpi, Meeting::Patchy] {
        let (host, device) = (job(meeting, 4, 0), job(meeting, 0, 4));
        assert_eq!([&host, &device].map(straggler), [Some((5, Lateness::Host)), Some((5, Lateness::Device))]);
        assert_eq!([&host, &device].map(|job| &job.findings[0].line), ["app.c:1 prepare", "app.c:2 solve"]);
        assert_eq!(straggler(&job(meeting, 0, 0)), None);
    }
}

#[test]
fn a_slow_device_stands_out_where_little_or_no_waiting_is_seen() {
    for meeting in [Meeting::Glimpsed, Meeting::Unseen] {
        assert_eq!(straggler(&job(meeting, 0, 4)), Some((5, Lateness::Device)), "{meeting:?}");
        assert_eq!(straggler(&job(meeting, 0, 0)), None, "{meeting:?}");
    }
}

/// What a rank does in each of its 10 steps, in tenths of a millisecond, and so in milliseconds over the run.
#[derive(Clone, Copy, Default)]
struct Habits {
    loading: u64,
    logging: u64,
    waiting: u64,
    /// Idle time that no sample covers.
    unseen: u64,
    /// The milliseconds between a first kernel and the loop, which begins at the same time in every rank.
    head_start_ms: u64,
}

/// A step ends with a kernel of 5 ms.
fn job_of(habits: &[Habits]) -> Analysis {
    analyse(habits.iter().zip(0..).map(|(habits, rank)| {
        let mut run = Recorder::new(rank);
        (run.process().rank, run.status().sampled) = (Some(rank), true);
        let [load, log, meet] =
            [&["app.c:1 load"][..], &["app.c:2 log"], &["app.c:3 main", "libmpi.so!MPI_Recv"]]
                .map(|path| run.cell(path, Kind::HostSample, ""));
        let solve = run.cell(&["app.c:4 solve"], Kind::Kernel, "stencil");
        let mut now = 1000 * MS;
        run.run(solve, now - habits.head_start_ms * MS, 0);
        for _ in 0..10 {
            for (cell, tenths) in [(load, habits.loading), (log, habits.logging), (meet, habits.waiting)] {
                run.run(cell, now, tenths * MS / 10);
                now += tenths * MS / 10;
            }
            now += habits.unseen * MS / 10;
            run.run(solve, now, 5 * MS);
            now += 5 * MS;
        }
        run
    }))
}

/// Each rank loads for 500 ms, and logs for as much of another 450 ms as it does not wait.
fn waiting(waits_ms: &[u64]) -> Vec<Habits> {
    waits_ms
        .iter()
        .map(|&waiting| Habits { loading: 500, logging: 450 - waiting, waiting, ..Habits::default() })
        .collect()
}

fn words(habits: &[Habits]) -> Option<String> {
    let mut findings = job_of(habits).findings.into_iter();
    let found = findings.find(|finding| finding.kind == FindingKind::Straggler)?;
    Some(format!("{}: {}. {}", found.title, found.line, found.evidence))
}

#[test]
fn the_sentence_gives_every_ranks_wait_and_the_line_that_differs() {
    assert_eq!(
        words(&waiting(&[400, 0, 400])).unwrap(),
        "Rank 1 is the straggler, late on the host: app.c:2 log. At stake: 800 ms (27% of the run). It \
         spends 400 ms longer than the median rank in host code while its GPU is idle. It waits 0 in \
         communication, and the others wait 400 ms."
    );
    assert_eq!(
        words(&waiting(&[35, 445, 0])).unwrap(),
        "Rank 2 is one of 2 stragglers, late on the host: app.c:2 log. At stake: 480 ms (16% of the run). \
         It spends 445 ms longer than the ranks that are on time in host code while its GPU is idle. It \
         waits 0 in communication, and the others wait from 35.0 ms to 445 ms."
    );
    assert_eq!(job_of(&waiting(&[35, 445, 0])).straggler.unwrap().others_wait_ns, 240 * MS);
}

#[test]
fn a_rank_is_not_blamed_while_another_may_be_later() {
    let mut habits = waiting(&[35, 445, 0]);
    (habits[2].logging, habits[2].unseen) = (0, 450);
    assert_eq!(words(&habits), None);
}

#[test]
fn balanced_jobs_have_no_straggler() {
    let alike = Habits { loading: 100, ..Habits::default() };
    assert_eq!(words(&[alike, Habits { head_start_ms: 90, ..alike }]), None, "one began first");
    let missed = [Habits { waiting: 1, ..alike }, Habits { waiting: 1, loading: 40, unseen: 60, ..alike }];
    assert_eq!(words(&missed), None, "samples of one were missed");
    assert_eq!(words(&waiting(&[200, 260, 170, 230])), None, "all wait");
    assert_eq!(words(&waiting(&[0, 0, 400, 0])), None, "one has little to do");
}

#[test]
fn a_rank_that_nobody_waits_for_is_named_if_it_ends_last() {
    let alike = Habits { loading: 100, ..Habits::default() };
    assert_eq!(
        words(&[alike, Habits { logging: 90, ..alike }]).unwrap(),
        "Rank 1 is the straggler, late on the host: app.c:2 log. At stake: 90.0 ms (23% of the run). It \
         spends 90.0 ms longer than the median rank in host code while its GPU is idle."
    );
}

#[test]
fn a_slow_start_makes_no_straggler() {
    let job = analyse((0..2).map(|rank| {
        let mut run = Recorder::new(rank);
        (run.process().rank, run.status().sampled) = (Some(rank), true);
        let [first, solve] =
            ["first", "stencil"].map(|name| run.cell(&["app.c:4 solve"], Kind::Kernel, name));
        let path = [&["app.c:1 load"][..], &["app.c:3 main", "libmpi.so!MPI_Recv"]][rank as usize];
        let starting = run.cell(path, Kind::HostSample, "");
        run.run(first, 0, MS);
        run.run(starting, MS, 499 * MS);
        (500..1000).for_each(|ms| run.run(solve, ms * MS, MS));
        run
    }));
    assert_eq!((job.processes[1].peer_wait_ns, straggler(&job)), (499 * MS, None));
}

#[test]
fn communication_that_overlaps_computing_is_not_exposed() {
    let mut run = Recorder::new(1);
    let [solve, reduce] =
        ["stencil", "ncclDevKernel_AllReduce"].map(|name| run.cell(&[], Kind::Kernel, name));
    run.run(solve, 0, 10 * MS);
    run.run(reduce, 7 * MS, 5 * MS);
    let process = analyse([run]).processes.remove(0);
    assert_eq!((process.compute_ns(), process.exposed_communication_ns()), (10 * MS, 2 * MS));
}

#[test]
fn computations_that_overlap_one_another_hide_no_communication() {
    let mut run = Recorder::new(1);
    for (name, start, length) in [("left", 0, 10), ("right", 0, 10), ("ncclDevKernel_AllReduce", 7, 5)] {
        let cell = run.cell(&[], Kind::Kernel, name);
        run.run(cell, start * MS, length * MS);
    }
    run.recording.usage[0].exposed_ns = 2 * MS as i64;
    let process = analyse([run]).processes.remove(0);
    assert_eq!((process.compute_ns(), process.exposed_communication_ns()), (10 * MS, 2 * MS));
}
