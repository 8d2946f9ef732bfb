//! The files of one process in a history, and the time that each stands for.

use std::ops::Range;
use std::path::PathBuf;

use warpath_format::{self as format, Period, TIMELINE_EXTENSION};

use crate::model::{Missing, MissingKind};
use crate::read::checkpoints::Heading;
use crate::text::{clock_times, counted};

const MILLISECOND_NS: u64 = 1_000_000;

/// One period of one process.
pub(in crate::read) struct Part {
    pub path: PathBuf,
    pub bytes: u64,
    /// The instant that the times in its file count from. It differs between parts only if the clock was set.
    pub(super) zero: u64,
    pub(super) period: Period,
    pub(super) bucket_shift: u32,
    /// Its timeline's file, and those of any earlier attempts to write the same period.
    pub(super) timelines: Vec<PathBuf>,
}

impl Part {
    /// `None` if the file is no period of a history.
    pub(in crate::read) fn new(path: PathBuf, bytes: u64, first: &Heading) -> Option<Part> {
        Some(Part {
            timelines: vec![path.with_extension(TIMELINE_EXTENSION)],
            path,
            bytes,
            zero: first.process.as_ref()?.start_unix_ns,
            period: first.period.clone()?,
            bucket_shift: first.bucket_shift,
        })
    }

    pub(super) fn period_start(&self) -> u64 {
        self.period.start_unix_ms.saturating_mul(MILLISECOND_NS)
    }

    /// The start of its period, or of its process if that came later.
    pub(super) fn start(&self) -> u64 {
        self.period_start().max(self.zero)
    }

    /// The time that its metrics lie in, if it was closed.
    fn reach(&self) -> Option<Range<u64>> {
        let unix = |ns| self.zero.saturating_add(ns);
        self.period.reach.map(|reach| unix(reach.first_ns)..unix(reach.last_ns))
    }
}

/// The periods of one process.
pub(in crate::read) struct Chain {
    /// In order, and never empty.
    pub parts: Vec<Part>,
    /// The time of its last checkpoint.
    pub(super) end: u64,
    /// Periods whose files are gone, though the run did not delete them: how many, and when.
    holes: Vec<(u64, Range<u64>)>,
}

/// A part that has to be read for some stretch.
pub(super) struct Wanted<'a> {
    pub part: &'a Part,
    /// Its own period touches the stretch. Otherwise it only holds some work or time that was reported in it.
    pub is_inside: bool,
    pub is_last: bool,
    pub end: u64,
}

impl Chain {
    /// Takes the files of one name, oldest first. Also gives the process, as its newest file describes it.
    pub(in crate::read) fn new(
        mut parts: Vec<Part>,
        deleted_before: u64,
    ) -> Option<(Chain, format::Process)> {
        // A period is in several folders if it could not be closed, or the launcher finished it. The last word counts.
        parts.sort_by_key(|part| (part.period.number, part.period.reach.is_some()));
        parts.dedup_by(|better, kept| {
            let is_same = better.period.number == kept.period.number;
            if is_same {
                better.timelines.splice(0..0, std::mem::take(&mut kept.timelines));
                std::mem::swap(better, kept);
            }
            is_same
        });
        let (first, last) = (parts.first()?, parts.last()?);
        let Heading { process, status, .. } = Heading::of(&last.path);
        let end = last.zero.saturating_add(status.map_or(0, |status| status.elapsed_ns));

        let previous = first.period.previous_unix_ms.saturating_mul(MILLISECOND_NS);
        let at_start = (first.period.number > 0 && previous >= deleted_before)
            .then(|| (1, previous.max(first.zero)..first.start()));
        let between = parts.windows(2).map(|pair| {
            let (end, resumed) =
                (pair[0].reach().map_or(pair[0].start(), |reach| reach.end), pair[1].start());
            (pair[1].period.number - pair[0].period.number - 1, end.min(resumed.saturating_sub(1))..resumed)
        });
        let holes = at_start.into_iter().chain(between).filter(|&(lost, _)| lost > 0).collect();
        Some((Chain { end: end.max(last.start().saturating_add(1)), holes, parts }, process?))
    }

    pub(in crate::read) fn start(&self) -> u64 {
        self.parts[0].start()
    }

    /// Whether the process has a period in this time.
    pub(in crate::read) fn touches(&self, cut: &Range<u64>) -> bool {
        overlap(&(self.start()..self.end), cut)
    }

    pub(super) fn wanted(&self, cut: &Range<u64>) -> Vec<Wanted<'_>> {
        let ends = self.parts[1..].iter().map(Part::start).map(Some).chain([None]);
        let wanted = self.parts.iter().zip(ends).filter_map(|(part, next)| {
            let (is_last, end) = (next.is_none(), next.unwrap_or(self.end));
            let is_inside = overlap(&(part.start()..end), cut);
            let may_reach = is_last || part.reach().is_none_or(|reach| overlap(&reach, cut));
            (is_inside || may_reach).then_some(Wanted { part, is_inside, is_last, end })
        });
        wanted.collect()
    }

    /// An entry for each run of lost periods in this time.
    pub(in crate::read) fn lost(&self, cut: &Range<u64>, label: &str) -> Vec<Missing> {
        let holes = self.holes.iter().filter(|(_, time)| overlap(time, cut));
        let entry = |(lost, time): &(u64, Range<u64>)| {
            let (periods, time) = (counted(*lost, "period"), clock_times(time.clone()));
            let sentence =
                format!("The history has lost {periods} of {label}, {time}: the files are gone or damaged.");
            Missing::new(MissingKind::File, sentence).with_count(Some(*lost))
        };
        holes.map(entry).collect()
    }
}

fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}
