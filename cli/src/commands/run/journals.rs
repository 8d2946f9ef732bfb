//! Finishing, from outside, the recordings of processes that could not: see [`warpath_protocol::journal`].

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use warpath_format::{Recording, UNWRITTEN_EXTENSION, encode_chunk, header, writer_of};
use warpath_profile::launcher::{Heading, draft};
use warpath_protocol::history::{Directly, Rotation, Sweeper};
use warpath_protocol::journal::{Contents, spare_recording};

use crate::folder::recordings;

/// How often the journals are looked at while the program runs, and once it has ended.
const PERIOD: Duration = Duration::from_millis(500);
const LAST_PERIOD: Duration = Duration::from_millis(5);
/// How a process ended, if it was not the launcher's own child that a signal killed.
const SUDDENLY: &str = "ended without its exit handlers";

/// The thread that keeps a run's journals.
pub struct Journals {
    /// How the program ended, and until when its other processes are waited for.
    ended: Sender<(ExitStatus, Instant)>,
    thread: JoinHandle<Vec<String>>,
}

impl Journals {
    /// `program` is the launcher's child, which has been started.
    pub fn keep(
        folder: &Path,
        program: u32,
        rotation: Option<Rotation>,
        is_light: bool,
        arriving: Receiver<(String, File)>,
    ) -> io::Result<Journals> {
        // Each live process takes a descriptor.
        let _ = getrlimit(Resource::RLIMIT_NOFILE)
            .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
        let keeper = Keeper {
            folder: folder.to_owned(),
            program,
            is_light,
            history: rotation.map(|rotation| (rotation, Sweeper::new(folder, rotation))),
            arriving,
            held: Vec::new(),
            finished: Vec::new(),
            failures: BTreeMap::new(),
        };
        let (ended, end) = mpsc::channel();
        Ok(Journals { ended, thread: thread::Builder::new().spawn(move || keeper.run(&end))? })
    }

    /// Finishes the recordings of all processes that end by the deadline, and gives a sentence for each that it could not.
    pub fn finish(self, status: ExitStatus, deadline: Instant) -> Vec<String> {
        self.ended.send((status, deadline)).ok().and_then(|()| self.thread.join().ok()).unwrap_or_default()
    }
}

struct Held {
    journal: File,
    /// Its recording, as that is named in a run that keeps no history.
    recording: PathBuf,
    /// Identifies the last spare recording that was written out. A process keeps one in its journal when it cannot write
    /// its own file.
    spare: u64,
}

impl Held {
    /// The id of its process, which is in the recording's name.
    fn pid(&self) -> u32 {
        writer_of(&self.recording).unwrap_or_default()
    }

    /// The checkpoints that the recording's file should be replaced with; `None` if it is up to date. `ending` is given
    /// once the process has ended.
    fn news(&mut self, ending: Option<&str>, is_light: bool) -> Option<Vec<Recording>> {
        let spare = spare_recording(&self.journal, &mut self.spare)
            .map(|chunks| recordings::merged([header(), chunks].concat().as_slice()))
            .filter(|spare| spare.process.is_some());
        let Some((ending, contents)) =
            ending.and_then(|ending| Some((ending, Contents::read(&self.journal)?)))
        else {
            return spare.map(|spare| vec![spare]);
        };
        let is_spare = spare.is_some();
        // After a clean exit there is nothing to add, which the recording's status alone can tell.
        let file = recordings::newest(&self.recording);
        if !is_spare && !contents.adds_to(&Heading::of(&file).status.unwrap_or_default()) {
            return None;
        }
        let saved = spare.unwrap_or_else(|| recordings::read(&file));
        // It stays a checkpoint of its own, so that a reader who finds it damaged still has the rest.
        let last = contents.finish(&saved, ending, is_light);
        (is_spare || last.is_some()).then(|| [saved].into_iter().chain(last).collect())
    }
}

struct Keeper {
    folder: PathBuf,
    program: u32,
    is_light: bool,
    /// Present if the run keeps a history.
    history: Option<(Rotation, Sweeper)>,
    arriving: Receiver<(String, File)>,
    held: Vec<Held>,
    /// The recordings that were there when their processes ended.
    finished: Vec<PathBuf>,
    /// By recording.
    failures: BTreeMap<PathBuf, String>,
}

impl Keeper {
    fn run(mut self, end: &Receiver<(ExitStatus, Instant)>) -> Vec<String> {
        loop {
            match end.recv_timeout(PERIOD) {
                Ok((status, deadline)) => loop {
                    self.sweep(Some(status));
                    if self.held.is_empty() || Instant::now() >= deadline {
                        return self.shortfalls();
                    }
                    thread::sleep(LAST_PERIOD);
                },
                Err(RecvTimeoutError::Timeout) => self.sweep(None),
                Err(RecvTimeoutError::Disconnected) => return Vec::new(),
            }
        }
    }

    /// A sentence about each recording that could not be written, or that has gone since.
    fn shortfalls(self) -> Vec<String> {
        let deleted = self.finished.iter().filter(|file| !file.exists()).filter_map(|file| writer_of(file));
        let deleted = deleted.map(|pid| format!("the recording of process {pid} was deleted during the run"));
        self.failures.into_values().chain(deleted).collect()
    }

    /// Takes in new journals, and finishes those whose processes have ended. The journal of the launcher's own child is
    /// held back until `status` says how that ended.
    fn sweep(&mut self, status: Option<ExitStatus>) {
        for (name, journal) in self.arriving.try_iter() {
            // The sender may have given up privileges that the launcher has, so it names nothing but a recording.
            if recordings::writer_named(&name).is_some() {
                self.held.push(Held { journal, recording: self.folder.join(name), spare: 0 });
            }
        }
        let programs = self.held.iter().rposition(|held| held.pid() == self.program);
        for (index, mut held) in mem::take(&mut self.held).into_iter().enumerate() {
            let is_programs = programs == Some(index);
            // The seal is refused for as long as any process can still write to the journal.
            let has_ended = (!is_programs || status.is_some())
                && fcntl(&held.journal, FcntlArg::F_ADD_SEALS(SealFlag::F_SEAL_WRITE)) != Err(Errno::EBUSY);
            let signal =
                status.filter(|_| is_programs).and_then(|status| Signal::try_from(status.signal()?).ok());
            let ending = signal.map_or(SUDDENLY.to_owned(), |signal| format!("was killed by {signal}"));
            match held.news(has_ended.then_some(&ending), self.is_light) {
                Some(checkpoints) => self.write(&mut held, &checkpoints),
                // A process that keeps a history withdraws its spare recording once it can write its own file again.
                None => _ = self.failures.remove(&held.recording),
            }
            self.finished.extend((has_ended && held.recording.exists()).then(|| held.recording.clone()));
            self.held.extend((!has_ended).then_some(held));
        }
    }

    /// In a history, that is the present period's. A reader prefers a period's newest file to any earlier one.
    fn folder_to_write_in(&mut self) -> PathBuf {
        let Some((rotation, sweeper)) = &mut self.history else { return self.folder.clone() };
        let folder = sweeper.enter(rotation.present());
        sweeper.sweep(&Directly);
        folder
    }

    fn write(&mut self, held: &mut Held, checkpoints: &[Recording]) {
        let mut bytes = header();
        checkpoints.iter().for_each(|checkpoint| encode_chunk(checkpoint, &mut bytes));
        let flag = held.recording.with_extension(UNWRITTEN_EXTENSION);
        let folder = self.folder_to_write_in();
        let file = folder.join(held.recording.file_name().unwrap_or_default());
        // The program may have deleted the folder.
        let draft = fs::create_dir_all(&folder).and_then(|()| draft(&folder, 0o666, &bytes));
        match draft.and_then(|draft| Ok(draft.into_temp_path().persist(file)?)) {
            Ok(()) => {
                let _ = fs::remove_file(flag);
                self.failures.remove(&held.recording);
            }
            Err(error) => {
                let _ = File::create_new(flag);
                held.spare = 0;
                let (pid, folder) = (held.pid(), self.folder.display());
                let sentence =
                    format!("the recording of process {pid} is not whole: cannot write to {folder}: {error}");
                self.failures.insert(held.recording.clone(), sentence);
            }
        }
    }
}
