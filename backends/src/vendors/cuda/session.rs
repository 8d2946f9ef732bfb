//! The state of warpath as CUPTI's client, and the choice of what CUPTI reports.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::cupti::sys::{
    CUpti_ActivityUnifiedMemoryCounterConfig as CounterConfig,
    CUpti_ActivityUnifiedMemoryCounterKind as Counter,
    CUpti_ActivityUnifiedMemoryCounterScope as CounterScope,
};
use warpath_gpu::{Backend, OmissionKind, ProcessLocal, Runtime};

use super::buffers::Buffers;
use super::calls::{self, Action, Role};
use super::cupti::{Cupti, DRIVER_API, EVENTS, FATAL_ERROR, Id, NODE_UPDATED, SUCCESS};
use super::decode::{DECOMPRESSION, KINDS, MIGRATION, PEER_COPY};
use super::device_launches::DeviceLaunches;
use super::devices::Queries;
use super::graphs::Graphs;
use super::hardware::Inspector;
use super::ids::Widener;
use super::subscription::ours;
use super::ticket::Ticket;
use crate::loader::libraries::Library;

pub(super) struct Session {
    pub(super) runtime: &'static Runtime,
    pub(super) cupti: Cupti,
    pub(super) api_version: u32,
    pub(super) queries: Option<Queries>,
    pub(super) graphs: Option<Graphs>,
    pub(super) device_launches: DeviceLaunches,
    pub(super) inspector: Option<Inspector>,
    pub(super) buffers: Buffers,
    pub(super) ids: Widener,
    /// What each driver call means, by its callback id.
    pub(super) actions: Vec<Option<Action>>,
    pub(super) turn: Turn,
    pub(super) backend: OnceLock<Option<Backend<Ticket>>>,
    /// CUPTI is making activity records for warpath.
    tracing: AtomicBool,
    traces_peer_copies: AtomicBool,
    is_muted: AtomicBool,
    counts_migrations: AtomicBool,
    /// The counters of migrations have been set up, by warpath or by the program's own client.
    has_tried_migrations: AtomicBool,
    /// A module with managed variables has been loaded, and its migrations are not yet counted. The driver holds its own
    /// locks in a module's callback, so the next recorded call turns the counters on.
    pub(super) has_managed_variables: AtomicBool,
    /// Whether CUPTI records decompression, once a call has asked for some.
    decompresses: OnceLock<bool>,
    /// warpath has left CUPTI, or CUPTI has failed, so it must not be called again.
    pub(super) stopped: AtomicBool,
}

/// Who has CUPTI's activity records, warpath or the program's own client. The protocol heads `turns.rs`.
#[derive(Default)]
pub(super) struct Turn {
    pub(super) is_ours: AtomicBool,
    /// The client is waiting for the turn.
    pub(super) is_wanted: AtomicBool,
    /// Launches are recorded. That begins last in a turn, and ends first.
    pub(super) takes_launches: AtomicBool,
    /// The turn's last buffers are being flushed, so no more are lent.
    pub(super) is_closing: AtomicBool,
    /// CUPTI has failed, and detached itself.
    pub(super) is_lost: AtomicBool,
    /// warpath will take no more turns.
    pub(super) is_last: AtomicBool,
}

/// CUDA cannot be used in a forked child, which therefore has no session.
static SESSION: ProcessLocal<Session> = ProcessLocal::new();

impl Session {
    /// Makes this process's session.
    pub(super) fn make(
        runtime: &'static Runtime,
        cupti: Cupti,
        api_version: u32,
        driver: Option<Library>,
    ) -> &'static Session {
        let session = Session {
            runtime,
            api_version,
            inspector: Inspector::new(runtime, cupti, api_version, driver),
            queries: driver.and_then(|driver| Queries::bind(driver).ok()),
            graphs: driver.and_then(Graphs::bind),
            device_launches: DeviceLaunches::default(),
            buffers: Buffers::new(),
            ids: Widener::new(),
            actions: calls::actions(|id| cupti.name_of_callback(DRIVER_API, id)),
            cupti,
            turn: Turn::default(),
            backend: OnceLock::new(),
            tracing: AtomicBool::new(false),
            traces_peer_copies: AtomicBool::new(false),
            is_muted: AtomicBool::new(true),
            counts_migrations: AtomicBool::new(false),
            has_tried_migrations: AtomicBool::new(false),
            has_managed_variables: AtomicBool::new(false),
            decompresses: OnceLock::new(),
            stopped: AtomicBool::new(false),
        };
        SESSION.get_or_init(|| session)
    }

    #[inline]
    pub(super) fn get() -> Option<&'static Session> {
        SESSION.get()
    }

    pub(super) fn has_turn(&self) -> bool {
        self.turn.is_ours.load(Ordering::Acquire)
    }

    pub(super) fn takes_launches(&self) -> bool {
        self.turn.takes_launches.load(Ordering::Relaxed)
    }

    pub(super) fn wake_collector(&self) {
        if let Some(Some(backend)) = self.backend.get() {
            backend.wake();
        }
    }

    /// Turns on the callbacks that are wanted even while recording is off.
    pub(super) fn watch_throughout(&self) {
        self.watch(self.calls(true).chain(EVENTS).chain(self.hears_of_updates().then_some(NODE_UPDATED)));
        // Early releases of CUDA 12 have no such domain.
        ours::watch(&self.cupti, FATAL_ERROR);
    }

    /// Whether CUPTI says which nodes change when a graph is updated, as it does from CUDA 13 on.
    pub(super) fn hears_of_updates(&self) -> bool {
        self.api_version >= 130_000
    }

    /// Starts or stops following the calls that ask for work. Their callbacks are only muted, and never turned off:
    /// CUPTI 13.0 can give all of a thread's later calls one id if that happens during a call.
    pub(super) fn watch_work(&self, on: bool) {
        self.is_muted.store(!on, Ordering::Relaxed);
        if on {
            self.watch(self.calls(false));
        }
    }

    /// Whether CUPTI makes no records of kernels for warpath, so that a launch need not even be left out.
    #[inline]
    pub(super) fn is_muted(&self) -> bool {
        self.is_muted.load(Ordering::Relaxed)
    }

    /// With `always`, the calls that are watched even while recording is off. Without it, all the others.
    fn calls(&self, always: bool) -> impl Iterator<Item = Id> {
        let inspector = self.inspector.as_ref();
        let is_picked = move |action: &Action| match action.role {
            Role::Capture(_) => always && inspector.is_some(),
            Role::Work(..) => always == inspector.is_some_and(Inspector::runs_launches_alone),
            Role::Decompress | Role::None => !always,
            _ => always,
        };
        (0..)
            .zip(&self.actions)
            .filter(move |(_, action)| action.as_ref().is_some_and(is_picked))
            .map(|(id, _)| (DRIVER_API, id))
    }

    /// Turns CUPTI's records on or off, to match what the runtime wants.
    pub(super) fn follow_switch(&self) {
        if self.takes_launches()
            && let Err(cause) = self.set_tracing(self.runtime.wants_tracing())
        {
            self.runtime.omit(OmissionKind::Work, format!("Some CUDA work may be missing: {cause}."));
        }
    }

    /// Turns the activity records on or off. Callbacks go on first and off last, so that every activity's call is seen.
    pub(super) fn set_tracing(&self, on: bool) -> Result<(), String> {
        if !self.has_turn() || self.tracing.swap(on, Ordering::AcqRel) == on {
            return Ok(());
        }
        if on {
            self.watch_work(true);
        }
        let migrations = self.counts_migrations.load(Ordering::Relaxed).then_some(MIGRATION);
        if migrations.is_some() && !on {
            // CUPTI throws away the migrations that it has not yet put in a buffer.
            // SAFETY: it takes a plain number, and records are turned off only outside CUPTI's callbacks.
            unsafe { (self.cupti.flush)(0) };
        }
        let decompression = (self.decompresses.get() == Some(&true)).then_some(DECOMPRESSION);
        let changed = KINDS
            .into_iter()
            .chain(migrations)
            .chain(decompression)
            .try_for_each(|kind| self.trace_kind(on, kind));
        if !on {
            self.watch_work(false);
        }
        changed.and(if on { self.trace_peer_copies(true) } else { Ok(()) })
    }

    /// These records stay on until warpath's turn ends. If the last kind of copy is turned off while a thread is in a launch,
    /// CUPTI 12.8 and 13.0 may never record that thread's kernels again. Copies between devices are the rarer kind.
    pub(super) fn trace_peer_copies(&self, on: bool) -> Result<(), String> {
        let changes = self.has_turn() && self.traces_peer_copies.swap(on, Ordering::AcqRel) != on;
        if changes { self.trace_kind(on, PEER_COPY) } else { Ok(()) }
    }

    fn trace_kind(&self, on: bool, kind: u32) -> Result<(), String> {
        let cupti = &self.cupti;
        let (name, change) =
            if on { ("cuptiActivityEnable", cupti.enable) } else { ("cuptiActivityDisable", cupti.disable) };
        // SAFETY: both take a plain number.
        cupti.check(name, unsafe { change(kind) })
    }

    /// Turns callbacks on, each by its domain and id.
    fn watch(&self, callbacks: impl Iterator<Item = Id>) {
        let cupti = &self.cupti;
        for (domain, id) in callbacks {
            if let Err(cause) = cupti.check("cuptiEnableCallback", ours::watch(cupti, (domain, id))) {
                let what = cupti.name_of_callback(domain, id).unwrap_or("contexts or graphs");
                self.runtime.warn(format!("Calls for {what} were not watched: {cause}."));
            }
        }
    }

    /// Turns on the records of decompression, once, and says whether there are any. Call it while recording.
    #[cold]
    pub(super) fn traces_decompression(&self) -> bool {
        let warn = |cause| {
            self.runtime.omit(OmissionKind::Work, format!("Decompression was not recorded: {cause}."))
        };
        *self.decompresses.get_or_init(|| self.trace_kind(true, DECOMPRESSION).map_err(warn).is_ok())
    }

    /// Notes that a module with managed variables has been loaded, perhaps for the launch that the thread is making.
    pub(super) fn met_managed_variables(&self, is_launching: bool) {
        self.has_managed_variables.store(true, Ordering::Relaxed);
        if is_launching && !self.has_tried_migrations.load(Ordering::Relaxed) {
            let sentence = "The migrations of managed variables during their first kernel were not recorded.";
            self.runtime.omit(OmissionKind::Work, sentence);
        }
    }

    /// Turns on the records of managed memory's migrations, once.
    #[cold]
    pub(super) fn count_migrations(&self) {
        self.has_managed_variables.store(false, Ordering::Relaxed);
        if self.has_tried_migrations.swap(true, Ordering::Relaxed) {
            return;
        }
        let configure = |kinds: &[Counter]| {
            let scope = CounterScope::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES;
            let counters: Vec<_> =
                kinds.iter().map(|&kind| CounterConfig { scope, kind, deviceId: 0, enable: 1 }).collect();
            // SAFETY: the list has the length given.
            unsafe { (self.cupti.count_migrations)(counters.as_ptr(), counters.len() as u32) }
        };
        let kinds = [
            Counter::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
            Counter::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
            Counter::CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
        ];
        let configured = if configure(&kinds) == SUCCESS { SUCCESS } else { configure(&kinds[..2]) };
        let enabled =
            self.cupti.check("cuptiActivityConfigureUnifiedMemoryCounter", configured).and_then(|()| {
                self.counts_migrations.store(true, Ordering::Relaxed);
                if self.tracing.load(Ordering::Acquire) { self.trace_kind(true, MIGRATION) } else { Ok(()) }
            });
        if let Err(cause) = enabled {
            self.runtime.omit(
                OmissionKind::Work,
                format!("Migrations of managed memory were not recorded: {cause}."),
            );
        }
    }

    /// Leaves the counters of migrations to the program's own client, which is setting them up.
    pub(super) fn give_up_migrations(&self) {
        self.has_tried_migrations.store(true, Ordering::Relaxed);
        if self.counts_migrations.swap(false, Ordering::Relaxed) {
            self.runtime.omit(
                OmissionKind::Work,
                "Migrations of managed memory were not recorded after the program's own CUPTI client.",
            );
        }
    }
}
