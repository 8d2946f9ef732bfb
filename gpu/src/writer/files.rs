//! One process's files in one profile's folder.

use std::path::{Path, PathBuf};
use std::{fs, io};

use warpath_format::{
    Omission, OmissionKind, Period, Process, RECORDING_EXTENSION, Reach, Recording, Spans,
    TIMELINE_EXTENSION, UNWRITTEN_EXTENSION, encode_chunk,
};
use warpath_protocol::journal::{Journal, Spare};
use warpath_protocol::launcher::Address;

use super::log::{Checkpoints, Log};
use super::{identity, journal};
use crate::process::clerk::Clerk;

/// The reach of a timeline that has no entries.
const NO_REACH: Reach = Reach { first_ns: u64::MAX, last_ns: 0 };

pub(super) struct Files {
    checkpoints: Checkpoints,
    timeline: Log,
    /// A file that exists while the recording lacks a checkpoint. It is empty, so even a full disk has room for it.
    flag: PathBuf,
    flagged: bool,
    /// A copy of the recording in the journal, for the launcher to write. It is made once a write has failed, for example
    /// after a change of user, and is kept up to date from then on, so that the launcher never finds an old copy.
    spare: Option<Spare>,
    needs_spare: bool,
    /// The process's description, until the first checkpoint takes it.
    process: Option<Process>,
    /// The place of the first file in a history, until the first checkpoint takes it.
    period: Option<Period>,
    timeline_reach: Reach,
    most_timeline_bytes: u64,
    /// The entries that a timeline of that size had no room for.
    excess_spans: u64,
    written_spans: u64,
    pub(super) lost_spans: u64,
}

impl Files {
    /// With `kept_ns`, the recording holds only that last stretch of time.
    pub(super) fn new(disk: &'static Clerk, folder: &Path, process: Process, kept_ns: Option<u64>) -> Self {
        let stem = folder.join(identity::file_stem(&process));
        let recording = stem.with_added_extension(RECORDING_EXTENSION);
        Files {
            checkpoints: Checkpoints::new(Log::new(disk, recording), kept_ns),
            timeline: Log::new(disk, stem.with_added_extension(TIMELINE_EXTENSION)),
            flag: stem.with_added_extension(UNWRITTEN_EXTENSION),
            flagged: false,
            spare: None,
            needs_spare: false,
            process: Some(process),
            period: None,
            timeline_reach: NO_REACH,
            most_timeline_bytes: u64::MAX,
            excess_spans: 0,
            written_spans: 0,
            lost_spans: 0,
        }
    }

    /// Makes these the files of a history's first period. Call it before anything else.
    pub(super) fn begin_history(&mut self, folder: &Path, start_unix_ms: u64, most_timeline_bytes: u64) {
        self.checkpoints.log.move_to(folder);
        self.timeline.move_to(folder);
        self.period = Some(Period { start_unix_ms, ..Period::default() });
        self.most_timeline_bytes = most_timeline_bytes;
    }

    /// Goes on in the folder of a history's next period.
    pub(super) fn rotate(&mut self, folder: &Path, start_unix_ms: u64) {
        if self.checkpoints.rotate(folder, start_unix_ms, self.timeline_reach) {
            self.timeline_reach = NO_REACH;
        }
        self.timeline.move_to(folder);
        self.written_spans = 0;
        self.process = self.whole().process.clone().map(identity::on_the_present_clock);
        self.add_checkpoint(Recording::default());
    }

    /// Makes the recording's file, so that no other process can have its name.
    pub(super) fn claim(&self) -> io::Result<()> {
        let Log { disk, path, .. } = &self.checkpoints.log;
        disk.create_new(path)
    }

    /// Gives the launcher a journal for this recording, which can also hold what the file does not take.
    pub(super) fn share_journal(&mut self, launcher: &Address) -> Option<Journal> {
        let Log { disk, path, .. } = &self.checkpoints.log;
        let name = path.file_name()?.to_str()?;
        let journal = journal::share(disk, launcher, name, self.process.as_ref()?)?;
        self.spare = Some(Spare::new(journal));
        Some(journal)
    }

    pub(super) fn whole(&self) -> &Recording {
        &self.checkpoints.whole
    }

    pub(super) fn add_spans(&mut self, spans: &Spans) {
        let mut chunk = Vec::new();
        encode_chunk(spans, &mut chunk);
        if self.timeline.length + chunk.len() as u64 > self.most_timeline_bytes {
            self.excess_spans += spans.entries() as u64;
            return;
        }
        if self.whole().period.is_some() {
            let times =
                spans.iter().map(|span| span.start_ns..span.start_ns.saturating_add(span.duration_ns));
            self.timeline_reach = times.fold(self.timeline_reach, Reach::with);
        }
        let mut appended = self.timeline.append(&chunk);
        if appended.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            self.lost_spans += std::mem::take(&mut self.written_spans);
            appended = self.timeline.append(&chunk);
        }
        *if appended.is_ok() { &mut self.written_spans } else { &mut self.lost_spans } +=
            spans.entries() as u64;
    }

    pub(super) fn add_checkpoint(&mut self, mut checkpoint: Recording) {
        (checkpoint.process, checkpoint.period) = (self.process.take(), self.period.take());
        if let Some(status) = &mut checkpoint.status {
            let what = "Timeline entries that could not be written, or whose file was deleted";
            status.omissions.extend(Omission::counted(OmissionKind::Timeline, what, self.lost_spans));
            let what = "Timeline entries that were left out to keep the history within the size of --keep";
            status.omissions.extend(Omission::counted(OmissionKind::Timeline, what, self.excess_spans));
        }
        let (disk, mut encoded) = (self.checkpoints.log.disk, None);
        let failed = !self.checkpoints.add(checkpoint, &mut encoded);
        if failed != self.flagged {
            let changed =
                if failed { disk.write_at(&self.flag, 0, &[]) } else { fs::remove_file(&self.flag) };
            self.flagged ^= changed.is_ok();
        }
        // In a history the launcher's copy could land on a period that has just been closed, so it is withdrawn.
        if !failed && self.whole().period.is_some() && std::mem::take(&mut self.needs_spare) {
            self.spare.as_mut().and_then(|spare| spare.save(&[]));
        }
        self.needs_spare |= failed;
        if let Some(spare) = self.spare.as_mut().filter(|_| self.needs_spare) {
            spare.save(&encoded.unwrap_or_else(|| self.checkpoints.as_chunk()));
        }
    }
}
