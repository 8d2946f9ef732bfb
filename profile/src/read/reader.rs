//! Reading a profile one process at a time.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use warpath_format::ReadError;

use super::checkpoints::{self, Checked};
use super::folder::{Folder, Listed, symbol_files};
use super::history::{History, Joined, Stretch};
use super::link::Linker;
use super::run::Run;
use super::symbols::Symbols;
use super::{Error, Manifest};
use crate::model::{Catalog, Filter, Missing, MissingKind, Named, Process, no_process, processes_to_choose};

/// Recordings are decoded side by side until their files add up to this, which bounds the reader's memory.
const BATCH_BYTES: u64 = 16 << 20;
/// The most unreadable files that are named one by one.
const NAMED_FILES: usize = 3;

/// How to read a profile.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The folders, files, packages and modules that are the user's own. If there are none, it is whatever lies
    /// outside site-packages and the system's folders, or else the package that the program starts in. A name that
    /// is a path from the working folder also stands for where that leads, and links are followed in the profile's paths too.
    pub own: Vec<String>,
    /// Of a history, read only this last stretch of time. [`Reader::retain`] overrides it.
    pub last: Option<Duration>,
}

impl Options {
    /// The defaults, with this [`Options::own`].
    pub fn owning(own: Vec<String>) -> Options {
        Options { own, last: None }
    }
}

/// Hands over a profile's processes one at a time, while their common [`Catalog`] grows.
pub struct Reader {
    dir: PathBuf,
    run: Run,
    filter: Filter,
    history: Option<History>,
    /// What the chosen stretch of a history lacks.
    of_stretch: Vec<Missing>,
    /// If the filter chooses none of the processes, sentences that list them.
    unmatched: Option<String>,
    unread: VecDeque<Listed>,
    decoded: VecDeque<(Listed, Checked, Option<Joined>)>,
    linker: Linker,
    unreadable: Vec<Error>,
    unwritten: usize,
    starting: usize,
    /// How many recordings are not known to be unreadable.
    readable: usize,
}

impl Reader {
    /// Lists the recordings in a folder. They may still be growing.
    pub fn open(dir: &Path, options: &Options) -> Result<Reader, Error> {
        let run = Run::read(dir);
        let Folder { entries, history, unreadable, unwritten, starting, ranks } =
            Folder::list(dir, run.manifest().history_unix_ms)?;
        let mut reader = Reader {
            dir: dir.to_owned(),
            run: run.holding(ranks),
            filter: Filter::default(),
            history,
            of_stretch: Vec::new(),
            unmatched: None,
            readable: entries.len(),
            unread: entries.into(),
            decoded: VecDeque::new(),
            linker: Linker::new(
                Catalog::new(Named::new(&options.own, follow_links)),
                Symbols::load(&symbol_files(dir)),
            ),
            unreadable,
            unwritten,
            starting,
        };
        reader.check_any_readable()?;
        if let Some((history, last)) = reader.history.as_ref().zip(options.last) {
            let from = history.held.end.saturating_sub(last.as_nanos().try_into().unwrap_or(u64::MAX));
            reader.filter.from_ns = Some(from.saturating_sub(history.origin));
        }
        reader.skip_outside_stretch();
        Ok(reader)
    }

    /// What the launchers stored about the run.
    pub(crate) fn manifest(&self) -> &Manifest {
        self.run.manifest()
    }

    /// The part of a history that is read; `None` for any other profile.
    pub fn stretch(&self) -> Option<Stretch> {
        self.history.as_ref().map(|history| history.stretch(&self.filter))
    }

    /// Skips the processes that a filter does not choose and, in a history, the periods too.
    pub fn retain(&mut self, filter: &Filter) {
        let identity = |entry: &Listed| (entry.identity.pid, entry.identity.rank);
        self.unmatched = processes_to_choose(filter, self.unread.iter().map(identity));
        self.unread.retain(|entry| filter.has_process(entry.identity.pid, entry.identity.rank));
        self.filter = filter.clone();
        self.skip_outside_stretch();
    }

    fn skip_outside_stretch(&mut self) {
        let Some(history) = self.history.as_ref().filter(|_| !self.unread.is_empty()) else { return };
        let cut = history.cut(&self.filter);
        for entry in self.unread.iter().filter(|entry| !entry.chain.iter().all(|chain| chain.touches(&cut))) {
            self.of_stretch.extend(entry.lost(&cut));
        }
        self.unread.retain(|entry| entry.chain.iter().all(|chain| chain.touches(&cut)));
        self.of_stretch.extend(self.unread.is_empty().then(|| history.vacant(&self.filter)));
    }

    /// Fails if the profile has processes, and [`Reader::retain`] kept none.
    pub fn require_match(&self) -> Result<(), Error> {
        let refuse = |choices| Error::NoProcess { dir: self.dir.clone(), choices };
        self.unmatched.clone().map(refuse).map_or(Ok(()), Err)
    }

    /// How many processes are still to come.
    pub fn remaining(&self) -> usize {
        self.unread.len() + self.decoded.len()
    }

    /// The catalog, which covers every process that has been handed over. Its ids never change.
    pub fn catalog(&self) -> &Catalog {
        &self.linker.catalog
    }

    /// The next process, by rank and then by start.
    pub fn next_process(&mut self) -> Option<Process> {
        loop {
            while self.decoded.is_empty() && !self.unread.is_empty() {
                self.decode_batch();
            }
            let (entry, checked, joined) = self.decoded.pop_front()?;
            let path = entry.path.clone();
            match self.linker.link(entry, checked, joined) {
                Ok(mut process) => {
                    // Idle time is stored a second later than work, and that second may be all of a history's stretch.
                    let Manifest { coverage, duration_ms, .. } = self.manifest();
                    if process.cut.is_some()
                        && !process.complete
                        && coverage.is_from_start()
                        && duration_ms.is_none()
                    {
                        process.count_open_gaps();
                    }
                    return Some(process);
                }
                Err(cause) => self.leave_out(path, cause),
            }
        }
    }

    /// Hands each remaining process to `visit`. `progress` is told how many are done, and how many there are.
    pub(crate) fn visit<E>(
        &mut self,
        progress: &dyn Fn(usize, usize),
        mut visit: impl FnMut(&Catalog, &Process) -> Result<(), E>,
    ) -> Result<(), E> {
        let all = self.remaining();
        progress(0, all);
        while let Some(process) = self.next_process() {
            visit(self.catalog(), &process)?;
            progress(all - self.remaining(), all);
        }
        Ok(())
    }

    /// Stores the symbols that were newly resolved. Returns the catalog, and what the profile as a whole lacks.
    pub fn finish(mut self) -> Result<(Catalog, Vec<Missing>), Error> {
        self.check_any_readable()?;
        let mut missing = self.run.missing(&self.filter);
        if let Some(history) = &self.history {
            let is_past = history.is_past(&self.filter);
            missing.retain(|it| !(is_past && matches!(it.kind, MissingKind::Running | MissingKind::Failed)));
            missing.extend(history.gone(&self.filter).into_iter().chain(self.of_stretch));
        }
        missing.extend(self.unmatched.map(no_process));
        missing.extend(Missing::counted(
            MissingKind::File,
            self.unwritten as u64,
            "process",
            "The profile is incomplete: the disk was full or failing, and {} could not write all that was recorded.",
        ));
        missing.extend(Missing::counted(
            MissingKind::Running,
            self.starting as u64,
            "process",
            "Nothing has been written yet by {}.",
        ));
        let named = self.unreadable.iter().take(NAMED_FILES);
        missing.extend(
            named.map(|error| Missing::new(MissingKind::File, format!("A process is left out: {error}."))),
        );
        missing.extend(Missing::counted(
            MissingKind::File,
            self.unreadable.len().saturating_sub(NAMED_FILES) as u64,
            "more recording",
            "Also unreadable and left out: {}.",
        ));
        let catalog = &self.linker.catalog;
        missing.extend(catalog.ownership.named.unmatched(catalog.frames()));
        missing.extend(self.linker.symbols.finish(&self.dir));
        Ok((self.linker.catalog, missing))
    }

    fn check_any_readable(&mut self) -> Result<(), Error> {
        if self.readable == 0 && !self.unreadable.is_empty() {
            Err(self.unreadable.remove(0))
        } else {
            Ok(())
        }
    }

    fn leave_out(&mut self, path: PathBuf, cause: ReadError) {
        self.readable -= 1;
        self.unreadable.push(Error::File { path, cause });
    }

    fn decode_batch(&mut self) {
        let mut bytes = 0u64;
        let fitting = self.unread.iter().take_while(|entry| {
            let fits = bytes < BATCH_BYTES;
            bytes = bytes.saturating_add(entry.bytes);
            fits
        });
        let count = fitting.count();
        let batch: Vec<_> = self.unread.drain(..count).collect();
        let (dir, history, filter) = (&self.dir, self.history.as_ref(), &self.filter);
        let load = |entry: &Listed| match entry.chain.as_ref().zip(history) {
            Some((chain, history)) => {
                chain.join(dir, history, filter).map(|(checked, it)| (checked, Some(it)))
            }
            None => checkpoints::load(&entry.path).map(|checked| (checked, None)),
        };
        let loaded: Vec<_> = batch.par_iter().map(load).collect();
        if let Some(cut) = history.map(|history| history.cut(filter)) {
            self.of_stretch.extend(batch.iter().flat_map(|entry| entry.lost(&cut)));
        }
        for (entry, loaded) in batch.into_iter().zip(loaded) {
            match loaded {
                Ok((checked, joined)) => self.decoded.push_back((entry, checked, joined)),
                Err(cause) => self.leave_out(entry.path, cause),
            }
        }
        self.linker.prepare(self.decoded.iter().map(|(_, checked, _)| &checked.recording));
    }
}

fn follow_links(path: &Path) -> Option<String> {
    path.canonicalize().ok().map(|real| real.to_string_lossy().into_owned())
}
