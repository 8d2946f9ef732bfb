//! Listing a profile's folder, and putting its processes in order and on one clock.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{
    self as format, PERIODS_FOLDER, RECORDING_EXTENSION, RUN_FILE, ReadError, UNWRITTEN_EXTENSION,
};
use warpath_protocol::history::{Directly, Listing, recordings};

use super::checkpoints::identify;
use super::history::{Chain, History, Part};
use super::symbols::SYMBOLS_EXTENSION;
use super::{Error, running};
use crate::model::{Missing, label, total};

/// A host's two clocks never drift this far apart in a run: it rebooted, or the name is another host's too.
const MAX_DRIFT_NS: u64 = 60_000_000_000;

/// A recording that has not been read yet.
pub(super) struct Listed {
    pub index: usize,
    pub path: PathBuf,
    pub bytes: u64,
    pub identity: format::Process,
    /// Its time zero, on the profile's clock.
    pub start_ns: u64,
    /// Its process could not write all that it recorded.
    pub unwritten: bool,
    /// Its periods, if it is in a history. The path is then that of the newest.
    pub chain: Option<Chain>,
}

impl Listed {
    /// An entry for each run of periods that it has lost in this time.
    pub(super) fn lost(&self, cut: &Range<u64>) -> Vec<Missing> {
        let label = label(self.identity.pid, self.identity.rank);
        self.chain.as_ref().map(|chain| chain.lost(cut, &label)).unwrap_or_default()
    }
}

#[derive(Default)]
pub(super) struct Folder {
    pub entries: Vec<Listed>,
    /// Present if the recordings are periods of a history.
    pub history: Option<History>,
    pub unreadable: Vec<Error>,
    /// How many processes could not write all that they recorded.
    pub unwritten: usize,
    /// How many running processes have claimed a file, and not yet written their first checkpoint.
    pub starting: usize,
    /// The name of every recording, and its rank if that can be read.
    pub ranks: BTreeMap<String, Option<u32>>,
}

impl Folder {
    /// `began_unix_ms` is what the manifest of a history gives as its start.
    pub(super) fn list(dir: &Path, began_unix_ms: Option<u64>) -> Result<Folder, Error> {
        if dir.is_file() {
            return Err(Error::NotAFolder(dir.to_owned()));
        }
        let files = dir.read_dir().and_then(|files| files.map(|file| Ok(file?.path())).collect());
        let mut files: Vec<PathBuf> = files.map_err(|cause| Error::Folder { path: dir.to_owned(), cause })?;
        files.sort();
        let with = |extension: &'static str| {
            files.iter().filter(move |path| path.extension().is_some_and(|found| found == extension))
        };
        let recordings: Vec<_> = recordings(dir).collect();
        let unwritten: FxHashSet<_> =
            with(UNWRITTEN_EXTENSION).map(|path| path.with_extension(RECORDING_EXTENSION)).collect();
        if recordings.is_empty() && unwritten.is_empty() && !dir.join(RUN_FILE).exists() {
            return Err(Error::NoProfile(dir.to_owned()));
        }

        let mut folder = Folder { unwritten: unwritten.len(), ..Folder::default() };
        let mut found: Vec<_> = recordings.into_par_iter().map(Found::at).collect();
        // Whatever was deleted while the files were being looked at is older than this.
        let deleted_before_ms = Listing::of(dir, &Directly).deleted_before.first().copied();
        found.retain(|found| found.period_ms().is_none_or(|start| Some(start) >= deleted_before_ms));
        let deleted_before = deleted_before_ms.map(|ms| ms.saturating_mul(1_000_000));
        let mut by_name = BTreeMap::<OsString, Vec<Found>>::new();
        for found in found.into_iter().rev() {
            by_name.entry(found.path.file_name().unwrap_or_default().to_owned()).or_default().push(found);
        }
        for (name, files) in by_name {
            folder.add(&name, files, unwritten.contains(&dir.join(&name)), deleted_before.unwrap_or(0));
        }
        let chains = folder.entries.iter().filter_map(|entry| entry.chain.as_ref());
        folder.history =
            History::of(chains, began_unix_ms.map(|ms| ms.saturating_mul(1_000_000)), deleted_before);
        match &folder.history {
            Some(history) => folder.entries.iter_mut().for_each(|entry| {
                entry.start_ns = entry.identity.start_unix_ns.saturating_sub(history.origin);
            }),
            None => align(&mut folder.entries),
        }
        folder.entries.sort_by_key(|entry| (entry.identity.rank.unwrap_or(u32::MAX), entry.start_ns));
        folder.entries.iter_mut().enumerate().for_each(|(index, entry)| entry.index = index);
        Ok(folder)
    }

    /// Adds one process by its files, which come oldest first. Outside a history there is just one.
    fn add(&mut self, name: &OsStr, files: Vec<Found>, unwritten: bool, deleted_before: u64) {
        let (mut parts, mut newest) = (Vec::new(), None);
        for Found { path, bytes, content } in files {
            match content {
                Ok(Content::Period(part)) => parts.push(*part),
                Ok(Content::Whole(identity)) => newest = Some((path, bytes, Ok(identity))),
                Err(cause) => newest = Some((path, bytes, Err(cause))),
            }
        }
        // Among readable periods, one that cannot be read shows as a hole.
        let (chain, newest) = match Chain::new(parts, deleted_before) {
            Some((chain, identity)) => {
                let bytes = total(chain.parts.iter().map(|part| part.bytes));
                let newest = chain.parts.last().map(|part| (part.path.clone(), bytes, Ok(identity)));
                (Some(chain), newest)
            }
            None => (None, newest),
        };
        let Some((path, bytes, identity)) = newest else { return };
        let rank = identity.as_ref().ok().and_then(|identity| identity.rank);
        self.ranks.insert(name.to_string_lossy().into_owned(), rank);
        match identity {
            Ok(identity) => {
                self.entries.push(Listed { index: 0, path, bytes, identity, start_ns: 0, unwritten, chain })
            }
            Err(_) if unwritten => {}
            Err(ReadError::Truncated) if has_live_writer(&path) => self.starting += 1,
            Err(cause) => self.unreadable.push(Error::File { path, cause }),
        }
    }
}

/// A recording's file, by its first chunk.
struct Found {
    path: PathBuf,
    bytes: u64,
    content: Result<Content, ReadError>,
}

enum Content {
    Whole(format::Process),
    Period(Box<Part>),
}

impl Found {
    fn at(path: PathBuf) -> Found {
        let bytes = path.metadata().map_or(0, |metadata| metadata.len());
        let content = identify(&path).map(|heading| match Part::new(path.clone(), bytes, &heading) {
            Some(part) => Content::Period(Box::new(part)),
            None => Content::Whole(heading.process.unwrap_or_default()),
        });
        Found { path, bytes, content }
    }

    /// The start of the period in whose folder it lies.
    fn period_ms(&self) -> Option<u64> {
        let folder =
            self.path.parent().filter(|it| it.parent().is_some_and(|it| it.ends_with(PERIODS_FOLDER)))?;
        folder.file_name()?.to_str()?.parse().ok()
    }
}

/// The files of symbols in a folder, without reading any recording.
pub(super) fn symbol_files(dir: &Path) -> Vec<PathBuf> {
    let files = dir.read_dir().into_iter().flatten().flatten().map(|file| file.path());
    let mut files =
        Vec::from_iter(files.filter(|path| path.extension().is_some_and(|it| it == SYMBOLS_EXTENSION)));
    files.sort();
    files
}

fn has_live_writer(file: &Path) -> bool {
    format::writer_of(file).and_then(running).is_some()
}

/// Processes of one host are placed by its monotonic clock, which is exact; hosts, by their Unix time.
fn align(entries: &mut [Listed]) {
    entries.sort_by_key(|entry| entry.identity.start_unix_ns);
    let mut boots = FxHashMap::default();
    for entry in entries.iter_mut() {
        let (unix, monotonic) = (entry.identity.start_unix_ns, entry.identity.start_monotonic_ns);
        let boot = *boots.entry(entry.identity.host.clone()).or_insert(unix.wrapping_sub(monotonic));
        let placed = boot.wrapping_add(monotonic);
        entry.start_ns = if placed.abs_diff(unix) < MAX_DRIFT_NS { placed } else { unix };
    }
    let first = entries.iter().map(|entry| entry.start_ns).min().unwrap_or(0);
    entries.iter_mut().for_each(|entry| entry.start_ns -= first);
}
