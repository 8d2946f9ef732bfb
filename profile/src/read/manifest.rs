//! What the launchers store beside the recordings: what was asked for, and how the run ended.
//!
//! The first launcher writes `run.json` before the program starts, and the last one replaces it afterwards. Each
//! launcher of a parallel job also keeps files named for its rank, in the folders that [`Roll`] lists.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::{fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use warpath_format::RUN_FILE;

use super::folder::Folder;
use super::open_plain;

/// A profile's `run.json`. Whatever an older release did not store has its default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Manifest {
    /// The version of the profile's format.
    pub version: u32,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// What all launchers of a parallel job have in common.
    pub job: Option<String>,
    /// The number of that job's launchers, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u32>,
    /// When the run was asked to record.
    #[serde(rename = "scope")]
    pub coverage: Coverage,
    /// Recording was asked to stop after this many milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_ms: Option<u64>,
    /// The ranks that were asked to record, as in `0,4-7`, if not all were.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ranks: Option<String>,
    /// When a run that keeps a history began, since the Unix epoch. The profile's clock counts from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_unix_ms: Option<u64>,
    /// Whether the run has been seen to end. An older release did not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<bool>,
    /// How it ended. In a parallel job, each rank's ending is in [`Roll::Troubled`] instead.
    #[serde(flatten)]
    pub ending: Ending,
    /// The recordings that it had when it ended, each with its rank.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recordings: Option<BTreeMap<String, Option<u32>>>,
}

/// How much of a program's life a profile was asked to cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    /// A run that recorded from its start.
    #[default]
    Run,
    /// A run that started with recording off.
    Armed,
    /// A run that recorded in glimpses.
    Light,
    /// A window into some run.
    Window,
}

impl Coverage {
    /// Whether all work since the program's start was recorded or counted.
    pub(crate) fn is_from_start(self) -> bool {
        matches!(self, Coverage::Run | Coverage::Light)
    }
}

/// What one launcher knows once its program, or its window, has ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Ending {
    /// The program's exit code, if it exited.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The signal that ended the program, if one did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<i32>,
    /// A line about each process that could not be recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unrecorded: Vec<String>,
}

/// A list of ranks that the launchers of a parallel job keep together, as a folder with a file for each rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum Roll {
    /// The ranks that have come.
    Started,
    /// The ranks whose programs have not been seen to end.
    Running,
    /// The ranks whose [`Ending`] was not clean. Each file holds the ending as JSON.
    Troubled,
}

impl Manifest {
    /// The manifest of a run of `command` that is about to start.
    pub fn starting(command: Vec<String>, coverage: Coverage) -> Manifest {
        Manifest {
            version: warpath_format::VERSION,
            command,
            coverage,
            ended: Some(false),
            ..Manifest::default()
        }
    }

    /// Reads a profile's manifest.
    pub fn read(dir: &Path) -> io::Result<Manifest> {
        read_json(&dir.join(RUN_FILE))
    }

    /// The text of its file, which is one line.
    pub fn to_line(&self) -> io::Result<String> {
        Ok(serde_json::to_string(self)? + "\n")
    }

    /// Notes that the run has ended, and which recordings it left in `dir`.
    pub fn end(&mut self, dir: &Path, ending: Ending) {
        (self.ended, self.ending) = (Some(true), ending);
        self.recordings = Folder::list(dir, self.history_unix_ms).ok().map(|folder| folder.ranks);
    }
}

impl Ending {
    /// `status` is the program's; a window has none.
    pub fn new(status: Option<ExitStatus>, unrecorded: Vec<String>) -> Ending {
        let (exit_code, signal) = status.map_or((None, None), |status| (status.code(), status.signal()));
        Ending { exit_code, signal, unrecorded }
    }

    /// Whether the program succeeded, and all its processes could be recorded.
    pub fn is_clean(&self) -> bool {
        self.exit_code.is_none_or(|code| code == 0) && self.signal.is_none() && self.unrecorded.is_empty()
    }

    /// Reads the ending of a rank in [`Roll::Troubled`].
    pub(crate) fn of_rank(dir: &Path, rank: u32) -> io::Result<Ending> {
        read_json(&Roll::Troubled.file(dir, rank))
    }
}

impl Roll {
    /// The folder in a profile that holds the rolls.
    pub const FOLDER: &str = "launchers";

    /// The roll's folder in a profile.
    pub fn folder(self, dir: &Path) -> PathBuf {
        dir.join(Roll::FOLDER).join(self.as_ref())
    }

    /// The path of a rank's file.
    pub fn file(self, dir: &Path, rank: u32) -> PathBuf {
        self.folder(dir).join(rank.to_string())
    }

    /// Its ranks, in no order. They are listed only as far as they are asked for.
    pub fn ranks(self, dir: &Path) -> impl Iterator<Item = u32> + use<> {
        let entries = fs::read_dir(self.folder(dir)).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
    }
}

fn read_json<T: DeserializeOwned>(file: &Path) -> io::Result<T> {
    Ok(serde_json::from_reader(io::BufReader::new(open_plain(file)?))?)
}
