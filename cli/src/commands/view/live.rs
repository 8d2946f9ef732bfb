//! `warpath view --live`: the last seconds of a running program, over and over.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::Context;
use serde::Serialize;
use warpath_profile::report::page::{Data, Sources};
use warpath_profile::{Filter, Process};
use warpath_protocol::control::LIVE_SECONDS;

use super::followed::{Followed, Snapshot};
use super::server::Server;
use super::{browser, page};
use crate::terminal::say;

const REFRESH: Duration = Duration::from_secs(1);
/// How long the last update stays on offer once a page has it, for any other pages.
const FAREWELL: Duration = Duration::from_millis(2500);
/// How long a page that is offline is waited for at the end. A browser may let a hidden page ask only once a minute.
const PATIENCE: Duration = Duration::from_secs(90);
/// The fewest time buckets that are shown. Those of a whole run's folder widen as it goes on.
const MIN_BUCKETS: u64 = 16;
const SECOND_NS: u64 = 1_000_000_000;

#[derive(Serialize)]
struct Update {
    data: Data,
    seconds: u64,
    ended: bool,
}

/// Serves a page of the program's latest state, until the program ends or the user interrupts.
pub fn serve(followed: &mut Followed, port: u16, filter: &Filter, sources: &Sources) -> anyhow::Result<()> {
    let mut snapshot = followed.snapshot()?;
    let first = page::compress(&update(&snapshot, filter, sources))?;
    let server = Server::start(port, first).with_context(|| format!("cannot listen on port {port}"))?;
    say(format_args!("live at {}; Ctrl-C stops it", server.url()));

    // Any user can read a browser's command line, so the token reaches it through a private file.
    let mut signpost = tempfile::Builder::new().prefix("warpath-").suffix(".html").tempfile()?;
    writeln!(signpost, "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url={}\">", server.url())?;
    browser::open(signpost.path());

    let mut spent = Duration::ZERO;
    while !snapshot.ended {
        // A large profile refreshes less often, rather than take a whole core from its program.
        let pause = REFRESH.saturating_sub(spent).max(spent.min(5 * REFRESH));
        if followed.is_interrupted_within(pause) {
            return Ok(());
        }
        let began = Instant::now();
        snapshot = followed.snapshot()?;
        server.publish(page::compress(&update(&snapshot, filter, sources))?);
        spent = began.elapsed();
    }
    say("the program has ended");
    see_pages_off(followed, &server);
    Ok(())
}

/// Keeps the last update on offer until the pages have it, or seem to have been closed.
fn see_pages_off(followed: &Followed, server: &Server) {
    if followed.is_interrupted_within(FAREWELL) || !server.is_page_behind() {
        return;
    }
    say(format_args!(
        "waiting up to {} s for the page to fetch the last figures; Ctrl-C stops it",
        PATIENCE.as_secs()
    ));
    let deadline = Instant::now() + PATIENCE;
    while server.is_page_behind() && Instant::now() < deadline {
        if followed.is_interrupted_within(REFRESH) {
            return;
        }
    }
    followed.is_interrupted_within(FAREWELL);
}

fn update(Snapshot { profile, ended }: &Snapshot, filter: &Filter, sources: &Sources) -> Update {
    let chosen: Vec<_> =
        profile.processes.iter().filter(|process| filter.has_process(process.pid, process.rank)).collect();
    let latest = |of: fn(&Process) -> u64| chosen.iter().copied().map(of).max().unwrap_or(0);
    let now_ns = latest(Process::end_ns);
    let least_ns = latest(|process| MIN_BUCKETS.saturating_mul(1 << process.bucket_shift));
    let seconds = LIVE_SECONDS.max(least_ns.div_ceil(SECOND_NS));
    let from_ns = now_ns.saturating_sub(seconds.saturating_mul(SECOND_NS));

    let data = Data::live(profile, filter, from_ns, sources);
    Update { data, seconds, ended: *ended }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use warpath_profile::testing::Recorder;
    use warpath_profile::{Kind, Profile};

    use super::*;

    #[test]
    fn an_update_holds_only_the_last_seconds() {
        let dir = tempfile::tempdir().unwrap();
        let mut process = Recorder::new(1);
        for (name, second) in [("first", 2), ("early", 5), ("late", 20), ("last", 40)] {
            let cell = process.cell(&["a.py:1 f"], Kind::Kernel, name);
            process.run(cell, second * SECOND_NS, SECOND_NS);
        }
        process.write(dir.path()).unwrap();
        let snapshot = Snapshot { profile: Profile::open(dir.path()).unwrap(), ended: false };
        let data = json!(update(&snapshot, &Filter::default(), &Sources::none()).data);
        let names: Vec<_> = data["operations"].as_array().unwrap().iter().map(|one| &one["name"]).collect();
        // The gap after the early kernel reaches into those seconds.
        assert_eq!(names, ["early", "late", "last"]);
        assert_eq!([&data["start"], &data["end"]], [11 * SECOND_NS, 41 * SECOND_NS]);
    }

    #[test]
    fn quiet_seconds_are_no_cause_for_a_warning_but_a_filter_that_matches_nothing_is() {
        let (dir, mut process) = (tempfile::tempdir().unwrap(), Recorder::new(1));
        let cell = process.cell(&["a.py:1 f"], Kind::Kernel, "early");
        process.run(cell, 0, SECOND_NS);
        process.status().elapsed_ns = 100 * SECOND_NS;
        process.write(dir.path()).unwrap();
        let snapshot = Snapshot { profile: Profile::open(dir.path()).unwrap(), ended: true };
        let warnings = |choose: fn(&mut Filter)| {
            let mut filter = Filter::default();
            choose(&mut filter);
            json!(update(&snapshot, &filter, &Sources::none()).data)["verdict"]["warnings"].to_string()
        };
        assert_eq!([warnings(|_| ()), warnings(|filter| filter.device = Some("0".into()))], ["[]"; 2]);
        assert!(
            warnings(|filter| filter.range = Some("stpe".into())).contains("--range stpe matches nothing")
        );
        assert!(warnings(|filter| filter.pids = vec![2]).contains("No process matches"));
    }

    #[test]
    fn an_update_of_a_history_is_on_the_wall_clock() {
        let dir = tempfile::tempdir().unwrap();
        let mut process = Recorder::new(1);
        process.process().start_unix_ns = 600 * SECOND_NS;
        process.write_period(dir.path(), 60_000, true).unwrap();
        let snapshot = Snapshot { profile: Profile::open(dir.path()).unwrap(), ended: false };
        let data = json!(update(&snapshot, &Filter::default(), &Sources::none()).data);
        assert_eq!(data["clock"]["origin"], 600_000.0);
    }
}
