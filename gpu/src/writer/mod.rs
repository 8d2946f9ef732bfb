//! The thread that owns the files, so that a slow or full disk stalls nothing else.

mod carried;
mod files;
mod identity;
mod journal;
mod log;
mod periods;
pub(crate) mod windows;

use std::io;

use warpath_format::{Omission, Recording, Status};

use self::files::Files;
use self::periods::Periods;
use self::windows::Windows;
use crate::channel::{Inbox, Mail, Shared};
use crate::process::clerk::Clerk;

/// The most omissions from other threads that are kept.
const MAX_OMISSIONS: usize = 64;

pub(crate) struct Writer {
    shared: &'static Shared,
    inbox: Inbox,
    files: Files,
    /// Present if the run keeps a history.
    periods: Option<Periods>,
    windows: &'static Windows,
    omissions: Vec<Omission>,
    /// The status in the monitor's last checkpoint. It is written again when only an omission has come.
    status: Status,
}

impl Writer {
    /// Claims a file name, and writes which process the file is of. The program's thread waits for this much, so that
    /// even a process that is killed at once leaves a trace.
    pub(crate) fn create(
        shared: &'static Shared,
        disk: &'static Clerk,
        inbox: Inbox,
        windows: &'static Windows,
    ) -> io::Result<Self> {
        let process = identity::of_this_process(disk, shared.epoch);
        let mut files = Files::new(disk, &shared.settings.output, process, None);
        let begin = |rotation| Periods::begin(disk, &shared.settings.output, rotation, &mut files);
        let periods = shared.settings.rotation.map(begin);
        let claimed = files.claim();
        match shared.settings.launcher.as_ref().and_then(|launcher| files.share_journal(launcher)) {
            // With a journal, failing to make the file is not fatal: the launcher writes what this process cannot.
            Some(journal) => _ = shared.journal.set(journal),
            None => claimed?,
        }
        files.add_checkpoint(Recording::default());
        Ok(Writer {
            shared,
            inbox,
            files,
            periods,
            windows,
            omissions: Vec::new(),
            status: Status::default(),
        })
    }

    pub(crate) fn run(mut self) -> ! {
        loop {
            let mail = self.inbox.wait();
            let request = mail.request;
            self.shared.contain(|| self.write(mail));
            self.shared.checkpoints.answer(request);
        }
    }

    fn write(&mut self, mut mail: Mail) {
        while let Some(omission) = self.inbox.next_omission() {
            if self.omissions.len() < MAX_OMISSIONS && !self.omissions.contains(&omission) {
                self.omissions.push(omission);
                mail.checkpoint.get_or_insert_default();
            }
        }
        if let Some(checkpoint) = &mut mail.checkpoint {
            let status = checkpoint.status.get_or_insert_with(|| self.status.clone());
            self.status = status.clone();
            status.omissions.extend_from_slice(&self.omissions);
        }
        self.windows.write(self.files.whole(), &mail);
        let has_checkpoint = mail.checkpoint.is_some();
        let write = |files: &mut Files| {
            files.lost_spans += mail.lost_spans;
            mail.timeline.iter().for_each(|spans| files.add_spans(spans));
            if let Some(mut checkpoint) = mail.checkpoint {
                mail.before_openings.into_values().for_each(|part| checkpoint.merge(part));
                files.add_checkpoint(checkpoint);
            }
        };
        match &mut self.periods {
            Some(periods) => periods.around(&mut self.files, has_checkpoint, write),
            None => write(&mut self.files),
        }
    }
}
