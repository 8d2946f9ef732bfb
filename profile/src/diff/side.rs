//! One of the two profiles.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use warpath_format::{Kind, Space};
use warpath_protocol::job::Ranks;

use super::{Error, Settings};
use crate::analysis::{Analyser, Analysis, Query};
use crate::model::{Account, Catalog, Metric, Missing, MissingKind};
use crate::read::{Reader, Stretch};
use crate::text::{duration, named_ranks};

/// One of the two profiles.
pub struct Side {
    /// Its folder.
    pub dir: PathBuf,
    /// The part that was read, if it is a history.
    pub stretch: Option<Stretch>,
    /// The ranks that its run was asked to record, if not all were.
    picked: Option<Ranks>,
    pub(super) catalog: Catalog,
    pub(super) analysis: Analysis,
    /// The same processes and period with every path, if some were chosen. Steps are counted there.
    unfocused: Option<Analysis>,
    /// The share by which its totals may be off because a period's edges lie on those of time buckets.
    pub(super) doubt: f64,
}

impl Side {
    pub(super) fn read(
        dir: &Path,
        settings: &Settings,
        progress: &dyn Fn(usize, usize),
    ) -> Result<Side, Error> {
        let mut reader = Reader::open(dir, &settings.options)?;
        let picked = reader.manifest().ranks.as_deref().and_then(|ranks| ranks.parse().ok());
        reader.retain(&settings.filter);
        let (chosen, stretch) = (reader.remaining(), reader.stretch());
        let query = Query { filter: settings.filter.clone(), metric: settings.metric(), all_frames: false };
        let mut unfocused = settings.filter.limits_paths().then(|| {
            let filter = settings.filter.on_all_paths();
            Analyser::new(Query { filter, ..query.clone() }, chosen)
        });
        let mut analyser = Analyser::new(query, chosen);
        let mut bucket_ns = 0;
        reader.visit(progress, |catalog, process| {
            analyser.add(catalog, process);
            unfocused.iter_mut().for_each(|analyser| analyser.add(catalog, process));
            bucket_ns = bucket_ns.max(1u64 << process.bucket_shift);
            Ok::<_, Error>(())
        })?;
        if !settings.demands_whole() {
            reader.require_match()?;
        }
        let (catalog, missing) = reader.finish()?;
        let mut analysis = analyser.finish(&catalog, missing);
        let unfocused = unfocused.map(|analyser| analyser.finish(&catalog, Vec::new()));

        unmeasured(&analysis, settings.metric())
            .into_iter()
            .for_each(|missing| analysis.missing.add(missing));
        let mut doubt = 0.0;
        if settings.steady && analysis.steady_from_ns().is_some() {
            let span_ns = analysis.usage(settings.stage()).span_ns() / analysis.devices().max(1);
            let edges = 2 * analysis.steady_periods_ns().len().max(1)
                - usize::from(analysis.steady_to_ns().is_none());
            let rounded_ns = bucket_ns.saturating_mul(edges as u64);
            doubt = rounded_ns as f64 / span_ns.max(rounded_ns) as f64;
        } else if settings.steady {
            let sentence =
                "It has no start-up or teardown to tell from a steady state, so all of it is compared.";
            analysis.missing.add(Missing::new(MissingKind::Remark, sentence));
        }
        Ok(Side { dir: dir.to_owned(), stretch, picked, catalog, analysis, unfocused, doubt })
    }

    /// All that it lacks.
    pub fn missing(&self) -> &Account {
        &self.analysis.missing
    }

    /// Notes the ranks that only the other profile has, whose share of its totals would pass for a change.
    pub(super) fn hold_against(&mut self, other: &Side) {
        let (ours, theirs) = (self.working_ranks(), other.working_ranks());
        // Its own account says best why a rank, or all work, is absent.
        if ours.is_empty() || self.missing().has(MissingKind::Rank) {
            return;
        }
        let is_picked = |rank: &u32| self.picked.as_ref().is_none_or(|picked| picked.contains(*rank));
        let (lacked, left_out): (Vec<_>, Vec<_>) = theirs.difference(&ours).copied().partition(is_picked);
        if !lacked.is_empty() {
            let sentence =
                format!("It has no GPU work of {}, and the other profile has.", named_ranks(&lacked));
            self.analysis
                .missing
                .add(Missing::new(MissingKind::Rank, sentence).with_count(Some(lacked.len() as u64)));
        }
        if !left_out.is_empty() {
            let sentence =
                format!("`run --ranks` left out {}, which the other profile has.", named_ranks(&left_out));
            self.analysis.missing.add(Missing::new(MissingKind::Remark, sentence));
        }
    }

    /// Notes it if both are stretches of histories, and their lengths would pass for a change.
    pub(super) fn hold_length_against(&mut self, other: &Side) {
        let length = |side: &Side| side.stretch.as_ref().map(|it| it.unix_ns.end - it.unix_ns.start);
        let lengths = length(self).zip(length(other));
        if let Some((ours, theirs)) = lengths.filter(|&(ours, theirs)| ours.abs_diff(theirs) > theirs / 100) {
            let (ours, theirs) = (duration(ours), duration(theirs));
            let sentence =
                format!("It lasts {ours}, and the other stretch {theirs}; --per-step allows for that.");
            self.analysis.missing.add(Missing::new(MissingKind::Remark, sentence));
        }
    }

    /// The ranks of its chosen processes, in rising order.
    pub(super) fn ranks(&self) -> Vec<u32> {
        Vec::from_iter(BTreeSet::from_iter(self.analysis.processes.iter().filter_map(|process| process.rank)))
    }

    /// Outside a parallel job, a process counts as rank 0.
    fn working_ranks(&self) -> BTreeSet<u32> {
        let processes = self.analysis.processes.iter();
        let working =
            processes.filter(|process| process.accounting.submitted > 0 || process.accounting.unmatched > 0);
        working.map(|process| process.rank.unwrap_or(0)).collect()
    }

    pub(super) fn whole(&self) -> &Analysis {
        self.unfocused.as_ref().unwrap_or(&self.analysis)
    }
}

/// What a profile lacks, if the metric is of a memory space that it did not track.
pub(super) fn untracked(metric: Metric, analysis: &Analysis, other: &Analysis) -> Option<&'static str> {
    let lacks = |space| analysis.memory(space).is_none();
    match metric {
        Metric::Peak if lacks(Space::Tensors) && other.tensor_memory.is_some() => Some(
            "no record of tensors, and the other profile has one, so their peaks are of different things",
        ),
        Metric::Peak if lacks(Space::Tensors) && lacks(Space::Device) => Some("no record of device memory"),
        Metric::HostAllocated if lacks(Space::Host) => {
            Some("no record of host memory; make one with `warpath run -e host-memory`")
        }
        Metric::PinnedAllocated if lacks(Space::Pinned) && !lacks(Space::Device) => Some(
            "no record of pinned memory, which an older warpath counted as device memory; record it again",
        ),
        _ => None,
    }
}

/// An entry if a total of 0 would mean only that the metric was not measured, or that the filters passed it by.
fn unmeasured(analysis: &Analysis, metric: Metric) -> Option<Missing> {
    let has = |wanted: fn(Kind) -> bool| analysis.entries.iter().any(|entry| wanted(entry.kind));
    let is_said = [MissingKind::Nothing, MissingKind::NoWork, MissingKind::NoMatch]
        .map(|kind| analysis.missing.has(kind));
    let (is_measured, kind, sentence) = match metric {
        _ if is_said.contains(&true) => return None,
        Metric::GpuTime | Metric::Count | Metric::Bytes | Metric::Idle | Metric::Queued => {
            (has(Kind::is_device_work), MissingKind::NoMatch, "The filters match no GPU work.")
        }
        Metric::Samples => (analysis.sampled(), MissingKind::Samples, "Its threads were not sampled."),
        Metric::Instructions => (
            has(|kind| kind == Kind::Instruction),
            MissingKind::Counters,
            "It has no samples of instructions.",
        ),
        // A program may well do without these.
        Metric::Wait
        | Metric::Build
        | Metric::Allocated
        | Metric::Peak
        | Metric::PinnedAllocated
        | Metric::HostAllocated => return None,
    };
    (!is_measured).then(|| Missing::new(kind, sentence))
}
