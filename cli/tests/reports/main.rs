//! What `warpath report` prints, for profiles whose every figure is known.
//!
//! `INSTA_UPDATE=always cargo test --test reports` rewrites the snapshots.

mod descent;
mod json;
mod layers;
mod light;
mod missing;
mod pools;
mod scenes;
mod terminal;
mod views;

use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;
use warpath_profile::testing::Recorder;

/// A profile in a folder called `profile`, inside the folder in which commands run.
struct Stored(TempDir);

impl Stored {
    fn of(processes: impl IntoIterator<Item = Recorder>) -> Stored {
        let stored = Stored(tempfile::tempdir().unwrap());
        std::fs::create_dir(stored.dir()).unwrap();
        for process in processes {
            process.write(&stored.dir()).unwrap();
        }
        stored
    }

    fn dir(&self) -> PathBuf {
        self.0.path().join("profile")
    }

    fn command(&self, flags: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpath"));
        command.current_dir(self.0.path()).env_remove("COLUMNS").env_remove("NO_COLOR");
        command.args(["report", "profile"]).args(flags.split_whitespace());
        command
    }

    fn text(&self, flags: &str) -> String {
        stdout(self.command(flags).output().unwrap())
    }

    fn in_window(&self, columns: usize, flags: &str) -> String {
        stdout(self.command(flags).env("COLUMNS", columns.to_string()).output().unwrap())
    }

    fn json(&self, flags: &str) -> serde_json::Value {
        serde_json::from_str(&self.text(&format!("--json {flags}"))).unwrap()
    }

    /// The exit code and stderr.
    fn outcome(&self, flags: &str) -> (i32, String) {
        let output = self.command(flags).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }
}

fn stdout(output: Output) -> String {
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    String::from_utf8(output.stdout).unwrap()
}
