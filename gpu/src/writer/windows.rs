//! Windows: stretches of the recording that are also written, as profiles of their own, to other folders.
//!
//! A window starts with a copy of every table, so whatever was named long before it has its name. Then it gets
//! each checkpoint, with times and counts made relative to its opening.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use warpath_format::{Accounting, Memory, Recording};

use super::carried::tables;
use super::files::Files;
use super::identity;
use crate::channel::{LIVE_NS, Mail};
use crate::model::HostTime;
use crate::process::clerk::Clerk;

pub(crate) struct Window {
    files: Files,
    live: bool,
    /// When it opened, in nanoseconds since the recording began.
    offset_ns: u64,
    /// The counts of calls before it opened. They are taken at its first checkpoint.
    base: Option<Accounting>,
    closing: bool,
}

#[derive(Default)]
pub(crate) struct Windows {
    /// Only the writer and the control threads take this lock, which is held while files are written.
    all: Mutex<BTreeMap<u32, Window>>,
    opened: AtomicU32,
    /// The calls whose work had not finished at the last checkpoint.
    pub(crate) unfinished: AtomicU64,
}

impl Windows {
    fn all(&self) -> MutexGuard<'_, BTreeMap<u32, Window>> {
        self.all.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Claims the files of a window that opens at `now`. A live window keeps only its last seconds, and no timeline.
    pub(crate) fn prepare(
        disk: &'static Clerk,
        folder: &Path,
        now: HostTime,
        offset_ns: u64,
        live: bool,
    ) -> io::Result<Window> {
        let files = Files::new(disk, folder, identity::of_this_process(disk, now), live.then_some(LIVE_NS));
        files.claim()?;
        Ok(Window { files, live, offset_ns, base: None, closing: false })
    }

    /// From now on the window gets every checkpoint. The result is its id.
    pub(crate) fn open(&self, window: Window) -> u32 {
        let id = self.opened.fetch_add(1, Ordering::Relaxed);
        self.all().insert(id, window);
        id
    }

    /// Closes a window. `flush` must have a checkpoint written, which is the window's last.
    pub(crate) fn close(&self, id: u32, flush: impl FnOnce()) {
        self.all().entry(id).and_modify(|window| window.closing = true);
        flush();
        self.all().remove(&id);
    }

    /// Passes the mail on to every open window. `whole` is the process's recording before this mail.
    pub(super) fn write(&self, whole: &Recording, mail: &Mail) {
        let Mail { checkpoint, before_openings, timeline, lost_spans, .. } = mail;
        if let Some(status) = checkpoint.as_ref().and_then(|checkpoint| checkpoint.status.as_ref()) {
            self.unfinished.store(status.accounting.unfinished, Ordering::Relaxed);
        }
        for window in self.all().values_mut() {
            if !window.live {
                window.files.lost_spans += lost_spans;
                timeline.iter().for_each(|spans| window.files.add_spans(&spans.rebased(window.offset_ns)));
            }
            if let Some(checkpoint) = checkpoint {
                let mut checkpoint = checkpoint.clone();
                before_openings
                    .range(window.offset_ns + 1..)
                    .for_each(|(_, time)| checkpoint.merge(time.clone()));
                window.add(whole, checkpoint);
            }
        }
    }
}

impl Window {
    fn add(&mut self, whole: &Recording, later: Recording) {
        let mut checkpoint = if self.base.is_none() { tables(whole) } else { Recording::default() };
        let base = *self
            .base
            .get_or_insert(whole.status.as_ref().map(|status| status.accounting).unwrap_or_default());
        checkpoint.merge(Recording { settled: Vec::new(), ..later });
        checkpoint.spread_long_stretches();
        let first = self.offset_ns >> checkpoint.bucket_shift;
        let rows = checkpoint.rows.iter_mut().map(|row| &mut row.bucket);
        let usage = checkpoint.usage.iter_mut().map(|usage| &mut usage.bucket);
        let levels = checkpoint.levels.iter_mut().map(|level| &mut level.bucket);
        let changes = checkpoint.changes.iter_mut().map(|change| &mut change.bucket);
        for bucket in rows.chain(usage).chain(levels).chain(changes) {
            *bucket = bucket.saturating_sub(first);
        }
        for time in checkpoint.memory.iter_mut().flat_map(Memory::times_mut) {
            *time = time.saturating_sub(self.offset_ns);
        }
        if let Some(status) = &mut checkpoint.status {
            status.elapsed_ns = status.elapsed_ns.saturating_sub(self.offset_ns);
            status.accounting = status.accounting.since(base);
            status.complete |= self.closing;
            status.window = true;
        }
        self.files.add_checkpoint(checkpoint);
    }
}
