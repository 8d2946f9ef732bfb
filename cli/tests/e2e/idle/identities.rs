//! The identities of `docs/metrics.md`, checked in every view under filters that are drawn from a seed.

use std::collections::BTreeSet;
use std::fs;

use fastrand::Rng;
use serde_json::Value;
use warpath_profile::analysis::{Analyser, Query, Stage, TreeRow};
use warpath_profile::format::{Device, Thread};
use warpath_profile::testing::Recorder;
use warpath_profile::{Kind, Metric, Profile};

use crate::harness::{Run, Sandbox, number};

const VIEWS: [&str; 7] = ["summary", "top-down", "bottom-up", "kernels", "memory", "idle", "waits"];
const METRICS: [&str; 6] = ["gpu-time", "count", "idle", "wait", "samples", "queued"];
const MS: u64 = 1_000_000;

/// Checks the profile in a sandbox. It has ranges called `step`, and kernels called `tick`.
pub fn check(sandbox: &Sandbox, random: &mut Rng) {
    let report = |flags: &str| {
        let words: Vec<_> = ["report", "profile"].into_iter().chain(flags.split_whitespace()).collect();
        sandbox.warpath(&words).env("COLUMNS", "200").run().assert_success().stdout.clone()
    };
    let sums = |filter: &str| Sums::of(&serde_json::from_str(&report(&format!("--json {filter}"))).unwrap());
    let json: Value = serde_json::from_str(&report("--json")).unwrap();
    let (whole, processes) = (Sums::of(&json), list(&json["processes"]));
    assert!(whole.busy > 0 && whole.idle > 0 && whole.waited > 0, "{whole:?}");
    for process in processes {
        let passed = number(&process["elapsed_ns"]) * list(&process["devices"]).len() as u64;
        assert!(number(&process["busy_ns"]) + number(&process["idle_ns"]) <= passed, "{process:#}");
    }

    // Each of these divides the profile, so its parts add up to the whole.
    let end = processes.iter().map(|process| number(&process["elapsed_ns"])).min().unwrap();
    let (early, late) = (random.u64(end / 4..end / 2), random.u64(end / 2..end * 3 / 4));
    let periods =
        [format!("--to {early}ns"), format!("--from {early}ns --to {late}ns"), format!("--from {late}ns")];
    let each = |flag: &str, entries: &[Value], key: &str| {
        let values = entries.iter().map(|entry| &entry[key]).filter(|value| !value.is_null());
        Vec::from_iter(BTreeSet::from_iter(values.map(|value| format!("{flag} {value}").replace('"', ""))))
    };
    let devices = each("--device", list(&json["operations"]), "device");
    let pids = each("--process", processes, "pid");
    for parts in [&periods[..], &devices, &pids] {
        let parts: Vec<_> = parts.iter().map(|filter| (filter, sums(filter))).collect();
        parts.iter().for_each(|(filter, part)| part.assert_idle_is_all_charged(filter));
        let total = |figure: fn(&Sums) -> u64| parts.iter().map(|(_, part)| figure(part)).sum::<u64>();
        for figure in [
            |sums: &Sums| sums.busy,
            |sums: &Sums| sums.idle,
            |sums: &Sums| sums.sampled,
            |sums: &Sums| sums.gpu,
        ] {
            assert_eq!(total(figure), figure(&whole), "{parts:#?}");
        }
    }
    assert_eq!(periods.iter().map(|period| sums(period).waited).sum::<u64>(), whole.waited);
    whole.assert_idle_is_all_charged("");

    let threads = each("--thread", list(&json["operations"]), "thread");
    let mut pick = |filters: &[String]| random.choice(filters).unwrap().clone();
    let (period, device, thread) = (pick(&periods), pick(&devices), pick(&threads));
    let mixed = format!("{} {} --focus tick", pick(&periods), pick(&devices));
    for filter in ["", &period, &device, &thread, &pick(&pids), "--range step", &mixed] {
        for view in VIEWS {
            let (metric, top) = (random.choice(METRICS).unwrap(), random.usize(1..8));
            let flags = format!("--view {view} --metric {metric} --top {top} {filter}");
            assert_shares_add_up(&report(&flags), view, &flags);
        }
    }
    assert_branches_add_up(&Profile::open(&sandbox.path("profile")).unwrap(), random);
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// A report's totals, in nanoseconds.
#[derive(Debug)]
struct Sums {
    busy: u64,
    idle: u64,
    gpu: u64,
    idle_before: u64,
    idle_after: u64,
    sampled: u64,
    waited: u64,
}

impl Sums {
    fn of(json: &Value) -> Sums {
        let sum = |name: &str, key: &str| list(&json[name]).iter().map(|entry| number(&entry[key])).sum();
        let usage = |key: &str| {
            let phases = ["startup", "steady", "teardown"].map(|phase| json["phases"][phase][key].as_u64());
            let whole = number(&json["usage"][key]);
            assert!(
                phases[0].is_none() || phases.iter().flatten().sum::<u64>() == whole,
                "{}",
                json["phases"]
            );
            assert_eq!(sum("processes", key), whole);
            whole
        };
        Sums {
            busy: usage("busy_ns"),
            idle: usage("idle_ns"),
            gpu: sum("operations", "gpu_ns"),
            idle_before: sum("operations", "idle_before_ns"),
            idle_after: sum("operations", "idle_after_ns"),
            sampled: sum("samples", "host_ns"),
            waited: sum("operations", "wait_ns"),
        }
    }

    fn assert_idle_is_all_charged(&self, filter: &str) {
        assert_eq!([self.idle_before, self.idle_after], [self.idle; 2], "{filter}: {self:?}");
        assert!(self.sampled <= self.idle, "{filter}: {self:?}");
    }
}

/// A share as it is printed, to within half a point.
fn share(word: &str) -> Option<f64> {
    match word.trim_matches(['(', ')', '.', ',', ';']) {
        "<1%" => Some(0.0),
        ">99%" => Some(100.0),
        word => word.strip_suffix('%')?.parse().ok(),
    }
}

fn assert_shares_add_up(text: &str, view: &str, flags: &str) {
    assert!(text.split_whitespace().filter_map(share).all(|share| share <= 100.0), "{flags}:\n{text}");
    let tables = text.split("\n\n").filter(|table| table.lines().next().unwrap_or("").contains("  share  "));
    // A branch is a part of the row above it.
    let shares = |table: &str| {
        let rows = table.lines().filter(|row| !row.contains("─ "));
        Vec::from_iter(rows.filter_map(|row| row.split(' ').find_map(share)))
    };
    let tables: Vec<Vec<f64>> = match view {
        // Their rows are nested: see `assert_branches_add_up`.
        "top-down" | "bottom-up" => return,
        "kernels" => vec![tables.flat_map(shares).collect()],
        _ => tables.map(shares).collect(),
    };
    for shares in tables {
        let sum: f64 = shares.iter().sum();
        assert!(
            sum == 0.0 || (sum - 100.0).abs() <= shares.len() as f64 / 2.0,
            "{flags}: {shares:?}\n{text}"
        );
    }
}

fn assert_branches_add_up(profile: &Profile, random: &mut Rng) {
    for &metric in Metric::ALL {
        let mut query = Query::default();
        query.metric = metric;
        let mut analyser = Analyser::new(query, profile.processes.len());
        profile.processes.iter().for_each(|process| analyser.add(&profile.catalog, process));
        let (analysis, top) = (analyser.finish(&profile.catalog, Vec::new()), random.usize(1..30));
        for rows in [analysis.top_down(&profile.catalog, top), analysis.bottom_up(&profile.catalog, top, top)]
        {
            let level = |rows: &[TreeRow], depth| -> u64 {
                let below = rows.iter().take_while(|row| row.depth >= depth);
                below.filter(|row| row.depth == depth).map(|row| row.value).sum()
            };
            assert_eq!(level(&rows, 0), analysis.total(metric, Stage::Whole), "{metric}");
            for (at, row) in rows.iter().enumerate() {
                assert!(
                    [0, row.value].contains(&level(&rows[at + 1..], row.depth + 1)),
                    "{metric}: {rows:#?}"
                );
            }
        }
    }
}

/// A rank with two threads and two devices, whose work overlaps, and pauses for anything up to half a second.
fn restless_rank(rank: u32, random: &mut Rng) -> Recorder {
    const PATHS: [&[&str]; 4] = [
        &["app.c:1 main", "[step]", "app.c:10 solve"],
        &["app.c:2 main", "[step]", "app.c:20 load"],
        &["app.c:3 main", "app.c:20 load"],
        &["app.c:20 load"],
    ];
    let mut run = Recorder::new(100 + 10 * rank);
    (run.process().rank, run.status().sampled) = (Some(rank), true);
    run.recording.threads.push(Thread { tid: 101 + 10 * rank, ..run.recording.threads[0] });
    run.recording.devices.push(Device { ordinal: 1, ..run.recording.devices[0] });
    for device in 0..2 {
        let mut cells = |kind, name| {
            PATHS.map(|path| {
                let id = run.cell(path, kind, name);
                let cell = &mut run.recording.cells[id as usize];
                (cell.thread, cell.device) = (random.u32(..2), (kind != Kind::Wait).then_some(device));
                id
            })
        };
        let work =
            [cells(Kind::Kernel, "tick"), cells(Kind::Kernel, "spin"), cells(Kind::CopyToHost, "read")];
        let (samples, waits) = (cells(Kind::HostSample, ""), cells(Kind::Wait, "finish"));
        let (mut start, mut free) = (0, 0);
        for turn in 0..random.u32(20..200) {
            let mut span = || {
                let longest = [MS / 10, 5 * MS, 5 * MS, 500 * MS][random.usize(..4)];
                random.u64(1..longest)
            };
            let (pause, length) = (span(), span());
            start += pause;
            if turn > 0 && start > free {
                run.run(samples[random.usize(..4)], free, random.u64(..=start - free));
            }
            run.run(work[random.usize(..3)][random.usize(..4)], start, length);
            run.run(waits[random.usize(..4)], start, random.u64(..length));
            free = free.max(start + length);
        }
    }
    run
}

#[test]
fn the_identities_hold_for_jobs_with_several_ranks_threads_and_devices() {
    for seed in 0..4 {
        let (sandbox, random) = (Sandbox::new(), &mut Rng::with_seed(seed));
        fs::create_dir(sandbox.path("profile")).unwrap();
        for rank in 0..random.u32(1..4) {
            restless_rank(rank, random).write(&sandbox.path("profile")).unwrap();
        }
        check(&sandbox, random);
    }
}
