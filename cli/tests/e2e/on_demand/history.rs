//! Runs that keep a history, and stretches of them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use super::attach::await_report;
use super::{PROGRAM, Server};
use crate::harness::{Profile, Program, Run, Sandbox, WARPATH, eventually, number};

const DYING_RENAME: Program = Program::new("dying_rename.c").with_flags(&["-shared", "-fPIC"]);
const ENDINGS: Program = Program::new("endings.c");

/// A moment that lies well between what happened before and what follows.
fn pause() -> String {
    sleep(Duration::from_millis(150));
    let now = Timestamp::now().to_string();
    sleep(Duration::from_millis(150));
    now
}

fn json(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    serde_json::from_str(&sandbox.warpath(&[arguments, &["--json"]].concat()).run().assert_success().stdout)
        .unwrap()
}

fn report(sandbox: &Sandbox, flags: &[&str]) -> Value {
    json(sandbox, &[&["report", "profile"], flags].concat())
}

fn kernels(report: &Value) -> u64 {
    let operations = report["operations"].as_array().unwrap().iter();
    operations.filter(|operation| operation["kind"] == "kernel").map(|kernel| number(&kernel["count"])).sum()
}

#[test]
fn the_newest_stretch_of_a_running_history_has_its_idle_time() {
    let (sandbox, mut running) = PROGRAM.scenario(&["steady"]).with(&["--rotate", "100ms"]).start();
    running.await_line("ready");
    sleep(Duration::from_millis(500));
    let from = Timestamp::now().to_string();
    let usage = eventually("the stretch has work", || {
        let run = sandbox.warpath(&["report", "profile", "--json", "--from", &from]).run();
        serde_json::from_str::<Value>(&run.stdout).ok().filter(|report| kernels(report) >= 20)
    })["usage"]
        .clone();
    // The program sleeps for 5 ms after each two kernels.
    assert!(number(&usage["idle_ns"]) >= 20_000_000, "{usage}");
    running.finish().assert_success();
}

/// The starts of the periods that have a folder, in order.
fn periods(sandbox: &Sandbox) -> Vec<u64> {
    sandbox.list("profile/periods").iter().filter_map(|name| name.parse().ok()).collect()
}

/// The room that the periods take, of which some may go meanwhile.
fn disk_bytes(sandbox: &Sandbox) -> u64 {
    let folders = periods(sandbox).into_iter().map(|start| sandbox.path(&format!("profile/periods/{start}")));
    let files = folders.flat_map(|folder| {
        fs::read_dir(&folder).into_iter().flatten().flatten().map(|file| file.path()).chain([folder])
    });
    files.filter_map(|file| file.metadata().ok()).map(|found| found.blocks() * 512).sum()
}

#[test]
fn every_command_takes_a_stretch_of_the_clock_and_gets_just_its_work() {
    let mut server = Server::start(&["--rotate", "50ms", "-t"]);
    let first = pause();
    server.work(20);
    let second = pause();
    server.work(300);
    let profile = server.finish();
    profile.assert_all_attributed(2 * 327);
    assert_eq!((profile.processes().len(), &profile.json["warnings"]), (1, &Value::Array(vec![])));
    assert!(profile.run.stderr.contains("This is the history from "), "{}", profile.run.stderr);
    let sandbox = &profile.sandbox;

    let middle = ["--from", &first, "--to", &second];
    let stretches: [&[&str]; 3] = [&["--to", &first], &middle, &["--from", &second]];
    assert_eq!(stretches.map(|flags| kernels(&report(sandbox, flags))), [14, 40, 600]);
    // The time of day is enough, in the zone that the user is in.
    let [from, to] = [&first, &second].map(|time| {
        (time.parse::<Timestamp>().unwrap() + Duration::from_secs(5 * 3600 + 1800))
            .strftime("%T%.f")
            .to_string()
    });
    let export =
        ["export", "profile", "--from", &from, "--to", &to, "--format=csv", "--table=timeline", "-o-"];
    let table = sandbox.warpath(&export).env("TZ", "IST-5:30").run();
    assert_eq!(table.assert_success().stdout.lines().filter(|line| line.contains("kernel")).count(), 40);

    let sides = ["--before-from", &first, "--before-to", &second, "--after-from", &second];
    let diff = json(sandbox, &[&["diff", "profile", "--metric", "count"], &sides[..]].concat());
    assert_eq!([&diff["total"]["before"], &diff["total"]["after"]], [40, 600]);

    assert!(diff["after"]["warnings"].to_string().contains("and the other stretch"), "{diff}");

    profile.report(&["--from", "2200-01-01 03:12"]).assert_refused("profile holds the time from ");
    profile.report(&["--to", "2001-01-01"]).assert_refused("nothing is left from before 2001-01-01 00:00:00");
}

#[test]
fn no_operation_is_lost_or_counted_twice_at_a_boundary() {
    let (sandbox, mut running) = PROGRAM.scenario(&["requests"]).with(&["--rotate", "10ms"]).start();
    running.await_line("ready");
    let ready = periods(&sandbox).len();
    eventually("many periods", || (periods(&sandbox).len() > ready + 40).then_some(()));
    let profile = sandbox.into_profile(running.finish());
    let served: u64 = profile.run.assert_success().stdout.lines().last().unwrap().parse().unwrap();
    profile.assert_all_attributed(2 * served);
    assert_eq!(profile.memory("device"), [served, served, 0, 32768]);
    assert_eq!(profile.entries("/ranges").sum("count"), served);

    let figures = |report: &Value| {
        [kernels(report), number(&report["usage"]["busy_ns"]), number(&report["usage"]["idle_ns"])]
    };
    let edges = periods(&profile.sandbox).split_off(ready).into_iter().skip(5).step_by(7).take(5);
    let edges: Vec<_> = edges.map(|ms| Timestamp::from_millisecond(ms as i64).unwrap().to_string()).collect();
    let between = edges.windows(2).map(|ends| vec!["--from", &ends[0], "--to", &ends[1]]);
    let stretches = between.chain([vec!["--to", &edges[0]], vec!["--from", &edges[4]]]);
    let parts: Vec<_> = stretches.map(|flags| figures(&report(&profile.sandbox, &flags))).collect();
    let sums: [u64; 3] = std::array::from_fn(|at| parts.iter().map(|part| part[at]).sum());
    assert_eq!((sums, sums[0]), (figures(&profile.json), 2 * served), "{parts:?}");
}

#[test]
fn a_stretch_has_its_own_peak_and_its_share_of_a_long_gap() {
    let (sandbox, mut running) = PROGRAM.scenario(&["spikes"]).with(&["--rotate", "50ms"]).start();
    let mut hold =
        |bytes: u64| (running.tell(&bytes.to_string()), running.await_line(&format!("held {bytes}")));
    hold(9000);
    await_report(&sandbox, |report| {
        report["memory"]["device"]["peak_bytes"] == 9000 && report["memory"]["device"]["frees"] == 1
    });
    let (from, to) = (pause(), pause());
    // A gap is stored whole once it lasts for 1,024 buckets, which are 4 ms wide here.
    sleep(Duration::from_secs(4));
    hold(2000);
    let profile = sandbox.into_profile(running.finish());
    let peak = |flags: &[&str]| number(&report(&profile.sandbox, flags)["memory"]["device"]["peak_bytes"]);
    assert_eq!([peak(&[]), peak(&["--to", &from]), peak(&["--from", &to])], [9000, 9000, 2000]);
    let quiet = report(&profile.sandbox, &["--from", &from, "--to", &to]);
    let [from, to] = [from, to].map(|time| time.parse::<Timestamp>().unwrap().as_nanosecond() as u64);
    assert_eq!((kernels(&quiet), number(&quiet["usage"]["idle_ns"])), (0, to - from));
}

#[test]
fn workers_that_come_and_go_leave_only_what_is_kept_even_without_the_launcher() {
    let script = "kill -KILL $PPID; for worker in 1 2 3; do echo $worker | \"$0\" worker $worker; sleep 0.4; done; \
                  echo 50 | \"$0\" worker 4; echo done";
    let sandbox = Sandbox::new();
    let words = ["sh", "-c", script, &PROGRAM.built()];
    let mut running = sandbox.profiled(&["--rotate", "50ms", "--keep", "300ms"], &words).start();
    eventually("the last worker", || running.wait().stdout.contains("done").then_some(()));
    let profile = sandbox.into_profile(running.finish());
    assert_eq!(profile.processes().len(), 1);
    assert_eq!(profile.sandbox.list("profile").iter().filter(|name| name.ends_with("recording")).count(), 0);
    assert!(periods(&profile.sandbox).len() <= 7);
    profile.assert_warns("was deleted, as --keep asked");
    profile.report(&["--to", "100ms"]).assert_refused("--keep has deleted what came before");
}

#[test]
fn a_size_bounds_the_recordings_and_timelines_of_all_processes_together() {
    let options = ["--rotate", "20ms", "--keep", "400kB", "-t"];
    let (sandbox, mut running) = PROGRAM.scenario(&["pool"]).with(&options).start();
    (0..3).for_each(|_| running.tell("0"));
    (0..3).for_each(|worker| running.await_line(&format!("{worker} did 1")));
    for round in 1..=30 {
        running.tell("20");
        (0..3).for_each(|worker| running.await_line(&format!("{worker} did {}", 1 + 20 * round)));
        sleep(Duration::from_millis(30));
    }
    let profile = sandbox.into_profile(running.finish());
    // A sweep leaves room for one more period like the last, which a busier one overruns.
    assert!((200_000..450_000).contains(&disk_bytes(&profile.sandbox)), "{}", disk_bytes(&profile.sandbox));
    profile.assert_warns("was deleted, as --keep asked");
    assert_eq!(profile.json["missing"], Value::Array(vec![]));
}

/// Kills a server before the first or the second rename of a rotation, once it has made 14 launches.
fn killed_in_a_rotation(at: &str, more: &[(&'static str, &str)]) -> Profile {
    let scenario = PROGRAM.scenario(&["server"]).with(&["--rotate", "100ms"]).env("DIE_AT", at);
    let scenario = more.iter().fold(scenario, |scenario, (name, value)| scenario.env(name, value));
    let (sandbox, mut running) = scenario.env("LD_PRELOAD", &DYING_RENAME.built()).start();
    running.tell("7");
    running.await_line("0 did 7");
    await_report(&sandbox, |report| kernels(report) == 14);
    fs::write(sandbox.path("doomed"), "").unwrap();
    let outcome = running.wait();
    assert_eq!(outcome.status.signal(), Some(libc::SIGKILL));
    let drafts =
        periods(&sandbox).into_iter().flat_map(|start| sandbox.list(&format!("profile/periods/{start}")));
    assert_eq!(drafts.filter(|name| name.ends_with(".recording.draft")).count(), 1);
    let program = fs::read_to_string(sandbox.path("pid")).unwrap().parse().unwrap();
    eventually("the program to die", || warpath_profile::launcher::running(program).is_none().then_some(()));
    sandbox.into_profile(outcome)
}

#[test]
fn a_kill_in_the_middle_of_a_rotation_loses_no_period_and_is_said() {
    for at in ["1", "2"] {
        let finished = killed_in_a_rotation(at, &[]);
        finished.assert_warns("The program was ended by signal 9");
        let unfinished = killed_in_a_rotation(at, &[("DIE_WITH_PARENT", "1")]);
        unfinished.assert_warns("The recording was cut short");
        unfinished.assert_warns("The run was not seen to end");
        for profile in [finished, unfinished] {
            assert_eq!((kernels(&profile.json), profile.accounting().attributed), (14, 14));
        }
    }
}

#[test]
fn the_launcher_finishes_a_history_that_its_process_could_not() {
    for ending in [&["drops_privileges"][..], &["drops_privileges", "killed"]] {
        let profile = ENDINGS.scenario(ending).with(&["--rotate", "50ms"]).profile_any_end();
        assert_eq!((kernels(&profile.json), profile.accounting().attributed), (60, 63), "{ending:?}");
    }
}

/// Serves requests with its history on a small disk of its own, which is filled and then perhaps freed.
/// Gives the profile, and how many requests were served.
fn on_a_disk_that_fills(is_freed: bool) -> (Profile, u64) {
    let script = r#"
        set -e; mkdir disk; mount -t tmpfs -o size=20m tmpfs disk
        steer() {
            read -r _; cat /dev/zero >disk/filler 2>/dev/null || echo full >&3
            read -r _ || return 0
            rm disk/filler; echo freed >&3; read -r _ || true
        }
        { steer | "$0" run -q -o disk/profile --rotate 50ms -- "$1" requests; } 3>&1
        cp -r disk/profile profile"#;
    let namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, WARPATH, &PROGRAM.built()];
    let sandbox = Sandbox::new();
    let mut running = sandbox.command(&namespace).start();
    running.await_line("ready");
    for answer in &["full", "freed"][..=usize::from(is_freed)] {
        running.tell("");
        running.await_line(answer);
        // Both the process and the launcher try to write meanwhile.
        sleep(Duration::from_millis(1500));
    }
    let profile = sandbox.into_profile(running.finish());
    let served = profile.run.assert_success().stdout.lines().last().unwrap().parse().unwrap();
    (profile, served)
}

#[test]
#[ignore = "second tier: needs the right to make namespaces"]
fn a_disk_that_is_full_for_a_while_costs_a_history_nothing() {
    let (profile, served) = on_a_disk_that_fills(true);
    profile.assert_all_attributed(2 * served);
    assert_eq!((kernels(&profile.json), &*profile.run.stderr), (2 * served, ""));
    assert_eq!(profile.json["missing"], Value::Array(vec![]));
}

#[test]
#[ignore = "second tier: needs the right to make namespaces"]
fn a_disk_that_stays_full_is_named_as_the_cause_of_what_is_missing() {
    let (profile, served) = on_a_disk_that_fills(false);
    assert!(kernels(&profile.json) < 2 * served);
    assert!(profile.run.stderr.contains("No space left on device"), "{}", profile.run.stderr);
    profile.assert_warns("the disk was full or failing");
}

#[test]
fn a_window_into_a_history_is_exact_and_takes_nothing_from_it() {
    let mut server = Server::start(&["--rotate", "30ms"]);
    let window = server.window(&server.launcher(), 11);
    window.assert_all_attributed(22);
    server.finish().assert_all_attributed(36);
}

#[test]
fn a_light_history_counts_the_kernels_of_each_stretch() {
    let mut server = Server::start(&["--light", "--delay", "0", "--rotate", "50ms"]);
    (0..40).for_each(|_| server.work(1000));
    // Calls that were only counted are booked when the monitor next wakes.
    await_report(&server.sandbox, |report| kernels(report).abs_diff(80_014) <= 2);
    let middle = pause();
    (0..100).for_each(|_| server.work(1000));
    let profile = server.finish();
    profile.assert_warns("Figures are estimates");
    let stretches: [&[&str]; 3] = [&[], &["--to", &middle], &["--from", &middle]];
    let counts = stretches.map(|flags| kernels(&report(&profile.sandbox, flags)));
    // Each of the two kernels' estimates is rounded.
    assert!(
        counts.iter().zip([280_014, 80_014, 200_000]).all(|(got, all)| got.abs_diff(all) <= 2),
        "{counts:?}"
    );
}

#[test]
#[ignore = "second tier: it takes a minute"]
fn thousands_of_periods_take_no_more_memory_descriptors_or_disk() {
    const PERIOD_MS: u64 = 10;
    let options = ["--rotate", "10ms", "--keep", "2s", "--keep", "2MB", "-t"];
    // The monitor's stores of the latest operations and gaps are bounded, but take their pages only as they are first
    // used. The bursts use most of both. If a late burst doubles one, the requests need two minutes to use the rest.
    let (sandbox, mut running) = PROGRAM.scenario(&["requests", "600"]).with(&options).start();
    running.await_line("ready");
    let pids = [fs::read_to_string(sandbox.path("pid")).unwrap().parse().unwrap(), running.pid().as_raw()];
    // The clerks have tables of descriptors of their own, and each may have one file open.
    let usage = |pid| {
        let process = procfs::process::Process::new(pid).unwrap();
        let tables =
            process.tasks().unwrap().flatten().map(|task| format!("/proc/{pid}/task/{}/fd", task.tid));
        let descriptors = tables.filter_map(|table| fs::read_dir(table).ok()).map(Iterator::count).max();
        (process.status().unwrap().rssanon.unwrap(), descriptors.unwrap())
    };
    // A leak of 150 bytes for each period never gives seven samples in a row that are flat.
    let is_flat = |samples: &[[(u64, usize); 2]]| {
        samples.last_chunk::<7>().is_some_and(|[early, later @ ..]| {
            later.iter().all(|now| now.iter().zip(early).all(|(now, early)| now.0 <= early.0 + 512))
        })
    };
    let mut samples = Vec::new();
    while !is_flat(&samples) {
        assert!(samples.len() < 50, "memory keeps growing: {samples:?}");
        sleep(Duration::from_millis(600 * PERIOD_MS));
        samples.push(pids.map(usage));
        assert!(samples.len() < 3 || disk_bytes(&sandbox) < 2_100_000);
        let live = report(&sandbox, &[]);
        let losses =
            live["missing"].as_array().unwrap().iter().filter(|missing| missing["kind"] != "running");
        assert!(kernels(&live) > 0 && losses.count() == 0, "{}", live["warnings"]);
    }
    let newest = periods(&sandbox).into_iter().rev().nth(1).unwrap();
    let folder = format!("profile/periods/{newest}");
    let file = sandbox.list(&folder).into_iter().find(|name| name.ends_with(".recording")).unwrap();
    let heading = warpath_profile::launcher::Heading::of(&sandbox.path(&format!("{folder}/{file}")));
    let rotations = heading.period.unwrap().number;
    println!("{rotations} rotations; kB and descriptors of the program and the launcher: {samples:?}");
    assert!(rotations > 2000);
    // A sample may catch a process with a few files open for a moment. What it leaks shows in all later ones.
    for process in 0..pids.len() {
        let fewest = |samples: &[[(u64, usize); 2]]| samples.iter().map(|usage| usage[process].1).min();
        assert!(fewest(&samples[samples.len() - 3..]) <= Some(samples[1][process].1 + 1));
    }
    sandbox.into_profile(running.finish()).run.assert_success();
}
