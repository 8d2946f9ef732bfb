//! Records HIP's calls and finished commands, on the threads that the hook is called on.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use warpath_callpath::uncancellable;
use warpath_gpu::{
    Backend, Call, CallKind, HostCall, Kind, Name, OmissionKind, Passed, Runtime, Space, Submission, name,
};

use super::calls::{Action, Request, Role, Says};
use super::graphs::{self, Edit, Graphs};
use super::memory::{self, Change};
use super::record::Raw;
use super::runtime_api::SUCCESS;
use super::session::{LEFT_OUT, NO_CALL, Session, Ticket};
use super::streams::Stream;
use super::work::{self, Layout, Size, Work};
use crate::locks::lock;
use crate::vendors::allocations::MemoryCall;
use crate::vendors::arguments::Arguments;

/// A capture goes on after its end was asked for with these results: on a stream that only joined it, or by another thread.
const CAPTURE_GOES_ON: [u32; 2] = [903, 908];

/// The longest that the destruction of a graph waits for its records.
const DESTRUCTION_LIMIT: Duration = Duration::from_secs(10);

pub(super) struct Recorder {
    pub(super) session: &'static Session,
    pub(super) backend: Backend<Ticket>,
}

/// What a call's entry leaves for its exit. None of it needs dropping, so the thread-local has no destructor.
#[derive(Default)]
pub(super) struct Underway {
    pub(super) submission: Option<Submission<'static, Ticket>>,
    pub(super) passed: Option<Passed>,
    pub(super) wait: Option<HostCall>,
    /// There is none for a call that is only captured into a graph.
    pub(super) memory_call: Option<MemoryCall>,
}

thread_local! {
    /// The size and stream that `hipConfigureCall` gave for this thread's next launch.
    static CONFIGURED: Cell<Option<(Size, u64)>> = const { Cell::new(None) };
}

/// One piece of what a call asks for, with its stream's handle.
#[inline(always)]
fn piece(request: Request, arguments: Arguments, index: usize) -> Option<(Work, u64)> {
    let (work, own_stream) = request.layout.piece(arguments, index)?;
    if let (Work::Kernel(function, None), Some((size, stream))) = (work, CONFIGURED.get()) {
        return Some((Work::Kernel(function, Some(size)), stream));
    }
    Some((work, own_stream.or(request.stream.map(|place| arguments.word(place))).unwrap_or(0)))
}

impl Recorder {
    /// Passes a finished command to the collector, unless its call was left out.
    ///
    /// # Safety
    /// HIP is reporting this record now.
    #[inline(always)]
    pub(super) unsafe fn command_finished(&self, raw: &Raw) {
        let runtime = self.session.runtime;
        if raw.number > LEFT_OUT || raw.number == NO_CALL && runtime.is_recording() {
            // SAFETY: by the contract.
            if !self.backend.tell(Ticket::Finished(unsafe { raw.read(|text| runtime.name(text)) })) {
                self.session.dropped.fetch_add(1, Ordering::Relaxed);
            }
        }
    }

    /// Whether the collector must hear of a call that is not recorded, for the sake of [`Recorder::await_records`].
    #[inline]
    pub(super) fn must_follow(&self, action: &Action) -> bool {
        matches!(action.role, Role::Work(Request { layout: Layout::Graph, .. }))
            && self.session.hip.reports_from_freed_graphs()
            && self.session.traces()
    }

    /// Holds the destruction of an executable graph up until HIP has reported its launches. If that takes too long, HIP is kept
    /// from reporting anything more, since it would crash.
    #[cold]
    fn await_records(&self, executable: u64) {
        let Recorder { session, backend } = self;
        let awaited = lock(&session.plans).get(executable, session.now()).map(|plan| plan.awaited.clone());
        let Some(awaited) = awaited else { return };
        let deadline = Instant::now() + DESTRUCTION_LIMIT;
        // Acquire pairs with the collector's subtraction.
        while session.traces()
            && !(backend.collect_now(DESTRUCTION_LIMIT) && awaited.load(Ordering::Acquire) == 0)
        {
            if Instant::now() > deadline {
                session.is_muted.store(true, Ordering::Relaxed);
                session.runtime.omit(
                    OmissionKind::Times,
                    "HIP's work has no times from the moment that a long-running graph was destroyed: HIP 7 would have \
                     crashed in reporting it.",
                );
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// Follows the entry to a call that asks for work.
    #[inline(always)]
    pub(super) fn begin(
        &self,
        name: Name,
        request: Request,
        number: u64,
        arguments: Arguments,
    ) -> Option<Submission<'_, Ticket>> {
        let Recorder { session, backend } = self;
        let mut kernel: &[u8] = b"";
        for (work, stream) in
            (0..request.layout.count(arguments)).map_while(|index| piece(request, arguments, index))
        {
            if let Work::Kernel(function, _) = work {
                // SAFETY: HIP is about to follow the same handle.
                kernel = unsafe { session.kernels.name(&session.hip, function) };
            }
            if !backend.tell(Ticket::Asked { number, work, stream: Stream::of(&session.hip, stream) }) {
                session.lacks_sizes.store(true, Ordering::Relaxed);
            }
        }
        let work = match request.says {
            Says::Name(work) => work,
            Says::Argument(place) => work::direction(arguments.half(2 * place)),
        };
        backend.begin(Call::new(name, request.kind).numbered(number).asking_for(work, kernel))
    }

    /// Follows the entry to a call that asks for work, and is not recorded.
    pub(super) fn pass(&self, name: Name, request: Request, arguments: Arguments) -> Option<Passed> {
        let Recorder { session, backend } = self;
        session.runtime.counts_calls().then_some(())?;
        let kernel = match piece(request, arguments, 0) {
            // SAFETY: HIP is about to follow the same handle.
            Some((Work::Kernel(function, _), _)) => unsafe { session.kernels.name(&session.hip, function) },
            _ => b"",
        };
        backend.pass(Call::new(name, request.kind).asking_for(Kind::Kernel, kernel))
    }

    /// Settles a call that failed, was captured into a graph, or had nothing to do.
    #[cold]
    pub(super) fn made_no_command(
        &self,
        (name, request): (Name, Request),
        number: u64,
        arguments: Arguments,
        submission: Option<Submission<'_, Ticket>>,
    ) {
        let Recorder { session, backend } = self;
        let succeeded = session.hip.result() == SUCCESS;
        if number != LEFT_OUT {
            backend.tell(Ticket::Withdrawn { number });
        }
        match submission {
            Some(submission) if succeeded => {
                let start = submission.time();
                submission.withdrawn();
                // A copy within the host's memory needs no command, and yet waits for the stream.
                let has_bytes =
                    matches!(piece(request, arguments, 0), Some((Work::Copy { bytes: 1.., .. }, _)));
                if request.kind == CallKind::BlockingTransfer && has_bytes {
                    session.runtime.held_up_since(start, Kind::Wait, name.text());
                }
            }
            Some(submission) => submission.refused(),
            None => {}
        }
        if succeeded
            && session.streams.any_captures()
            && let Some((work, stream)) = piece(request, arguments, 0)
        {
            uncancellable(|| session.hip.quietly(|| Graphs::lock(session, backend).captured(stream, work)));
        }
    }

    /// Follows the exit from a graph's launch. Its nodes count as if they all ran at once, in their order.
    #[cold]
    pub(super) fn graph_launched(&self, name: Name, executable: u64) {
        let Recorder { session, backend } = self;
        let plan = lock(&session.plans)
            .get(executable, session.now())
            .filter(|_| session.hip.result() == SUCCESS)
            .cloned();
        for node in plan.iter().flat_map(|plan| plan.nodes()).filter_map(|node| node.memory) {
            node.run(session.runtime, name, |ordinal| {
                backend.gpu(ordinal, || session.devices.get(ordinal as usize).map_or(name!(""), |it| it.name))
            });
        }
    }

    /// Follows the entry to any other call.
    #[inline(never)]
    pub(super) fn before(&self, action: &Action, arguments: Arguments) -> Underway {
        let (Recorder { session, backend }, mut underway) = (self, Underway::default());
        let Session { runtime, streams, hip, .. } = *session;
        if action.role == Role::Graph(Edit::DestroyExecutable) && hip.reports_from_freed_graphs() {
            uncancellable(|| self.await_records(arguments.word(0)));
        }
        match action.role {
            Role::Configure => CONFIGURED.set(Some(Layout::configuration(arguments))),
            Role::Prefetch if runtime.is_recording() => warn_of_migrations(runtime),
            Role::Memory(change) if self.is_captured(change, arguments) => {}
            Role::Memory(change) => {
                underway.memory_call = Some(MemoryCall::begin(change.before(session, arguments)))
            }
            Role::Graph(edit) if edit.destroys() => Graphs::lock(session, backend).apply(edit, arguments),
            Role::DestroyStream => streams.destroying(arguments.word(0)),
            Role::BeginCapture => streams.capture_beginning(arguments.word(0)),
            Role::Reset => streams.reset_beginning((hip.device_of_stream)(0)),
            // Programs leave these calls in, and a run that did not ask for them is recorded whole.
            Role::Switch(on) if runtime.started_off() => runtime.set_recording(on),
            _ => {}
        }
        if action.waits {
            underway.wait = runtime.host_call(Kind::Wait, action.name);
        }
        underway
    }

    /// Whether a call only adds a node to its stream's capture, which allocates or frees when the graph is launched.
    fn is_captured(&self, change: Change, arguments: Arguments) -> bool {
        let Session { streams, hip, .. } = self.session;
        let stream = change.stream(arguments).filter(|_| streams.any_captures());
        stream
            .is_some_and(|stream| uncancellable(|| hip.quietly(|| graphs::capture_of(hip, stream).is_some())))
    }

    #[inline(never)]
    pub(super) fn after(
        &self,
        action: &Action,
        arguments: Arguments,
        Underway { wait, memory_call, .. }: Underway,
    ) {
        let Recorder { session, backend } = self;
        let Session { runtime, streams, hip, .. } = *session;
        match action.role {
            Role::Memory(change) => {
                if let Some(call) = memory_call {
                    change.after((session, backend), (action.name, arguments), hip.result(), call);
                }
            }
            Role::Graph(edit) if !edit.destroys() && hip.result() == SUCCESS => {
                uncancellable(|| hip.quietly(|| Graphs::lock(session, backend).apply(edit, arguments)));
            }
            Role::CreateStream if hip.result() == SUCCESS => {
                streams.created(arguments.out(0), (hip.device_of_stream)(0))
            }
            Role::BeginCapture if hip.result() != SUCCESS => streams.capture_ended(arguments.word(0)),
            Role::EndCapture if !CAPTURE_GOES_ON.contains(&hip.result()) => {
                streams.capture_ended(arguments.word(0))
            }
            Role::Reset => {
                streams.reset_ended();
                runtime.owner_gone(Space::Device, memory::owner((hip.device_of_stream)(0)));
            }
            _ => {}
        }
        if let Some(wait) = wait {
            wait.finish();
        }
    }
}

#[cold]
fn warn_of_migrations(runtime: &Runtime) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.swap(true, Ordering::Relaxed) {
        runtime.omit(
            OmissionKind::Work,
            "Prefetches of managed memory were not recorded: HIP does not report them.",
        );
    }
}
