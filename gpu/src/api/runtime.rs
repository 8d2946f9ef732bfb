//! The handle on one process's recording, which builds the parts and the channels between them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};

use warpath_format::OmissionKind;
use warpath_lean::bistack::{self, Consumer};
use warpath_lean::registry::{self, Registrar, Registry};
use warpath_protocol::journal::Hindrance;

use crate::channel::{Inbox, Report, Shared, outbox};
use crate::control::collectors::Collectors;
use crate::control::exit::Exit;
use crate::control::switch::Switch;
use crate::lane::watched::Watched;
use crate::lane::{Lanes, MAX_FRAMEWORKS};
use crate::model::{BackendId, Framework, Mark, Name, Settings};
use crate::monitor::MonitorEnds;
use crate::process::fork::ProcessLocal;
use crate::process::os;

/// This many threads can fill their channels together while the monitor stands still.
const DEEP_LANES: u64 = 16;
/// The room for that is reserved ahead. Each kind of channel takes at most one part in this many of the address space.
const ADDRESS_SPACE_SHARE: u64 = 32;

/// The recording of one process. It starts no thread and makes no file until it has something to record.
pub struct Runtime {
    pub(super) shared: &'static Shared,
    pub(super) collectors: &'static Collectors,
    pub(super) lanes: Lanes,
    pub(super) exit: Exit,
    /// Opens each collector's channel to the monitor.
    pub(super) reports: Registrar<Report, BackendId>,
    pub(super) backend_count: AtomicU8,
    /// The channels' receiving ends wait here until the threads that own them start.
    pub(super) unstarted: Mutex<Option<Ends>>,
}

pub(super) struct Ends {
    pub(super) monitor: MonitorEnds,
    pub(super) writer: Inbox,
    pub(super) sampler: Consumer<Watched>,
}

static CURRENT: ProcessLocal<Option<Runtime>> = ProcessLocal::new();

/// Makes a registry for channels that every launching thread has one of.
pub(super) fn lane_registry<T, S>(settings: &Settings) -> (Registrar<T, S>, Registry<T, S>) {
    // Under `ulimit -v`, the address space that is reserved here is lost to the program.
    let channel_bytes = settings.channel_capacity.saturating_mul(size_of::<T>()).max(1) as u64;
    let affordable = os::address_space_limit() / ADDRESS_SPACE_SHARE / channel_bytes;
    registry::pooled(settings.channel_capacity, affordable.clamp(1, DEEP_LANES) as usize)
}

impl Runtime {
    /// This process's runtime, if the launcher started the process. A forked child gets a new one.
    #[inline]
    pub fn current() -> Option<&'static Runtime> {
        CURRENT.get_or_init(|| Settings::from_environment().map(Runtime::build)).as_ref()
    }

    /// This process's runtime, if it has been made already. It is safe to call in a signal handler.
    #[inline]
    pub fn made() -> Option<&'static Runtime> {
        CURRENT.get()?.as_ref()
    }

    /// Makes a runtime apart from the process's own, as for a test. It is never freed.
    pub fn new(settings: Settings) -> &'static Runtime {
        Box::leak(Box::new(Runtime::build(settings)))
    }

    fn build(settings: Settings) -> Runtime {
        let (record_senders, records) = lane_registry(&settings);
        let (report_senders, reports) = registry::new();
        let (switched_sender, switched) = bistack::new();
        let (watched_sender, sampler) = bistack::new();
        let (outbox, omissions, writer) = outbox::new();
        let shared = &*Box::leak(Box::new(Shared::new(settings, omissions)));
        let collectors = &*Box::leak(Box::new(Collectors { shared, threads: Default::default() }));
        let switch = Switch::new(shared, collectors, switched_sender);
        let monitor = MonitorEnds { records, reports, switched, outbox };
        Runtime {
            shared,
            collectors,
            lanes: Lanes::new(shared, switch, record_senders, watched_sender),
            exit: Exit::new(shared, collectors),
            reports: report_senders,
            backend_count: AtomicU8::new(0),
            unstarted: Mutex::new(Some(Ends { monitor, writer, sampler })),
        }
    }

    /// Whether a fault has stopped the recording for good.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.shared.has_failed()
    }

    /// As [`Runtime::omit`], where any figure may be affected.
    pub fn warn(&self, sentence: impl Into<String>) {
        self.omit(OmissionKind::Other, sentence);
    }

    /// Puts a sentence in the profile about something that was not measured. Repeats are dropped there.
    pub fn omit(&self, kind: OmissionKind, sentence: impl Into<String>) {
        self.shared.omit(kind, sentence);
    }

    /// Says that work on a device has faulted, after which its driver may report nothing more, even of work that had
    /// finished. Calls that it never reports then count as untimed, and keep their names and paths.
    #[cold]
    pub fn device_faulted(&self) {
        self.shared.hindered_by(Hindrance::DeviceFault);
    }

    /// Runs `body`. If it panics, recording stops with a warning, and the program goes on.
    #[inline(always)]
    pub fn contain<R>(&self, body: impl FnOnce() -> R) -> Option<R> {
        self.shared.contain(body)
    }

    /// The name with this text, through the calling thread's own cache.
    #[inline]
    pub fn name(&'static self, text: &[u8]) -> Option<Name> {
        self.lanes.with_lane(|lane| lane.names.get(text))
    }

    /// Has a framework asked, at each recorded call, whom the calling thread is working for. Add each framework once.
    pub fn add_framework(&self, framework: &'static dyn Framework) {
        self.shared.groups.go_by_name.fetch_or(framework.has_dear_paths(), Ordering::Relaxed);
        if !self.lanes.frameworks.iter().any(|slot| slot.set(framework).is_ok()) {
            let sentence =
                format!("A framework's paths were not followed: a process can have {MAX_FRAMEWORKS}.");
            self.omit(OmissionKind::Paths, sentence);
        }
    }

    /// The caller's whole path.
    pub fn mark(&'static self) -> Mark {
        let mark = self.lanes.with_lane(|lane| {
            let node = lane.here();
            lane.mark(node)
        });
        mark.unwrap_or_default()
    }

    /// The caller's Python frames alone, which cost less to find.
    #[inline(always)]
    pub fn mark_python(&'static self) -> Mark {
        let mark = self.lanes.with_lane(|lane| {
            let node = lane.python_here();
            lane.mark(node)
        });
        mark.unwrap_or_default()
    }

    /// Whether calls are being recorded. A hook that finds not should only pass its call on.
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.lanes.switch.is_on()
    }

    /// Whether this is a light run, which wants a call that is not recorded to be [counted](crate::Backend::pass).
    #[inline]
    pub fn counts_calls(&self) -> bool {
        self.lanes.switch.counts_calls()
    }

    /// Whether the driver should be tracing. A collector that switches its driver gets a round whenever this changes.
    pub fn wants_tracing(&self) -> bool {
        self.lanes.switch.wants_tracing()
    }

    /// Whether the run began with recording off, waiting to be turned on.
    pub fn started_off(&self) -> bool {
        self.shared.settings.start_off
    }

    /// Turns recording on or off, as the program asks. It returns once the drivers have followed. A light run
    /// keeps to its own schedule.
    pub fn set_recording(&self, on: bool) {
        if !self.shared.settings.light {
            self.lanes.switch.choose(on);
        }
    }

    /// Says that a driver has only now begun to trace again, so that the time before is not taken for an idle gap.
    pub fn tracing_resumed(&self) {
        self.lanes.switch.tracing_resumed();
    }

    /// Writes all finished work to the file, and waits for that up to the exit limit.
    pub fn flush(&self) {
        self.exit.flush();
    }

    /// As [`Runtime::flush`], with a [`crate::Round::Last`], before `exec` or `_exit`. The recording goes on if
    /// the process does. It is safe to call in a signal handler.
    pub fn flush_before_ending(&self) {
        self.exit.flush_before_ending();
    }

    /// Whether the process has begun to run its exit handlers.
    pub fn is_exiting(&self) -> bool {
        self.shared.exit.has_begun()
    }

    /// Has the last collection come before every exit handler that is registered so far. [`Runtime::register`] does
    /// this; do it again if the driver has since started a part with handlers of its own.
    pub fn collect_at_exit(&'static self) {
        self.exit.add_handler::<true>();
    }

    /// Says that this process will end by a system call that no hook sees, as a Go program does.
    pub fn expect_sudden_end(&self) {
        self.exit.may_be_sudden.store(true, Ordering::Relaxed);
    }
}
