//! A window into every process of a run, on any host, opened through the run's folder.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use anyhow::{Context, bail, ensure};
use warpath_profile::launcher::{Coverage, Ending, Heading, Manifest, draft, open_plain};
use warpath_profile::text::counted;
use warpath_protocol::control::{MAX_MESSAGE_BYTES, NOTICE_FILE, Notice};

use super::window::PATIENCE;
use crate::folder::{Folder, recordings};

/// A notice in a run's folder, which is removed when this is dropped.
pub struct Broadcast {
    run: PathBuf,
    /// The run's ranks that should answer.
    ranks: BTreeSet<u32>,
    notice: Notice,
    folder: Option<Folder>,
    posted: Instant,
}

impl Broadcast {
    /// How long a process may take to see a notice.
    pub const LAG: Duration = Duration::from_secs(1);

    /// Makes `dir` a profile, and asks the processes of `run` to record into it for at most `length`.
    pub fn open(run: &Path, dir: &Path, length: Duration) -> anyhow::Result<Broadcast> {
        let shown = run.display();
        match Manifest::read(run).ok().map(|manifest| manifest.coverage) {
            Some(Coverage::Armed | Coverage::Light) => {}
            Some(Coverage::Run) => {
                bail!("the run in {shown} was not started with -ds or --light; attach to its pid instead")
            }
            Some(Coverage::Window) => bail!("{shown} holds a window; name the folder of the run itself"),
            None => bail!("{shown} is neither a process id nor the folder of a run"),
        }
        let ranks = ranks_in(run, |heading| !heading.is_complete());
        let folder = Folder::claim(Some(dir), "", Manifest::starting(Vec::new(), Coverage::Window), None)?;
        let until_unix_ms = unix_ms().saturating_add(length.as_millis().try_into().unwrap_or(u64::MAX));
        let notice = Notice { until_unix_ms, folder: folder.absolute().to_owned() };
        if let Err(error) = post(run, &notice) {
            folder.abandon();
            return Err(error);
        }
        Ok(Broadcast { run: run.to_owned(), ranks, notice, folder: Some(folder), posted: Instant::now() })
    }

    /// Whether any process may yet record.
    pub fn is_heard(&self) -> bool {
        let files = recordings::list(&self.notice.folder);
        self.posted.elapsed() < 2 * Broadcast::LAG
            || files.is_empty()
            || !files.iter().all(|file| Heading::of(file).is_complete())
    }

    /// Waits until the files are whole. Gives a line if some are not, and an error if there are none.
    pub fn close(mut self) -> anyhow::Result<Vec<String>> {
        self.withdraw();
        let deadline = Instant::now() + PATIENCE;
        let open = loop {
            // The first pause lets a process that has only just seen the notice make its file.
            thread::sleep(Duration::from_millis(200));
            let files = recordings::list(&self.notice.folder);
            let open = files.iter().filter(|file| !Heading::of(file).is_complete()).count();
            if open == 0 || Instant::now() > deadline {
                break open as u64;
            }
        };
        if recordings::list(&self.notice.folder).is_empty() {
            self.folder.take().into_iter().for_each(Folder::abandon);
            bail!(
                "no process of the run in {} answered; it must be running, have used a GPU, and see {}",
                self.run.display(),
                self.notice.folder.display()
            );
        }
        let silent = self.silent_ranks().into_iter().map(|rank| format!("rank {rank} did not answer"));
        let ending = Ending::new(None, silent.collect());
        self.folder.iter_mut().for_each(|folder| _ = folder.leave(ending.clone()));
        Ok(Vec::from_iter(
            (open > 0).then(|| format!("{} did not close in time", counted(open, "recording"))),
        ))
    }

    /// The ranks that were recording when the notice was posted, and have no part in the window.
    fn silent_ranks(&self) -> BTreeSet<u32> {
        let answered = ranks_in(&self.notice.folder, |_| true);
        self.ranks.difference(&answered).copied().collect()
    }

    /// Once ours has run out, the file may be a later client's.
    fn withdraw(&self) {
        let file = self.run.join(NOTICE_FILE);
        if read(&file).as_ref() == Some(&self.notice) {
            let _ = fs::remove_file(file);
        }
    }
}

impl Drop for Broadcast {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// The ranks of those recordings in a folder that pass a test.
fn ranks_in(dir: &Path, test: impl Fn(&Heading) -> bool) -> BTreeSet<u32> {
    let headings = recordings::list(dir).into_iter().map(|file| Heading::of(&file));
    headings.filter(test).filter_map(|heading| heading.process?.rank).collect()
}

/// Makes the notice appear whole, unless another is in force.
fn post(run: &Path, notice: &Notice) -> anyhow::Result<()> {
    let file = run.join(NOTICE_FILE);
    if let Some(other) = read(&file) {
        ensure!(
            other.until_unix_ms <= unix_ms(),
            "a window into {} is open already; wait for it, or remove {}",
            other.folder.display(),
            file.display()
        );
    }
    let write = || {
        let draft = draft(run, 0o644, &notice.encode())?;
        match draft.persist_noclobber(&file) {
            Err(taken)
                if taken.error.kind() == ErrorKind::AlreadyExists
                    && read(&file).is_none_or(|other| other.until_unix_ms <= unix_ms()) =>
            {
                taken.file.persist(&file).map(drop).map_err(io::Error::from)
            }
            outcome => outcome.map(drop).map_err(io::Error::from),
        }
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

fn read(file: &Path) -> Option<Notice> {
    let mut bytes = Vec::new();
    open_plain(file).ok()?.take(MAX_MESSAGE_BYTES as u64).read_to_end(&mut bytes).ok()?;
    Notice::decode(&bytes)
}

fn unix_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64)
}
