//! A whole profile in memory.

use std::path::{Path, PathBuf};

use super::{Error, Options, Reader, Stretch};
use crate::model::{Catalog, Filter, Missing, Operation, Process, Selector, no_process, processes_to_choose};

/// A whole profile in memory. For very many processes, fold them with a [`Reader`] instead.
#[derive(Debug)]
#[non_exhaustive]
pub struct Profile {
    /// Its folder.
    pub dir: PathBuf,
    /// The names, frames and paths that cells refer to.
    pub catalog: Catalog,
    /// Its processes, by rank and then by start. There are none if the program used no GPU.
    pub processes: Vec<Process>,
    /// What it lacks as a whole, such as files and ranks. Each process has its own as well.
    pub missing: Vec<Missing>,
    /// The part of a history that was read; `None` for any other profile.
    pub stretch: Option<Stretch>,
}

impl Profile {
    /// Reads a profile. Symbols that it lacks are resolved, and stored if the folder is writable.
    pub fn open(dir: &Path) -> Result<Profile, Error> {
        Profile::open_with(dir, &Options::default())
    }

    /// The same, with options.
    pub fn open_with(dir: &Path, options: &Options) -> Result<Profile, Error> {
        let mut reader = Reader::open(dir, options)?;
        let processes = std::iter::from_fn(|| reader.next_process()).collect();
        let stretch = reader.stretch();
        let (catalog, missing) = reader.finish()?;
        Ok(Profile { dir: dir.to_owned(), catalog, processes, missing, stretch })
    }

    /// [`Profile::missing`], and also an entry if the filter chooses none of its processes.
    pub(crate) fn missing_under(&self, filter: &Filter) -> Vec<Missing> {
        let unmatched =
            processes_to_choose(filter, self.processes.iter().map(|process| (process.pid, process.rank)));
        self.missing.iter().cloned().chain(unmatched.map(no_process)).collect()
    }

    /// The chosen cells of every kind, with their metrics summed over the chosen period.
    pub fn operations<'a>(&'a self, filter: &Filter) -> impl Iterator<Item = Operation<'a>> + use<'a> {
        let mut selector = Selector::new(filter);
        let cells =
            self.processes.iter().flat_map(|process| process.cells.iter().map(move |cell| (process, cell)));
        cells.filter_map(move |(process, cell)| selector.select(&self.catalog, process, cell))
    }
}
