//! CUPTI's callbacks, on the program's own threads: one on entry to each recorded call and one on exit, and
//! others as contexts and graph nodes come and go.
//!
//! A framework runs so much between two launches that this code is out of the caches and the TLB each time. So what a
//! launch needs is inlined into a few functions, and all else is kept out of them.

use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::sync::atomic::Ordering;

use cudarc::cupti::sys::{
    CUpti_ApiCallbackSite, CUpti_CallbackData, CUpti_ModuleResourceData, CUpti_ResourceData,
};
use warpath_callpath::uncancellable;
use warpath_gpu::{Backend, Call, CallKind, HostCall, Kind, OmissionKind, Passed, Submission};

use super::calls::{Action, Role, is_device_fault};
use super::cupti::{
    CONTEXT_ENDING, DRIVER_API, FATAL_ERROR, Id, MODULE_LOADED, NODE_CLONED, NODE_CREATED, NODE_ENDING,
    NODE_UPDATED, SUCCESS,
};
use super::graphs::Content;
use super::session::Session;
use super::subscription::{ours, theirs};
use super::ticket::Ticket;
use super::{client, collector, conditional, memory, nodes};
use crate::c_strings::bytes_of;
use crate::stopwatch;
use crate::vendors::allocations::MemoryCall;
use crate::vendors::arguments::Arguments;

/// This bit is added to the number of a launch that is counted exactly. CUPTI's own records of that launch, of which there
/// may be none or one for each replay, are then left out.
const COUNTED_EXACTLY: u64 = 1 << 59;

/// No call of the runtime API makes this many driver calls, so an id that repeats this often is stuck.
const MOST_REPEATS: u32 = 1000;

/// What a call's entry leaves for its exit. None of it needs dropping, so the thread-local has no destructor.
#[derive(Default)]
struct Underway {
    submission: Option<Submission<'static, Ticket>>,
    /// The wait and its correlation id. If CUPTI never shows this call's exit, another call's exit must not end the wait.
    wait: Option<(HostCall, u32)>,
    memory_call: Option<MemoryCall>,
    /// The call launches a graph with conditional nodes.
    is_conditional: bool,
    /// The call asks for work, and a light run only counts it.
    passed: Option<Passed>,
}

struct Thread {
    underway: Cell<Option<Underway>>,
    /// The call that is under way made a graph node, so it was captured rather than run.
    captured: Cell<bool>,
    /// The widened id of the last call that asked for work, which is never 0, and how many calls since have had the
    /// same id.
    last_id: Cell<(u64, u32)>,
    /// The id of the last call that was only counted.
    last_passed: Cell<u32>,
}

impl Thread {
    fn is_submitting(&self) -> bool {
        let underway = self.underway.take();
        let is_submitting = underway.as_ref().is_some_and(|underway| underway.submission.is_some());
        self.underway.set(underway);
        is_submitting
    }
}

thread_local! {
    static THREAD: Thread = const { Thread { underway: Cell::new(None), captured: Cell::new(false), last_id: Cell::new((0, 0)), last_passed: Cell::new(0) } };
}

const _: () = assert!(!std::mem::needs_drop::<Thread>());

pub(super) unsafe extern "C" fn on_callback(_: *mut c_void, domain: u32, id: u32, data: *const c_void) {
    // SAFETY: CUPTI gives the data of that callback.
    unsafe { if client::exists() { share((domain, id), data) } else { receive::<false>((domain, id), data) } }
}

/// Gives a callback to warpath and to the program's own client, as each wants it.
///
/// # Safety
/// The data is that callback's.
#[inline(never)]
unsafe fn share(callback: Id, data: *const c_void) {
    // SAFETY: by the contract.
    unsafe {
        if ours::wants(callback) {
            receive::<true>(callback, data);
        }
        theirs::call_back(callback, data);
    }
}

/// `SHARED` says that the program has a client of its own, whose turn it may be.
///
/// # Safety
/// The data is that callback's.
#[inline(always)]
unsafe fn receive<const SHARED: bool>((domain, id): Id, data: *const c_void) {
    let Some(session) = Session::get() else { return };
    let translate = || {
        let Some(backend) = collector::backend(session) else { return };
        // SAFETY: a thread-local without a destructor lasts as long as its thread. The data has the type that
        // `cupti_callbacks.h` gives for the domain and id.
        unsafe {
            match session.actions.get(id as usize).filter(|_| domain == DRIVER_API) {
                Some(Some(action)) => {
                    let (thread, is_aside) =
                        (&*THREAD.with(std::ptr::from_ref), SHARED && !session.takes_launches());
                    on_call(session, backend, (thread, is_aside), (id, action), &*data.cast())
                }
                Some(None) => {}
                None => uncancellable(|| on_event(session, backend, (domain, id), data)),
            }
        }
    };
    stopwatch::timed(|| session.runtime.contain(translate));
}

/// # Safety
/// The data is that of a call with this action.
#[inline(always)]
unsafe fn on_call(
    session: &'static Session,
    backend: &'static Backend<Ticket>,
    (thread, is_aside): (&Thread, bool),
    (callback, action): (u32, &Action),
    data: &CUpti_CallbackData,
) {
    // SAFETY: by the contract. The call's action says how its arguments are read.
    let arguments = unsafe { Arguments::new(data.functionParams.cast()) };
    let graphs = session.graphs.as_ref();
    let (inspector, is_entry) =
        (session.inspector.as_ref(), data.callbackSite == CUpti_ApiCallbackSite::CUPTI_API_ENTER);
    if inspector.is_some_and(|inspector| inspector.is_nested(callback, !is_entry)) {
        return;
    }
    if is_entry {
        if session.has_managed_variables.load(Ordering::Relaxed) {
            session.count_migrations();
        }
        let mut underway = Underway::default();
        let content = match (action.role, graphs) {
            (Role::Work(CallKind::Graph, _), Some(graphs)) => graphs.content(arguments.word(0)),
            _ => None,
        };
        match action.role {
            Role::Work(_, sizes) if sizes.any_is_zero(arguments) => {}
            Role::Work(..) if content == Some(Content::Empty) => {}
            Role::DestroyGraph => _ = graphs.inspect(|graphs| graphs.destroyed(arguments.word(0))),
            // A graph can go on making records after they were turned off, and a copy between devices does.
            Role::Work(kind, _) if is_aside || !session.runtime.is_recording() => {
                if kind != CallKind::Launch || !session.is_muted() {
                    backend.skip(session.ids.widen(data.correlationId));
                }
                if !is_aside
                    && session.runtime.counts_calls()
                    && thread.last_passed.replace(data.correlationId) != data.correlationId
                {
                    thread.captured.set(false);
                    // SAFETY: by the contract.
                    underway.passed = backend.pass(unsafe { describe(action, kind, data) });
                }
            }
            Role::Work(kind, _) => 'work: {
                let mut number = session.ids.widen(data.correlationId);
                // One call of the runtime API can be several of the driver's, all with its id.
                let (last, repeats) = thread.last_id.get();
                thread.last_id.set((number, if last == number { repeats.saturating_add(1) } else { 0 }));
                if last == number {
                    if repeats == MOST_REPEATS {
                        warn_of_stuck_ids(session);
                    }
                    break 'work;
                }
                thread.captured.set(false);
                stopwatch::count_launch();
                if let (Some(inspector), CallKind::Launch | CallKind::Graph) = (inspector, kind)
                    // SAFETY: this is a launch's entry.
                    && unsafe { uncancellable(|| inspector.before_launch(callback, kind, data)) }
                {
                    backend.skip(number);
                    number |= COUNTED_EXACTLY;
                }
                // SAFETY: by the contract.
                let call = unsafe { describe(action, kind, data) }.numbered(number);
                underway.submission = backend.begin(call);
                // A glimpse may have ended since that was asked above.
                if underway.submission.is_none() {
                    underway.passed = backend.pass(call);
                }
            }
            Role::Decompress if arguments.word(1) == 0 => {}
            Role::Decompress => {
                let number = session.ids.widen(data.correlationId);
                thread.captured.set(false);
                if !is_aside
                    && session.runtime.is_recording()
                    && uncancellable(|| session.traces_decompression())
                {
                    underway.submission =
                        backend.begin(Call::new(action.name, CallKind::Transfer).numbered(number));
                } else if !session.is_muted() {
                    backend.skip(number);
                }
            }
            Role::Migrations => session.count_migrations(),
            Role::Memory(change) => {
                thread.captured.set(false);
                underway.memory_call = Some(MemoryCall::begin(memory::before(session, change, arguments)));
            }
            // Programs leave these calls in, and a run that did not ask for them is recorded whole.
            Role::Switch(on) if session.runtime.started_off() => session.runtime.set_recording(on),
            Role::Capture(true) => _ = inspector.inspect(|inspector| inspector.before_capture()),
            Role::Instantiate => nodes::instantiating(),
            Role::UpdateGraph if !session.hears_of_updates() => warn_of_updates(session),
            Role::Switch(_) | Role::Capture(false) | Role::UpdateGraph | Role::None => {}
        }
        if let Some(Content::Conditional(graph)) = content {
            underway.is_conditional = true;
            // SAFETY: only `cuGraphLaunch` takes an executable graph.
            unsafe { conditional::launching((session, backend), graph, data, underway.submission.is_some()) };
        }
        if action.waits && !is_aside {
            underway.wait = session.runtime.host_call(Kind::Wait, action.name).zip(Some(data.correlationId));
        }
        thread.underway.set(Some(underway));
    } else {
        let underway = thread.underway.take();
        let was_entered = underway.is_some();
        let Underway { submission, wait, memory_call, is_conditional, passed } = underway.unwrap_or_default();
        // SAFETY: on exit this points to the call's `CUresult`.
        let result = unsafe { *data.functionReturnValue.cast::<u32>() };
        if is_device_fault(result) {
            session.runtime.device_faulted();
        }
        let mut accepted = None;
        match submission {
            Some(submission) if result != SUCCESS => submission.refused(),
            // Conditional nodes cannot be captured into another graph, so any new node is the driver's own.
            Some(submission) if thread.captured.get() && !is_conditional => submission.withdrawn(),
            submission => accepted = submission,
        }
        if let Some(inspector) = inspector {
            uncancellable(|| inspector.after_call(&mut accepted));
            if let Role::Capture(begins) = action.role {
                inspector.after_capture(begins, result);
            }
        }
        if let Some(submission) = accepted {
            submission.accepted();
        }
        if !was_entered {
            return;
        }
        if let (Role::Work(kind, _), Some(passed)) = (action.role, passed) {
            // Tracing may have come on while the call was under way.
            if kind == CallKind::Launch && !session.is_muted() {
                backend.skip(session.ids.widen(data.correlationId));
            }
            if result == SUCCESS && (is_conditional || !thread.captured.get()) {
                passed.accepted();
            }
        }
        if is_conditional && result != SUCCESS {
            conditional::refused((session, backend), data);
        }
        if action.waits && result == SUCCESS {
            // SAFETY: by the contract.
            unsafe { conditional::waited(backend, action.name, data) };
        }
        if let Role::Instantiate = action.role {
            nodes::instantiated(&session.cupti, backend, result == SUCCESS);
        }
        // Looking into a graph takes driver calls, which must not show in the other client's records.
        if let (Role::Instantiate, SUCCESS, Some(graphs), false) = (action.role, result, graphs, is_aside) {
            // SAFETY: the call has just made the one from the other.
            unsafe {
                graphs.instantiated(session.runtime, arguments.out(0), arguments.word(1), !session.is_muted())
            };
        }
        match (action.role, graphs) {
            // A captured call has only made a node, which allocates or frees when its graph is launched.
            (Role::Memory(_), _) if thread.captured.get() => {
                memory_call.and_then(|call| call.release).into_iter().for_each(|it| it.finish(false))
            }
            (Role::Memory(change), _) => {
                let call = memory_call.unwrap_or_else(|| MemoryCall::begin(None));
                memory::after(session, change, (action.name, arguments, data), result, call)
            }
            (Role::Work(CallKind::Graph, _), Some(graphs)) if result == SUCCESS => {
                // SAFETY: the program does not destroy a graph while it launches it.
                memory::graph_launched(session, action.name, unsafe {
                    graphs.memory_nodes(arguments.word(0))
                })
            }
            _ => {}
        }
        // At exit, a failed wait may be of a driver that has shut down, and must not lead to a flush.
        if let Some((wait, id)) = wait.filter(|_| result == SUCCESS || !session.runtime.is_exiting())
            && id == data.correlationId
        {
            wait.finish();
        }
    }
}

/// # Safety
/// The data is that of a call with this action, which asks for work.
#[inline(always)]
unsafe fn describe<'a>(action: &Action, kind: CallKind, data: &'a CUpti_CallbackData) -> Call<'a> {
    let symbol = if action.work == Kind::Kernel { data.symbolName } else { std::ptr::null() };
    // SAFETY: at a kernel's launch, the symbol is null or its name.
    Call::new(action.name, kind).asking_for(action.work, unsafe { bytes_of(symbol) })
}

#[cold]
fn warn_of_updates(session: &Session) {
    session.runtime.omit(
        OmissionKind::Paths,
        "A CUDA graph that was updated in place keeps the paths of its first capture: CUPTI reports updates only from CUDA 13 on.",
    );
}

#[cold]
fn warn_of_stuck_ids(session: &Session) {
    session.runtime.omit(
        OmissionKind::Work,
        "A thread's CUDA work is missing from some point on: CUPTI gave all of its calls one id, as it can if a \
         client turns a callback off while a thread is in that call.",
    );
}

/// # Safety
/// The data is that event's.
#[inline(never)]
unsafe fn on_event(session: &Session, backend: &Backend<Ticket>, event: Id, data: *const c_void) {
    if event == FATAL_ERROR {
        #[repr(C)]
        struct Notification(u32, *const std::ffi::c_char);
        // SAFETY: by the contract; the message is null or a C string.
        let message = unsafe { (*data.cast::<Notification>()).1.as_ref().map(|text| CStr::from_ptr(text)) };
        session.lose_cupti();
        let message = message.unwrap_or(c"no message").to_string_lossy();
        return session.runtime.omit(
            OmissionKind::Work,
            format!("CUDA work is missing from the moment that CUPTI failed: {message}."),
        );
    }
    // SAFETY: by the contract; every other event is a resource's.
    let resource = unsafe { &*data.cast::<CUpti_ResourceData>() };
    let inspector = session.inspector.as_ref();
    match event {
        CONTEXT_ENDING => {
            inspector.inspect(|inspector| inspector.context_ending(resource.context as usize));
            memory::context_ending(session.runtime, resource.context as usize);
        }
        MODULE_LOADED => {
            // SAFETY: a module's event has this descriptor, with the module's code if its size is not 0.
            let cubin = unsafe {
                let module = &*resource.resourceDescriptor.cast::<CUpti_ModuleResourceData>();
                (!module.pCubin.is_null())
                    .then(|| std::slice::from_raw_parts(module.pCubin.cast(), module.cubinSize))
            };
            let Some(cubin) = cubin else { return };
            session.device_launches.module_loaded(cubin);
            if super::managed_variables::are_in(cubin) {
                session.met_managed_variables(THREAD.with(Thread::is_submitting));
            }
            inspector.filter(|it| it.samples_instructions()).inspect(|it| it.module_loaded(cubin));
        }
        NODE_CREATED | NODE_CLONED | NODE_UPDATED | NODE_ENDING => {
            THREAD.with(|thread| thread.captured.set(thread.captured.get() || event == NODE_CREATED));
            // SAFETY: a node's event has this descriptor.
            unsafe { nodes::on_event(&session.cupti, backend, event, resource.resourceDescriptor.cast()) };
        }
        _ => {}
    }
}
