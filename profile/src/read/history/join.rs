//! Joining the periods of one process into one recording of a stretch.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use warpath_format::{LONGEST_PAUSE, ReadError, Recording, bucket_shift_for};
use warpath_protocol::history::{Directly, Listing};

use super::History;
use super::chain::{Chain, Wanted};
use super::figures::{self, Frame};
use crate::model::{Filter, Missing, MissingKind};
use crate::read::checkpoints::{self, Checked};
use crate::text::{clock_time, shown};

/// Rows are merged whenever this many more have piled up than twice what the last merge left.
const LOOSE_ROWS: usize = 1 << 16;

/// What a joined recording needs beside its [`Checked`]. Times are on the profile's clock.
pub(in crate::read) struct Joined {
    pub start_ns: u64,
    /// The time that it was cut to, unless it holds its process's whole life.
    pub cut: Option<Range<u64>>,
    /// Each file that its timeline may lie in, and the time that this counts from.
    pub timelines: Vec<(PathBuf, u64)>,
    pub missing: Vec<Missing>,
}

/// Some successive periods, added up.
#[derive(Default)]
struct Sum {
    recording: Recording,
    compacted_rows: usize,
    bytes: u64,
    /// Why the rest of the process's last file was not read.
    damage: Option<ReadError>,
    missing: Vec<Missing>,
}

impl Chain {
    /// Reads what a filter chooses of the process's time, which [`Chain::touches`] must have found.
    pub(in crate::read) fn join(
        &self,
        dir: &Path,
        history: &History,
        filter: &Filter,
    ) -> Result<(Checked, Joined), ReadError> {
        let (checked, joined) = self.join_with_margin(dir, history, filter, 0)?;
        let pause_ns = LONGEST_PAUSE.as_nanos() as u64;
        // A short stretch may hold no glimpse to estimate it from. So more is read, and the filter makes the cut afterwards.
        if checked.recording.is_light() && filter.limits_time() && history.length_ns(filter) < 2 * pause_ns {
            return self.join_with_margin(dir, history, filter, pause_ns);
        }
        Ok((checked, joined))
    }

    fn join_with_margin(
        &self,
        dir: &Path,
        history: &History,
        filter: &Filter,
        margin_ns: u64,
    ) -> Result<(Checked, Joined), ReadError> {
        let chosen = history.cut(filter);
        let cut = chosen.start.saturating_sub(margin_ns).max(history.held.start)
            ..chosen.end.saturating_add(margin_ns);
        let wanted = self.wanted(&cut);
        let inside = || wanted.iter().filter(|wanted| wanted.is_inside);
        let (first, last) = inside().next().zip(inside().next_back()).ok_or(ReadError::Damaged)?;
        // Bucket 0 starts where a stored bucket does, so that each of those lies wholly in one of the frame's.
        let (from_ns, stored) = (cut.start.saturating_sub(first.part.zero), first.part.bucket_shift);
        let skipped_ns = from_ns.unbounded_shr(stored).unbounded_shl(stored);
        let frame = Frame {
            cut: cut.clone(),
            zero: first.part.zero + skipped_ns,
            shift: bucket_shift_for(history.length_ns(filter)),
            last: self.end - 1,
        };

        let read = wanted.par_iter().map(|wanted| Sum::read(dir, wanted, &frame));
        let Sum { mut recording, bytes, damage, missing, .. } = read.reduce(Sum::default, Sum::plus);
        recording.compact();
        let process = recording.process.as_mut().ok_or(ReadError::Damaged)?;
        process.start_unix_ns = frame.zero;
        process.start_monotonic_ns = process.start_monotonic_ns.saturating_add(skipped_ns);
        let status = recording.status.get_or_insert_default();
        let end = if last.is_last { last.part.zero.saturating_add(status.elapsed_ns) } else { last.end };
        status.elapsed_ns = frame.since_zero(end.min(cut.end));
        figures::subtract(status, &first.part.period.before);
        if !last.is_last {
            (status.complete, status.window, status.unreported_ns) = (true, true, 0);
            // A call counts in the period in which its work was reported.
            let calls = &mut status.accounting;
            calls.submitted = calls.submitted.saturating_sub(std::mem::take(&mut calls.unfinished));
        }

        let on_clock = |time: u64| time.saturating_sub(history.origin);
        let is_cut = filter.limits_time() || first.part.period.number > 0;
        let timelines = wanted.iter().flat_map(|Wanted { part, .. }| {
            part.timelines.iter().map(move |path| (path.clone(), on_clock(part.zero)))
        });
        let joined = Joined {
            start_ns: on_clock(frame.zero),
            cut: is_cut.then(|| on_clock(cut.start)..on_clock(cut.end)),
            timelines: timelines.collect(),
            missing,
        };
        Ok((Checked { recording, bytes, damage: damage.filter(|_| last.is_last) }, joined))
    }
}

impl Sum {
    fn read(dir: &Path, wanted: &Wanted, frame: &Frame) -> Sum {
        let Checked { mut recording, bytes, damage } = match checkpoints::load(&wanted.part.path) {
            Ok(checked) => checked,
            Err(cause) => return Sum { missing: vec![unread(dir, wanted, &cause)], ..Sum::default() },
        };
        if !wanted.is_inside {
            figures::keep_timed(&mut recording);
        }
        frame.fit(&mut recording, wanted.part.zero);
        // The last file may end in a checkpoint that is still being written.
        let (damage, lost) = match wanted.is_last {
            true => (damage, None),
            false => (None, damage.or(wanted.part.period.reach.is_none().then_some(ReadError::Truncated))),
        };
        let missing = Vec::from_iter(lost.map(|cause| unread(dir, wanted, &cause)));
        Sum { recording, compacted_rows: 0, bytes, damage, missing }
    }

    fn plus(mut self, later: Sum) -> Sum {
        figures::add(&mut self.recording, later.recording);
        if self.recording.rows.len() + self.recording.bins.len() > 2 * self.compacted_rows + LOOSE_ROWS {
            self.recording.compact();
            self.compacted_rows = self.recording.rows.len() + self.recording.bins.len();
        }
        self.bytes = self.bytes.saturating_add(later.bytes);
        self.damage = later.damage.or(self.damage);
        self.missing.extend(later.missing);
        self
    }
}

/// The entry for a period whose file could not be read.
fn unread(dir: &Path, Wanted { part, .. }: &Wanted, cause: &ReadError) -> Missing {
    let is_gone = matches!(cause, ReadError::Io(error) if error.kind() == ErrorKind::NotFound);
    if is_gone && Listing::of(dir, &Directly).deleted_before.first() > Some(&part.period.start_unix_ms) {
        let sentence = "The oldest periods were deleted while they were being read, as --keep asked.";
        return Missing::new(MissingKind::Remark, sentence);
    }
    let (start, file) = (clock_time(part.start()), part.path.strip_prefix(dir).unwrap_or(&part.path));
    let file = shown(&file.to_string_lossy());
    Missing::new(
        MissingKind::File,
        format!("The period from {start} is not whole: cannot read all of {file}: {cause}."),
    )
}
