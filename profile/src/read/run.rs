//! Compares a folder's recordings with what the launchers say that the run did, to find what is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use warpath_format::{RUN_FILE, writer_of};
use warpath_protocol::job::Ranks;

use super::{Ending, Manifest, Roll};
use crate::model::{Filter, Missing, MissingKind};
use crate::text::{count, counted, list, named_ranks};

/// No job has more ranks. A manifest that claims more is not believed, so that listing them takes bounded memory.
const MAX_RANKS: u32 = 1 << 24;

/// A run as its launchers describe it, beside the recordings that are there.
#[derive(Default)]
pub(super) struct Run {
    dir: PathBuf,
    manifest: Manifest,
    /// Why the manifest could not be read.
    damage: Option<Missing>,
    /// The name of each recording in the folder, and its rank if that can be read.
    present: BTreeMap<String, Option<u32>>,
}

impl Run {
    /// Reads the manifest. Do so before listing the recordings, or it might name one that was written after the listing.
    pub(super) fn read(dir: &Path) -> Run {
        let run = Run { dir: dir.to_owned(), ..Run::default() };
        match Manifest::read(dir) {
            Ok(manifest) => Run { manifest, ..run },
            Err(error) if error.kind() == ErrorKind::NotFound => run,
            Err(error) => {
                let sentence =
                    format!("How the run ended is not known, as {RUN_FILE} cannot be read: {error}.");
                Run { damage: Some(Missing::new(MissingKind::File, sentence)), ..run }
            }
        }
    }

    pub(super) fn holding(self, present: BTreeMap<String, Option<u32>>) -> Run {
        Run { present, ..self }
    }

    pub(super) fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// What the part that a filter chooses lacks. A failure counts on any rank, as it disturbs the others.
    pub(super) fn missing(&self, filter: &Filter) -> Vec<Missing> {
        let [started, running, troubled] = [Roll::Started, Roll::Running, Roll::Troubled]
            .map(|roll| BTreeSet::from_iter(roll.ranks(&self.dir)));
        let mut missing = Vec::from_iter(self.damage.clone());
        missing.extend(self.endings(&troubled));
        missing.extend(self.not_ended(&started, &running));
        missing.extend(self.gone(filter, started.len()));
        missing.extend(self.absent_ranks(filter, &started, &running));
        missing.extend(self.left_out_on_request(&started));
        missing
    }

    fn endings(&self, troubled: &BTreeSet<u32>) -> Vec<Missing> {
        let (mut failures, mut unrecorded) = (BTreeMap::<String, Vec<u32>>::new(), BTreeSet::new());
        let of_ranks = troubled.iter().map(|&rank| (Some(rank), Ending::of_rank(&self.dir, rank).ok()));
        for (rank, ending) in [(None, Some(self.manifest.ending.clone()))].into_iter().chain(of_ranks) {
            let failure = match &ending {
                Some(Ending { signal: Some(signal), .. }) => Some(format!("was ended by signal {signal}")),
                Some(Ending { exit_code: Some(code), .. }) if *code != 0 => {
                    Some(format!("exited with code {code}"))
                }
                Some(_) => None,
                None => Some("did not end well".to_owned()),
            };
            failure.into_iter().for_each(|failure| failures.entry(failure).or_default().extend(rank));
            unrecorded.extend(ending.into_iter().flat_map(|ending| ending.unrecorded));
        }
        let failures = failures.into_iter().map(|(failure, ranks)| {
            let place = if ranks.is_empty() { String::new() } else { format!(" on {}", named_ranks(&ranks)) };
            Missing::new(MissingKind::Failed, format!("The program {failure}{place}."))
                .with_count(number(&ranks))
        });
        let unrecorded = unrecorded
            .into_iter()
            .map(|line| Missing::new(MissingKind::Work, format!("Work may be missing: {line}.")));
        failures.chain(unrecorded).collect()
    }

    fn not_ended(&self, started: &BTreeSet<u32>, running: &BTreeSet<u32>) -> Option<Missing> {
        let ranks = Vec::from_iter(running.iter().copied());
        let place = match self.manifest.ended {
            _ if !ranks.is_empty() => format!(" on {}", named_ranks(&ranks)),
            Some(false) if started.is_empty() => String::new(),
            _ => return None,
        };
        let sentence = format!(
            "The run was not seen to end{place}: it goes on, or warpath was killed or could not write to the disk."
        );
        Some(Missing::new(MissingKind::Running, sentence).with_count(number(&ranks)))
    }

    /// The recordings that the run left, and that are no longer there.
    fn gone(&self, filter: &Filter, launchers: usize) -> Vec<Missing> {
        let Some(left) = &self.manifest.recordings else { return Vec::new() };
        let gone = left.iter().filter(|&(name, &rank)| {
            !self.present.contains_key(name)
                && filter.has_process(writer_of(name.as_ref()).unwrap_or(0), rank)
        });
        let (ranked, unranked): (Vec<_>, Vec<_>) = gone.partition(|(_, rank)| rank.is_some());
        let ranks = Vec::from_iter(BTreeSet::from_iter(ranked.iter().filter_map(|(_, rank)| **rank)));
        let of_ranks = number(&ranks).map(|number| {
            let all = BTreeSet::from_iter(left.values().flatten()).len().max(launchers) as u64;
            let (all, ranks) = (counted(all, "rank"), named_ranks(&ranks));
            let sentence =
                format!("The folder has lost the recording of {} of {all}: {ranks}.", count(number));
            Missing::new(MissingKind::Rank, sentence).with_count(Some(number))
        });
        let files = number(&unranked).map(|number| {
            let (files, names) = (counted(number, "recording"), list(unranked.iter().map(|(name, _)| name)));
            let sentence = format!("The folder has lost {files} that the run wrote: {names}.");
            Missing::new(MissingKind::File, sentence).with_count(Some(number))
        });
        of_ranks.into_iter().chain(files).collect()
    }

    /// The ranks of the job that never came, and those that came and cannot be shown to have used no GPU.
    fn absent_ranks(
        &self,
        filter: &Filter,
        started: &BTreeSet<u32>,
        running: &BTreeSet<u32>,
    ) -> Vec<Missing> {
        let picked = self.manifest.ranks.as_deref().and_then(|ranks| ranks.parse::<Ranks>().ok());
        let recorded = BTreeSet::from_iter(self.present.values().flatten());
        let is_wanted = |rank: &u32| {
            let is_chosen = filter.pids.is_empty() && filter.has_process(0, Some(*rank));
            is_chosen
                && !recorded.contains(rank)
                && picked.as_ref().is_none_or(|picked| picked.contains(*rank))
        };
        let size = self.manifest.size.unwrap_or(0).min(MAX_RANKS);
        let strangers = Vec::from_iter((0..size).filter(|rank| !started.contains(rank)).filter(is_wanted));
        let strangers = number(&strangers).map(|number| {
            let (all, ranks) = (counted(size.into(), "rank"), named_ranks(&strangers));
            let sentence =
                format!("{} of {all} never used this folder: {ranks}. Do all hosts share it?", count(number));
            Missing::new(MissingKind::Rank, sentence).with_count(Some(number))
        });
        let is_in_doubt = self.manifest.recordings.is_none() && running.is_empty() && !recorded.is_empty();
        let silent = Vec::from_iter(started.iter().copied().filter(|rank| is_in_doubt && is_wanted(rank)));
        let silent = number(&silent).map(|number| {
            // An older release stored neither `--ranks` nor which ranks used a GPU.
            let kind =
                if self.manifest.ended.is_some() { MissingKind::Rank } else { MissingKind::Unclassified };
            let (all, ranks) = (counted(started.len() as u64, "rank"), named_ranks(&silent));
            let sentence = format!("There is no recording of {} of {all}: {ranks}.", count(number));
            Missing::new(kind, sentence).with_count(Some(number))
        });
        strangers.into_iter().chain(silent).collect()
    }

    fn left_out_on_request(&self, started: &BTreeSet<u32>) -> Vec<Missing> {
        let Manifest { coverage, duration_ms, ranks, ended, .. } = &self.manifest;
        let window = (!coverage.is_from_start() || duration_ms.is_some()).then(|| {
            Missing::new(MissingKind::Window, "Recording was on for only a part of the run.").as_requested()
        });
        let ranks = ranks.as_ref().map(|ranks| {
            if self.present.is_empty() && *ended == Some(true) {
                let choices = match self.manifest.job {
                    Some(_) => {
                        format!("The job had {}", named_ranks(&Vec::from_iter(started.iter().copied())))
                    }
                    None => "Outside a parallel job, a process is rank 0".to_owned(),
                };
                let sentence =
                    format!("`run --ranks {ranks}` matched no process that used a GPU. {choices}.");
                return Missing::new(MissingKind::NoMatch, sentence);
            }
            Missing::new(MissingKind::Rank, format!("Only the ranks {ranks} were recorded.")).as_requested()
        });
        window.into_iter().chain(ranks).collect()
    }
}

/// How many there are, if any.
fn number<T>(items: &[T]) -> Option<u64> {
    Some(items.len() as u64).filter(|&number| number > 0)
}
