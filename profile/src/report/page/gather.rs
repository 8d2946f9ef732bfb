//! Gathering all that a page shows, one process at a time.

use std::path::Path;

use serde::Serialize;

use super::Sources;
use super::member::Member;
use super::process::{self, ProcessData};
use super::tables::{Interner, Tables};
use super::verdict::Verdict;
use crate::analysis::{Analyser, Query};
use crate::model::{Audit, Catalog, Filter, Missing, MissingKind, Process, Selector};
use crate::read::{Error, Options, Profile, Reader, Stretch};
use crate::report::snapshot::EVIDENT_WHILE_LIVE;
use crate::text::{shell_word, shown, zone_offset_seconds};

/// Processes after this many are merged into one.
const MAX_MEMBERS: usize = 64;

/// Processes are also merged into one once the page has this many cells.
const MAX_CELLS: usize = 300_000;

/// Time buckets are widened until the page has no more rows than this, or one for each cell.
const MAX_ROWS: usize = 250_000;

/// The histories of memory are thinned in the same way, until they hold no more changes than this, or one for each cell.
const MAX_CHANGES: usize = 400_000;

/// All that a page shows.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    /// The name of the profile's folder.
    name: String,
    /// The command line chose only a part of the profile.
    narrowed: bool,
    /// The period that is covered, on the profile's clock.
    start: u64,
    end: u64,
    /// Present for a history, whose times are shown on the wall clock.
    clock: Option<Clock>,
    /// The command that exports the timeline, if there is one.
    timeline_command: Option<String>,
    verdict: Verdict,
    processes: Vec<ProcessData>,
    #[serde(flatten)]
    tables: Tables,
}

/// How the profile's clock lies on the wall clock.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Clock {
    /// Its zero, in milliseconds since the Unix epoch.
    origin: f64,
    /// How many seconds the zone of whoever made the page is ahead of UTC. Commands take their times in that zone.
    zone_offset: i32,
}

impl Clock {
    fn of(stretch: &Stretch) -> Clock {
        Clock {
            origin: stretch.origin_unix_ns as f64 / 1e6,
            zone_offset: zone_offset_seconds(stretch.unix_ns.end),
        }
    }
}

impl Data {
    /// Reads the chosen part of a profile. `progress` is told how many processes are done, and how many there are.
    pub fn read(
        dir: &Path,
        options: &Options,
        filter: &Filter,
        sources: &Sources,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Data, Error> {
        let mut reader = Reader::open(dir, options)?;
        reader.retain(filter);
        reader.require_match()?;
        let mut gatherer = Gatherer::new(filter, reader.remaining());
        reader.visit(progress, |catalog, process| {
            gatherer.add(catalog, process);
            Ok::<_, Error>(())
        })?;
        let clock = reader.stretch().as_ref().map(Clock::of);
        let (catalog, missing) = reader.finish()?;
        Ok(Data { clock, ..gatherer.finish(dir, &catalog, missing, sources) })
    }

    /// The chosen part of a running program's profile, from a time on.
    pub fn live(profile: &Profile, filter: &Filter, from_ns: u64, sources: &Sources) -> Data {
        let chosen = profile.processes.iter().filter(|process| filter.has_process(process.pid, process.rank));
        let gatherer = Gatherer::new(&filter.since(from_ns), chosen.clone().count());
        let (mut gatherer, mut audit) =
            (Gatherer { evident: &EVIDENT_WHILE_LIVE, ..gatherer }, Audit::new(filter));
        for process in chosen {
            gatherer.add(&profile.catalog, process);
            audit.add(&profile.catalog, process);
        }
        let missing = profile.missing_under(filter);
        let mut data = gatherer.finish(&profile.dir, &profile.catalog, missing.clone(), sources);
        // The user's own filter may have a typo. That cannot be told while there is no work for it to match.
        let account = audit.finish(&profile.catalog, missing);
        if !account.has(MissingKind::Nothing) && !account.has(MissingKind::NoWork) {
            let unmatched = account.reasons(|kind| kind == MissingKind::NoMatch);
            data.verdict.warnings.extend(unmatched.as_deref().map(shown));
        }
        Data { clock: profile.stretch.as_ref().map(Clock::of), ..data }
    }

    /// The sentences about filters that match nothing.
    pub fn unmatched(&self) -> Option<&str> {
        self.verdict.unmatched.as_deref()
    }

    /// How many files have lines of their text in the page.
    pub fn quoted_files(&self) -> usize {
        self.tables.quoted_files()
    }
}

/// Gathers [`Data`] from processes that need not stay in memory.
struct Gatherer {
    selector: Selector,
    /// The analysis of all processes together. With only one, its own serves.
    whole: Option<Analyser>,
    members: Vec<Member>,
    has_timeline: bool,
    /// The kinds of warning that the page leaves out.
    evident: &'static [MissingKind],
}

impl Gatherer {
    /// Starts on at most this many processes.
    fn new(filter: &Filter, processes: usize) -> Gatherer {
        Gatherer {
            selector: Selector::new(filter),
            whole: (processes != 1).then(|| Analyser::new(Query::of(filter), processes)),
            members: Vec::new(),
            has_timeline: false,
            evident: &[],
        }
    }

    /// Adds a process that the filter chooses.
    fn add(&mut self, catalog: &Catalog, process: &Process) {
        if let Some(whole) = &mut self.whole {
            whole.add(catalog, process);
        }
        self.has_timeline |= process.timelines.iter().any(|(file, _)| file.is_file());
        let earlier = self.members.split_last().map_or(&[][..], |(_, earlier)| earlier);
        if earlier.len() < MAX_MEMBERS && earlier.iter().map(Member::cells).sum::<usize>() < MAX_CELLS {
            self.members.push(Member::new(process, self.selector.filter()));
        }
        if let Some(member) = self.members.last_mut() {
            member.absorb(catalog, process, &mut self.selector);
        }
        while self.members.iter().map(Member::rows).sum::<usize>() > MAX_ROWS {
            let loose = self.members.iter_mut().filter(|member| member.rows() > member.cells());
            let Some(largest) = loose.max_by_key(|member| member.rows()) else { break };
            largest.widen_rows();
        }
        let ledgers = self.members.iter_mut().flat_map(|member| &mut member.memory);
        let mut histories: Vec<_> = ledgers.filter_map(|ledger| ledger.history.as_mut()).collect();
        while histories.iter().map(|history| history.size()).sum::<usize>() > MAX_CHANGES {
            let Some(largest) = histories.iter_mut().max_by_key(|history| history.size()) else { break };
            largest.widen();
        }
    }

    /// Draws the conclusions and reads the source lines. `missing` is what the profile as a whole lacks.
    fn finish(self, dir: &Path, catalog: &Catalog, missing: Vec<Missing>, sources: &Sources) -> Data {
        let filter = self.selector.filter();
        let mut interner = Interner::new(catalog);
        // Source files are held against the start of the run, which in a history may be long before the first process.
        let began = self
            .members
            .iter()
            .map(|member| member.start_unix_ns.saturating_sub(member.start_ns))
            .min()
            .unwrap_or(0);
        // The verdict on a lone process is that on the whole profile.
        let shared = if self.whole.is_none() { missing.clone() } else { Vec::new() };
        let describe = |member| ProcessData::of(member, catalog, &mut interner, shared.clone(), self.evident);
        let mut processes: Vec<_> = self.members.into_iter().map(describe).collect();
        process::tell_apart(&mut processes);
        let verdict = match (self.whole, processes.first()) {
            (Some(whole), _) => Verdict::of(&whole.finish(catalog, missing), catalog, self.evident),
            (None, only) => only.map(|only| only.verdict.clone()).unwrap_or_default(),
        };
        let end = processes.iter().map(|process| process.end).max().unwrap_or(0);
        let start = processes.iter().map(|process| process.start).min().unwrap_or(0);
        let name =
            dir.canonicalize().ok().and_then(|dir| Some(dir.file_name()?.to_string_lossy().into_owned()));
        let folder = shell_word(&shown(&dir.to_string_lossy())).to_string();
        Data {
            narrowed: filter.limits_paths()
                || filter.limits_time()
                || filter.device.is_some()
                || !(filter.pids.is_empty() && filter.ranks.is_empty()),
            start: filter.from_ns.map_or(start, |from| from.max(start).min(end)),
            end: filter.to_ns.map_or(end, |to| to.min(end)),
            clock: None,
            timeline_command: self
                .has_timeline
                .then(|| format!("warpath export {folder} --format perfetto -o trace.pftrace")),
            name: shown(&name.unwrap_or_default()),
            verdict,
            processes,
            tables: interner.finish(sources, began),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use warpath_format::{Change, Failure, Kind, Memory};

    use super::*;
    use crate::testing::Recorder;

    #[test]
    fn processes_that_are_merged_keep_their_latest_failed_allocations() {
        let dir = tempfile::tempdir().unwrap();
        for pid in 1..=200 {
            let mut recorder = Recorder::new(pid);
            recorder.process().start_unix_ns += u64::from(pid);
            let cell = recorder.cell(&["a.py:1 f"], Kind::DeviceAllocation, "call");
            let failure = Failure { cell, bytes: pid.into(), time_ns: pid.into(), ..Failure::default() };
            recorder.recording.memory.push(Memory {
                failed: 1,
                failures: vec![failure],
                ..Memory::default()
            });
            recorder.write(dir.path()).unwrap();
        }
        let data =
            json!(Data::live(&Profile::open(dir.path()).unwrap(), &Filter::default(), 0, &Sources::none()));
        let failures = &data["processes"][MAX_MEMBERS]["deviceMemory"]["failures"];
        let sizes = failures.as_array().unwrap().iter().map(|failure| failure["bytes"].as_u64().unwrap());
        assert_eq!(Vec::from_iter(sizes), Vec::from_iter(137..=200));
    }

    #[test]
    fn a_history_with_too_many_changes_gets_wider_buckets() {
        let mut recorder = Recorder::new(1);
        for line in 0..4000 {
            let cell = recorder.cell(&[&format!("a.py:{line} f")], Kind::DeviceAllocation, "call");
            recorder.recording.changes.extend((0..120).map(|bucket| Change { cell, bucket, bytes: 1 }));
        }
        recorder.recording.memory.push(Memory::default());
        recorder.status().elapsed_ns = 120 << recorder.recording.bucket_shift;
        let dir = tempfile::tempdir().unwrap();
        recorder.write(dir.path()).unwrap();
        let profile = Profile::open(dir.path()).unwrap();

        let mut gatherer = Gatherer::new(&Filter::default(), 1);
        gatherer.add(&profile.catalog, &profile.processes[0]);
        assert_eq!(gatherer.members[0].memory[0].history.as_ref().unwrap().size(), 4000 * 59);
    }
}
