//! What a live page follows: a window into a process, or the folder of a run that is still going.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::Signal;
use tempfile::TempDir;
use warpath_profile::report::page::count_open_gaps;
use warpath_profile::{Options, Process, Profile};
use warpath_protocol::control::LIVE_SECONDS;

use crate::control::{Interruption, Window, pid_in};
use crate::terminal::say;

/// How a program stands.
pub struct Snapshot {
    /// What it has recorded so far.
    pub profile: Profile,
    /// No later snapshot will differ.
    pub ended: bool,
}

/// A folder that running processes keep up to date.
pub struct Followed {
    dir: PathBuf,
    options: Options,
    /// Caught, so that temporary files are removed.
    interruption: Interruption,
    window: Option<Window>,
    _temporary: Option<TempDir>,
}

impl Followed {
    /// A target that is all digits is a process. Call this before any thread is started.
    pub fn open(target: &Path, mut options: Options) -> anyhow::Result<Followed> {
        options.last = Some(Duration::from_secs(LIVE_SECONDS));
        let interruption = Interruption::on(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP])?;
        let Some(pid) = pid_in(target) else {
            return Ok(Followed {
                dir: target.to_owned(),
                options,
                interruption,
                window: None,
                _temporary: None,
            });
        };
        let private = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir();
        let temporary = private.context("cannot make a temporary folder")?;
        let dir = temporary.path().join(format!("process {pid}"));
        let window = Some(Window::live(pid, &dir)?);
        Ok(Followed { dir, options, interruption, window, _temporary: Some(temporary) })
    }

    /// Sleeps for at most this long, and says whether the user has had enough.
    pub fn is_interrupted_within(&self, pause: Duration) -> bool {
        self.interruption.comes_within(pause)
    }

    /// How the program stands now.
    pub fn snapshot(&mut self) -> anyhow::Result<Snapshot> {
        let is_open = self.window.as_mut().map(Window::refresh);
        let mut profile = Profile::open_with(&self.dir, &self.options)?;
        count_open_gaps(&mut profile);
        if self.window.is_some() {
            // The window has not been closed from here, so a process that completed it has exited. What it still held has leaked.
            let exited = profile.processes.iter_mut().filter(|process| process.complete);
            exited.for_each(|process| process.window = false);
        }
        // A process on another host may be running for all that can be told from here.
        let here = nix::unistd::gethostname()?;
        let has_ended = |process: &Process| process.complete || (!process.running && here == *process.host);
        let ended = match is_open {
            Some(is_open) => !is_open,
            None => !profile.processes.is_empty() && profile.processes.iter().all(has_ended),
        };
        Ok(Snapshot { profile, ended })
    }
}

impl Drop for Followed {
    /// The processes must have stopped writing before their folder is removed.
    fn drop(&mut self) {
        self.window.take().into_iter().flat_map(Window::close).for_each(say);
    }
}
