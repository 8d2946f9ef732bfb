//! A window into a process and its descendants, on this machine.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail};
use nix::unistd::geteuid;
use rustc_hash::FxHashSet;
use warpath_profile::launcher::{Coverage, Ending, Manifest};
use warpath_protocol::control::Request;

use super::connection::{Connection, Failure, ask_all, belongs_to};
use super::processes::Process;
use crate::folder::Folder;

/// How long processes may take to open or close their windows. Closing waits for the driver's last records.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

/// While it lives, the recorded processes at or below one pid write a profile into a folder, about once a
/// second. Dropping it ends that too, but only [`Window::close`] waits for the files to be whole.
pub struct Window {
    root: Process,
    request: Request,
    folder: Folder,
    members: Vec<Connection>,
    /// Those that failed once, and are not asked again.
    excluded: FxHashSet<Process>,
    complaints: Vec<String>,
}

impl Window {
    /// Makes `dir`, which must be new or empty, a profile of all that is done from now on.
    pub fn open(pid: u32, dir: &Path) -> anyhow::Result<Window> {
        Window::start(pid, dir, Request::Record)
    }

    /// The same, but `dir` keeps only the last [`warpath_protocol::control::LIVE_SECONDS`], and no timeline.
    pub fn live(pid: u32, dir: &Path) -> anyhow::Result<Window> {
        Window::start(pid, dir, Request::Live)
    }

    fn start(pid: u32, dir: &Path, request: fn(PathBuf) -> Request) -> anyhow::Result<Window> {
        let root = Process::find(pid).with_context(|| format!("there is no process {pid}"))?;
        let folder =
            Folder::claim(Some(dir), "", Manifest::starting(root.command(), Coverage::Window), None)?;
        let mut window = Window {
            root,
            request: request(folder.absolute().to_owned()),
            folder,
            members: Vec::new(),
            excluded: FxHashSet::default(),
            complaints: Vec::new(),
        };
        window.admit_newcomers();
        if window.members.is_empty() {
            window.folder.abandon();
            bail!(
                window.complaints.into_iter().next().map_or_else(|| why_silent(root), |text| anyhow!(text))
            );
        }
        Ok(window)
    }

    /// Takes in processes that have begun to use a GPU, and says whether any may yet record. Call it a few
    /// times a second.
    pub fn refresh(&mut self) -> bool {
        self.members.retain(|member| member.is_open() && member.process.is_alive());
        self.admit_newcomers();
        !self.members.is_empty() || self.root.is_alive()
    }

    /// Waits until the files are whole. Gives a line about each process that is missing from them, or cut short.
    pub fn close(mut self) -> Vec<String> {
        // A child that was forked may hold the socket of a parent that will never answer.
        self.members.retain(|member| member.process.is_alive());
        let members = std::mem::take(&mut self.members);
        self.ask(members, &Request::Close);
        self.folder.leave(Ending::new(None, self.complaints.clone()));
        self.complaints
    }

    fn admit_newcomers(&mut self) {
        // Workers may have outlived the process that was named, and have children of their own.
        let mut known: FxHashSet<_> = self.members.iter().map(|member| member.process).collect();
        let mut candidates = self.root.family();
        let strays: Vec<_> = known.iter().copied().filter(|member| !candidates.contains(member)).collect();
        candidates.extend(strays.into_iter().flat_map(Process::family));
        candidates.retain(|process| !self.excluded.contains(process) && known.insert(*process));

        let mut newcomers = Vec::new();
        for process in candidates {
            match Connection::to(process) {
                Ok(connection) => newcomers.extend(connection),
                Err(failure) => self.note(process, failure),
            }
        }
        let admitted = self.ask(newcomers, &self.request.clone());
        self.members.extend(admitted);
    }

    /// Gives those that did as they were asked.
    fn ask(&mut self, mut connections: Vec<Connection>, request: &Request) -> Vec<Connection> {
        let outcomes = ask_all(&mut connections, request, Instant::now() + PATIENCE);
        let mut obedient = Vec::new();
        for (connection, outcome) in connections.into_iter().zip(outcomes) {
            match outcome {
                Ok(()) => obedient.push(connection),
                Err(failure) => self.note(connection.process, failure),
            }
        }
        obedient
    }

    fn note(&mut self, process: Process, failure: Failure) {
        if let Failure::Other(reason) = failure {
            self.excluded.insert(process);
            self.complaints.push(format!("{} {reason}", process.label()));
        }
    }
}

/// Why nothing listens at or below a process.
fn why_silent(root: Process) -> anyhow::Error {
    let label = root.label();
    match root.user() {
        _ if root.family().into_iter().any(Process::is_under_warpath) => {
            anyhow!("{label} runs under warpath but has not used a GPU yet; try again once it has")
        }
        Some(user) if user != geteuid().as_raw() => anyhow!("{label} {}", belongs_to(user)),
        _ => anyhow!("{label} was not started under warpath; start it with `warpath run -ds PROGRAM`"),
    }
}
