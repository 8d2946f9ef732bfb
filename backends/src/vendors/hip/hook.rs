//! The tracer's callback, on the program's threads and on HIP's own.
//!
//! HIP calls it before each call of its API, to ask for the call's number and for the functions to run at its entry and its
//! exit. It calls it as it makes each command, to ask whether to time that. And it calls it with each finished command.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use warpath_callpath::uncancellable;
use warpath_gpu::{CallKind, OmissionKind, Passed, ProcessLocal, Runtime, Space, name};

use super::calls::{self, Action, MAX_ID, Role};
use super::collector::{IS_COLLECTOR, Records};
use super::completions;
use super::record::{COPY, DISPATCH, Raw};
use super::recorder::{Recorder, Underway};
use super::runtime_api::Hip;
use super::session::{LEFT_OUT, NO_CALL, Session};
use super::tracer_slot::TracerSlot;
use super::work::Layout;
use crate::c_strings::bytes_of;
use crate::loader::libraries::Library;
use crate::vendors::arguments::Arguments;

const COMMANDS: u32 = 2;
const CALLS: u32 = 3;
const YES: c_int = 0;
const NO: c_int = -1;

/// `hip_api_trace_data_t`, which lies on the stack of the call.
#[repr(C)]
struct Trace {
    number: u64,
    phase: u64,
    arguments: [u64; 187],
    for_roctracer: [u64; 3],
    on_entry: Option<unsafe extern "C" fn(u32, *const Trace)>,
    on_exit: Option<unsafe extern "C" fn(u32, *const Trace)>,
}

const _: () = assert!(std::mem::offset_of!(Trace, on_entry) == 1520 + 16);

/// warpath's hold on HIP's hook.
pub(super) struct Hook {
    runtime: &'static Runtime,
    library: PathBuf,
    slot: TracerSlot,
    /// HIP's library, and the action for each call's number. They are looked up at HIP's first call.
    actions: ProcessLocal<Option<(Library, Vec<Option<Action>>)>>,
    /// It is made at the first call that is recorded, so that a process that only counts devices leaves no file.
    recorder: OnceLock<Option<Recorder>>,
}

/// A forked child has no hook, since HIP cannot be used there.
pub(super) static HOOK: ProcessLocal<Hook> = ProcessLocal::new();

struct Thread {
    /// The thread is in a call that is followed. Any call that HIP makes meanwhile is a part of that one.
    call: Cell<Option<(&'static Recorder, &'static Action)>>,
    underway: Cell<Option<Underway>>,
    /// One bit for each kind of operation that HIP has asked whether to time during the call.
    asked: Cell<u32>,
}

thread_local! {
    static THREAD: Thread = const {
        Thread { call: Cell::new(None), underway: Cell::new(None), asked: Cell::new(0) }
    };
}

const _: () = assert!(!std::mem::needs_drop::<Thread>());

#[inline(always)]
fn thread() -> &'static Thread {
    // SAFETY: a thread-local without a destructor lasts as long as its thread, which this reference cannot leave.
    unsafe { &*THREAD.with(std::ptr::from_ref) }
}

impl Hook {
    pub(super) fn new(runtime: &'static Runtime, library: PathBuf, slot: TracerSlot) -> Hook {
        Hook { runtime, library, slot, actions: ProcessLocal::new(), recorder: OnceLock::new() }
    }

    /// Whether another tracer took the slot before anything was recorded, so that no collector has noticed.
    pub(super) fn was_displaced(&self) -> bool {
        self.recorder.get().is_none() && !self.slot.is_ours()
    }

    fn name_calls(&self) -> Option<(Library, Vec<Option<Action>>)> {
        let library = Library::loaded(&self.library)?;
        // SAFETY: this is its type in `hip_runtime_api.h`. It gives a constant text for any number.
        unsafe {
            let name_of = library.function::<extern "C" fn(u32) -> *const c_char>(c"hipApiName")?;
            let action = |id| calls::action(str::from_utf8(bytes_of(name_of(id))).ok()?);
            Some((library, (0..MAX_ID).map(action).collect()))
        }
    }

    #[cold]
    fn start(&self, library: Library) -> Option<&Recorder> {
        // This takes the loader's lock, so no other thread may be waiting for it: that one may be loading a library.
        let bound = Hip::bind(library).map(|hip| Session::new(self.runtime, hip, self.slot));
        let start = || {
            let session = bound.map_err(|cause| refuse(self.runtime, &cause)).ok()?;
            let session = &*Box::leak(Box::new(session));
            self.runtime.track(Space::Device);
            Some(Recorder { session, backend: self.runtime.register(name!("hip"), Records::new(session))? })
        };
        self.recorder.get_or_init(start).as_ref()
    }

    /// # Safety
    /// The trace is that of the call with this id.
    #[inline(always)]
    unsafe fn on_call(&'static self, id: u32, trace: *mut Trace) -> Option<()> {
        let (library, actions) = self.actions.get_or_init(|| uncancellable(|| self.name_calls())).as_ref()?;
        let (action, thread) = (actions.get(id as usize)?.as_ref()?, thread());
        if thread.call.get().is_some() || action.waits && IS_COLLECTOR.get() {
            return None;
        }
        let recorder = match self.recorder.get() {
            Some(recorder) => recorder.as_ref()?,
            None => uncancellable(|| self.start(*library))?,
        };
        let is_work = matches!(action.role, Role::Work(_));
        let number = if is_work && (self.runtime.is_recording() || recorder.must_follow(action)) {
            recorder.session.take_number()
        } else {
            LEFT_OUT
        };
        // Captures and graphs' memory are followed even while recording is off.
        let is_followed = !is_work
            || number != LEFT_OUT
            || self.runtime.counts_calls()
            || recorder.session.streams.any_captures()
            || recorder.session.has_memory_nodes.load(Ordering::Relaxed);
        // SAFETY: by the contract, and the version has been checked.
        unsafe {
            (*trace).number = if is_work { number } else { NO_CALL };
            (*trace).on_entry = is_followed.then_some(on_entry);
            (*trace).on_exit = is_followed.then_some(on_exit);
        }
        thread.call.set(is_followed.then_some((recorder, action)));
        Some(())
    }

    /// # Safety
    /// The data is what HIP gives with that operation.
    #[inline(always)]
    unsafe fn on_command(&self, operation: u32, data: *const Raw) -> Option<()> {
        let recorder = self.recorder.get()?.as_ref()?;
        match data as usize {
            0 if completions::is_first_question() && thread().call.get().is_none() => None,
            0 => {
                let asked = &thread().asked;
                asked.set(asked.get() | 1 << operation.min(31));
                (operation <= COPY && recorder.session.traces()).then_some(())
            }
            // HIP 7 announces in this way that a record will come.
            1 => Some(()),
            _ => {
                // SAFETY: by the contract.
                (operation <= COPY).then(|| unsafe { recorder.command_finished(&*data) });
                Some(())
            }
        }
    }
}

/// Says in the profile why HIP is not recorded.
pub(super) fn refuse(runtime: &'static Runtime, cause: &str) {
    runtime.start();
    runtime.omit(OmissionKind::Work, format!("HIP was not recorded: {cause}."));
}

/// The function in HIP's slot.
pub(super) unsafe extern "C" fn report(domain: u32, id: u32, data: *mut c_void) -> c_int {
    let Some(hook) = HOOK.get() else { return NO };
    // SAFETY: HIP gives the data of that domain.
    let answer = hook.runtime.contain(|| unsafe {
        match domain {
            CALLS => hook.on_call(id, data.cast()),
            COMMANDS => hook.on_command(id, data.cast()),
            _ => None,
        }
    });
    if answer.flatten().is_some() { YES } else { NO }
}

/// # Safety
/// HIP has filled in the trace, for a call that is still under way.
#[inline(always)]
unsafe fn read(trace: *const Trace) -> (u64, Arguments) {
    // SAFETY: by the contract. The call's action says how its arguments are read.
    unsafe { ((*trace).number, Arguments::new((&raw const (*trace).arguments).cast())) }
}

unsafe extern "C" fn on_entry(_: u32, trace: *const Trace) {
    let thread = thread();
    let Some((recorder, action)) = thread.call.get() else { return };
    // SAFETY: HIP calls this with the trace of the call that it has just announced.
    let (number, arguments) = unsafe { read(trace) };
    let runtime = recorder.session.runtime;
    thread.underway.set(runtime.contain(|| match action.role {
        Role::Work(request) => {
            let submission = (number != LEFT_OUT)
                .then(|| recorder.begin(action.name, request, number, arguments))
                .flatten();
            let passed =
                submission.is_none().then(|| recorder.pass(action.name, request, arguments)).flatten();
            Underway { submission, passed, ..Underway::default() }
        }
        _ => recorder.before(action, arguments),
    }));
    thread.asked.set(0);
}

unsafe extern "C" fn on_exit(_: u32, trace: *const Trace) {
    let thread = thread();
    let Some((recorder, action)) = thread.call.get() else { return };
    // SAFETY: as at the entry.
    let (number, arguments) = unsafe { read(trace) };
    let underway = thread.underway.take().unwrap_or_default();
    recorder.session.runtime.contain(|| match action.role {
        Role::Work(request) => {
            // HIP also asks about dispatches as it reports other work, and a graph may have no command but barriers.
            let commands = match request.kind {
                CallKind::Launch => 1 << DISPATCH,
                CallKind::Graph => u32::MAX,
                _ => 1 << COPY,
            };
            match underway.submission {
                Some(submission) if thread.asked.get() & commands != 0 => submission.accepted(),
                None if thread.asked.get() & commands != 0 => {
                    underway.passed.into_iter().for_each(Passed::accepted)
                }
                submission => recorder.made_no_command((action.name, request), number, arguments, submission),
            }
            if request.layout == Layout::Graph && recorder.session.has_memory_nodes.load(Ordering::Relaxed) {
                recorder.graph_launched(action.name, arguments.word(0));
            }
        }
        _ => recorder.after(action, arguments, underway),
    });
    thread.call.set(None);
}
