//! A history: the process moves on to new files at the start of each period of wall-clock time.
//!
//! Every checkpoint goes into one period's file, whole. The old file is closed before the new one appears, and each of
//! those steps is a rename. So wherever the process is killed, the files hold every checkpoint so far exactly once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use warpath_protocol::history::{Disk, Rotation, Sweeper};

use super::files::Files;
use crate::process::clerk::Clerk;

pub(super) struct Periods {
    disk: &'static Clerk,
    rotation: Rotation,
    sweeper: Sweeper,
    /// The start of the period whose folder is being written to.
    start_ms: u64,
}

impl Periods {
    /// Moves the files, which have not been written to yet, into the present period.
    pub(super) fn begin(
        disk: &'static Clerk,
        profile: &Path,
        rotation: Rotation,
        files: &mut Files,
    ) -> Periods {
        let mut periods = Periods { disk, rotation, sweeper: Sweeper::new(profile, rotation), start_ms: 0 };
        let folder = periods.enter();
        // Two periods are always kept, so a timeline that took more than half would break the limit by itself.
        files.begin_history(&folder, periods.start_ms, rotation.keep_bytes / 2);
        periods
    }

    /// Has `write` add some mail to the files, and goes on to a new period if it is time.
    pub(super) fn around(&mut self, files: &mut Files, has_checkpoint: bool, write: impl FnOnce(&mut Files)) {
        let present_ms = self.rotation.present();
        // After a stall the mail belongs in the present, since the old period may soon be deleted.
        if present_ms > self.start_ms.saturating_add(self.rotation.period_ms) {
            self.turn(files);
        }
        write(files);
        if has_checkpoint && self.rotation.present() > self.start_ms {
            self.turn(files);
        }
        self.sweeper.sweep(self.disk);
    }

    fn turn(&mut self, files: &mut Files) {
        let folder = self.enter();
        files.rotate(&folder, self.start_ms);
    }

    fn enter(&mut self) -> PathBuf {
        self.start_ms = self.rotation.present();
        self.sweeper.enter(self.start_ms)
    }
}

impl Disk for Clerk {
    fn names(&self, folder: &Path) -> Vec<OsString> {
        self.list(folder).unwrap_or_default()
    }

    fn touch(&self, file: &Path) {
        let _ = self.create_new(file);
    }
}
