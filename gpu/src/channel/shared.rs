//! What every thread of the runtime may read: the settings, and whether the recording has started, failed or is ending.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use warpath_format::{Omission, OmissionKind};
use warpath_protocol::journal::{Hindrance, Journal};

use super::chosen_range::ChosenRange;
use super::gauges::ProcessGauges;
use super::groups::Groups;
use super::occasion::Asked;
use super::outbox::Omissions;
use super::requests::Requests;
use crate::model::{HostTime, Settings};

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    /// When the recording began. Stored times count from here.
    pub(crate) epoch: HostTime,
    /// The process that is being recorded. A forked child still sees its parent's `Shared`, and can tell by this.
    pub(crate) pid: u32,
    /// A GPU has been used, so the runtime's threads are running or about to.
    pub(crate) started: AtomicBool,
    pub(crate) failed: AtomicBool,
    pub(crate) exit: ExitState,
    /// Checkpoints are asked of the monitor, and answered by the writer once they are in the file.
    pub(crate) checkpoints: Requests,
    pub(crate) occasion: Asked,
    /// Memory that the launcher reads if this process dies. It is set at the start, if there is a launcher.
    pub(crate) journal: OnceLock<Journal>,
    pub(crate) gauges: ProcessGauges,
    pub(crate) groups: Groups,
    pub(crate) chosen_range: ChosenRange,
    omissions: Omissions,
}

/// How far the end of the process has got.
#[derive(Default)]
pub(crate) struct ExitState {
    /// The thread that is running the exit handlers, or 0.
    pub(crate) thread: AtomicU32,
    /// The process is about to call `exec` or `_exit`, which run no exit handlers.
    pub(crate) skips_handlers: AtomicBool,
    /// Every collector answered in time before that call.
    pub(crate) all_collected: AtomicBool,
    /// A collector did not answer in time during the exit handlers.
    pub(crate) timed_out: AtomicBool,
}

impl ExitState {
    /// Whether the process has begun to run its exit handlers.
    #[inline]
    pub(crate) fn has_begun(&self) -> bool {
        self.thread.load(Ordering::Relaxed) != 0
    }
}

impl Shared {
    pub(crate) fn new(settings: Settings, omissions: Omissions) -> Shared {
        let (started, failed, exit, checkpoints, occasion, journal, gauges, chosen_range) =
            Default::default();
        let (epoch, pid) = (HostTime::now(), std::process::id());
        Shared {
            groups: Groups::new(settings.light),
            settings,
            epoch,
            pid,
            started,
            failed,
            exit,
            checkpoints,
            occasion,
            journal,
            gauges,
            chosen_range,
            omissions,
        }
    }

    #[inline]
    pub(crate) fn has_started(&self) -> bool {
        self.started.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Puts a sentence in the profile about something that was not measured.
    pub(crate) fn omit(&self, kind: OmissionKind, sentence: impl Into<String>) {
        self.omissions.send(Omission::new(kind, sentence));
    }

    /// Tells the launcher, through the journal, why some calls may never be reported.
    pub(crate) fn hindered_by(&self, hindrance: Hindrance) {
        self.journal.get().inspect(|journal| journal.hindered_by(hindrance));
    }

    /// Runs `body`. If it panics, recording stops with a warning, and the program goes on.
    #[inline(always)]
    pub(crate) fn contain<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        panic::catch_unwind(AssertUnwindSafe(body)).map_err(|cause| self.fail(&*cause)).ok()
    }

    #[cold]
    fn fail(&self, cause: &dyn Any) {
        let text = cause.downcast_ref::<String>().map(String::as_str);
        let text = text.or(cause.downcast_ref::<&str>().copied()).unwrap_or("no message");
        self.hindered_by(Hindrance::Stopped);
        if !self.failed.swap(true, Ordering::Relaxed) {
            let sentence = format!("Recording stopped early, because of a fault in warpath: {text}.");
            self.omit(OmissionKind::Other, sentence);
        }
    }
}
