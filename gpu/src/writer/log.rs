//! Files of chunks that are valid at every moment. Each is opened only for as long as one write takes.

use std::path::{Path, PathBuf};
use std::{fs, io};

use warpath_format::{Period, Reach, Recording, bucket_shift_for, encode_chunk, header};

use super::carried::next_period;
use crate::process::clerk::Clerk;

/// The file is rewritten once it is this many times the size of its merged contents, and no smaller than this.
const GROWTH_FACTOR: u64 = 2;
const SMALLEST_REWRITE: u64 = 1 << 18;
/// A recording with more rows than this gets wider time buckets, as long as it keeps a few.
const MAX_ROWS: usize = 1 << 16;
const FEWEST_BUCKETS: u64 = 16;
/// The same for a period of a history, which has to be smaller since there are so many.
const MAX_ROWS_OF_PERIOD: usize = 1 << 12;
const FEWEST_BUCKETS_OF_PERIOD: u64 = 8;

pub(super) struct Log {
    pub(super) disk: &'static Clerk,
    pub(super) path: PathBuf,
    /// The bytes that are known to be in the file.
    pub(super) length: u64,
}

impl Log {
    pub(super) fn new(disk: &'static Clerk, path: PathBuf) -> Self {
        Log { disk, path, length: 0 }
    }

    /// Goes on with a new file of the same name in another folder.
    pub(super) fn move_to(&mut self, folder: &Path) {
        (self.path, self.length) = (folder.join(self.path.file_name().unwrap_or_default()), 0);
    }

    /// Adds whole chunks. After `NotFound` the earlier ones are gone, and the next call starts a new file.
    pub(super) fn append(&mut self, chunks: &[u8]) -> io::Result<()> {
        let header = if self.length == 0 { header() } else { Vec::new() };
        let written = self.disk.write_at(&self.path, self.length, &[&header, chunks]);
        match &written {
            Ok(()) => self.length += (header.len() + chunks.len()) as u64,
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.length = 0,
            Err(_) => {}
        }
        written
    }

    /// Replaces all chunks at once, or not at all.
    fn replace(&mut self, chunks: &[u8]) -> io::Result<()> {
        let mut draft = Log::new(self.disk, self.path.with_added_extension("draft"));
        match draft.append(chunks).and_then(|()| fs::rename(&draft.path, &self.path)) {
            Ok(()) => self.length = draft.length,
            Err(error) => return fs::remove_file(&draft.path).and(Err(error)),
        }
        Ok(())
    }
}

/// A log of checkpoints whose size follows the number of paths, not the length of the run.
pub(super) struct Checkpoints {
    pub(super) log: Log,
    /// All checkpoints so far, merged.
    pub(super) whole: Recording,
    /// If set, only metrics of this last stretch of time are kept.
    kept_ns: Option<u64>,
    /// How many rows `whole` had when its equal rows were last merged.
    compacted_rows: usize,
    /// The length past which the file is rewritten as one chunk.
    rewrite_at: u64,
    /// The file lacks a checkpoint, so later ones would make no sense in it.
    behind: bool,
}

impl Checkpoints {
    pub(super) fn new(log: Log, kept_ns: Option<u64>) -> Self {
        Checkpoints {
            log,
            whole: Recording::default(),
            kept_ns,
            compacted_rows: 0,
            rewrite_at: SMALLEST_REWRITE,
            behind: false,
        }
    }

    /// Adds a checkpoint, and says whether the file is up to date. If the whole recording had to be encoded for that, it is
    /// left in `encoded`.
    pub(super) fn add(&mut self, mut checkpoint: Recording, encoded: &mut Option<Vec<u8>>) -> bool {
        let elapsed_ns = checkpoint.status.as_ref().map_or(0, |status| status.elapsed_ns);
        let span_ns = self.kept_ns.unwrap_or(elapsed_ns.saturating_sub(self.began_ns()));
        checkpoint.widen_buckets(self.whole.bucket_shift.max(bucket_shift_for(span_ns)));
        checkpoint.compact();
        let mut chunk = Vec::new();
        encode_chunk(&checkpoint, &mut chunk);
        self.whole.merge(checkpoint);
        if let Some(kept_ns) = self.kept_ns {
            self.forget_before(elapsed_ns.saturating_sub(kept_ns));
        }
        self.behind = self.behind || self.kept_ns.is_some() || self.log.append(&chunk).is_err();
        let rewrite = self.behind || self.log.length > self.rewrite_at;
        if rewrite || self.whole.rows.len() > self.compacted_rows + MAX_ROWS / 8 {
            self.compact();
        }
        if rewrite {
            self.behind &= self.log.replace(encoded.insert(self.as_chunk())).is_err();
            self.rewrite_at = SMALLEST_REWRITE.max(self.log.length * GROWTH_FACTOR);
        }
        !self.behind
    }

    /// Closes a period of a history, and goes on with the next in `folder`. `timeline` is the reach of the period's timeline.
    ///
    /// If the old file cannot be written, its period goes on in the new one instead, so nothing is lost. The next
    /// checkpoint makes that file.
    pub(super) fn rotate(&mut self, folder: &Path, start_unix_ms: u64, timeline: Reach) -> bool {
        self.compact();
        let reach = self.whole.times().fold(timeline.with(self.began_ns()..self.elapsed_ns()), Reach::with);
        let period = self.whole.period.take().unwrap_or_default();
        // A small chunk comes first, which is all that a reader needs to tell whether it wants the file.
        let heading = Recording {
            process: self.whole.process.clone(),
            period: Some(Period { reach: Some(reach), ..period.clone() }),
            bucket_shift: self.whole.bucket_shift,
            ..Recording::default()
        };
        let mut chunks = Vec::new();
        [&heading, &self.whole].into_iter().for_each(|chunk| encode_chunk(chunk, &mut chunks));
        let is_closed = self.log.replace(&chunks).is_ok();
        self.whole.period = Some(period);
        if is_closed {
            self.whole = next_period(std::mem::take(&mut self.whole), start_unix_ms);
        }
        self.log.move_to(folder);
        self.behind = true;
        is_closed
    }

    fn elapsed_ns(&self) -> u64 {
        self.whole.status.as_ref().map_or(0, |status| status.elapsed_ns)
    }

    /// When the metrics that it holds begin.
    fn began_ns(&self) -> u64 {
        self.whole.period.as_ref().map_or(0, |period| period.before.elapsed_ns)
    }

    /// All checkpoints so far, encoded as one chunk.
    pub(super) fn as_chunk(&self) -> Vec<u8> {
        let mut chunk = Vec::new();
        encode_chunk(&self.whole, &mut chunk);
        chunk
    }

    fn forget_before(&mut self, time_ns: u64) {
        let first = time_ns >> self.whole.bucket_shift;
        self.whole.rows.retain(|row| row.bucket >= first);
        self.whole.usage.retain(|usage| usage.bucket >= first);
        self.whole.changes.retain(|change| change.bucket >= first);
        self.whole.compact();
        // A level of memory holds until the next one, so each space keeps its last level from before that time.
        self.whole.levels.dedup_by(|later, earlier| {
            let replaces = later.space == earlier.space && later.bucket <= first;
            if replaces {
                *earlier = *later;
            }
            replaces
        });
    }

    fn compact(&mut self) {
        let span_ns = self.elapsed_ns().saturating_sub(self.began_ns());
        let (max_rows, fewest_buckets) = match self.whole.period {
            Some(_) => (MAX_ROWS_OF_PERIOD, FEWEST_BUCKETS_OF_PERIOD),
            None => (MAX_ROWS, FEWEST_BUCKETS),
        };
        self.whole.compact();
        while self.whole.rows.len() > max_rows
            && self.kept_ns.is_none()
            && span_ns >> self.whole.bucket_shift >= 2 * fewest_buckets
        {
            self.whole.widen_buckets(self.whole.bucket_shift + 1);
            self.whole.compact();
        }
        self.compacted_rows = self.whole.rows.len();
    }
}
