//! Holding on to the libraries of a run's processes, so that those which the program deletes keep their symbols.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use warpath_format::writer_of;
use warpath_profile::launcher::{HeldLibraries, rescue_symbols};

use crate::folder::recordings;

/// A process is looked at as soon as it records, and then at pauses that double from the first of these to the second. Most
/// libraries are loaded early, and reading a process's mappings holds up its own calls of `mmap`.
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// What the holder is told.
pub enum News {
    /// A process has begun the recording of this name.
    Recording(String),
    /// The run has ended.
    End,
}

/// The thread that looks at the processes.
pub struct Holder {
    folder: PathBuf,
    news: Sender<News>,
    thread: JoinHandle<(HashSet<u32>, HeldLibraries)>,
}

impl Holder {
    /// Takes both ends of the channel that brings its news.
    pub fn start(folder: &Path, news: Sender<News>, arriving: Receiver<News>) -> io::Result<Holder> {
        Ok(Holder {
            folder: folder.to_owned(),
            news,
            thread: thread::Builder::new().spawn(move || watch(&arriving))?,
        })
    }

    /// Stores the symbols of the libraries that have gone. Call it once the recordings are finished.
    pub fn finish(self) {
        let _ = self.news.send(News::End);
        if let Ok((pids, held)) = self.thread.join() {
            let mut recordings = recordings::list(&self.folder);
            recordings.retain(|file| writer_of(file).is_some_and(|pid| pids.contains(&pid)));
            rescue_symbols(&self.folder, &recordings, held);
        }
    }
}

fn watch(arriving: &Receiver<News>) -> (HashSet<u32>, HeldLibraries) {
    let (mut pids, mut held, mut running) = (HashSet::new(), HeldLibraries::default(), Vec::new());
    let mut pause = LONGEST_PAUSE;
    loop {
        match arriving.recv_timeout(pause) {
            Ok(News::Recording(name)) => {
                let Some(pid) = recordings::writer_named(&name) else { continue };
                running.extend(held.look_at(pid).then_some(pid));
                pids.insert(pid);
                pause = SHORTEST_PAUSE;
            }
            Err(RecvTimeoutError::Timeout) => {
                running.retain(|&pid| held.look_at(pid));
                pause = LONGEST_PAUSE.min(2 * pause);
            }
            Ok(News::End) | Err(RecvTimeoutError::Disconnected) => return (pids, held),
        }
    }
}
