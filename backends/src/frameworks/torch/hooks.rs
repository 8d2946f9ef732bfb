//! The functions that stand in for libtorch's, and the origin that they give to a thread's launches.

use std::cell::Cell;
use std::mem::{MaybeUninit, transmute};
use std::ptr;

use warpath_gpu::{Framework, Mark, OmissionKind, Origin, ProcessLocal, Runtime, name};

use super::library::{self, NO_FORWARD_LINES, Torch, Word};
use super::marks::Marks;
use super::node::NodeName;
use super::records;
use crate::stopwatch;

/// The result of `Engine::execute`. The caller provides room for it through a hidden pointer, which the hook hands
/// on. It is never read or moved here, so its true size does not matter.
#[repr(C)]
pub(super) struct Gradients([MaybeUninit<usize>; 3]);

/// What the engine is doing on one thread.
struct Activity {
    /// The thread's own path while it is in `backward()`, with the marks of the process that it was taken in.
    waiting: Cell<Option<(&'static Marks, Mark)>>,
    /// The node that the thread is evaluating, if its name could be read.
    node: Cell<Option<NodeName>>,
    /// The last node that the thread has evaluated and that a line created, with the id of its pass.
    previous: Cell<Option<(i32, NodeName)>>,
    has_evaluated: Cell<bool>,
}

thread_local! {
    static ACTIVITY: Activity =
        const { Activity { waiting: Cell::new(None), node: Cell::new(None), previous: Cell::new(None), has_evaluated: Cell::new(false) } };
}

static MARKS: ProcessLocal<Marks> = ProcessLocal::new();

/// This process's marks. Their first use also prepares the runtime, which in a forked child is a new one.
#[inline]
fn marks(runtime: &'static Runtime) -> &'static Marks {
    MARKS.get_or_init(|| {
        let marks = Marks::new();
        if !marks.keeps_creators() {
            runtime.omit(
                OmissionKind::Paths,
                "Backward passes are not charged to their forward lines: memory ran out.",
            );
        }
        library::warn_of_gaps(runtime);
        runtime.add_framework(&Autograd);
        marks
    })
}

/// Puts a cell's old value back, also when a C++ exception passes.
struct Restore<'a, T: Copy>(&'a Cell<T>, T);

impl<'a, T: Copy> Restore<'a, T> {
    fn after_setting(cell: &'a Cell<T>, value: T) -> Self {
        Restore(cell, cell.replace(value))
    }
}

impl<T: Copy> Drop for Restore<'_, T> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

fn activity<'a>() -> &'a Activity {
    // SAFETY: a thread-local without a destructor lasts as long as its thread, and `Activity` cannot leave it.
    unsafe { &*ACTIVITY.with(ptr::from_ref) }
}

pub(super) extern "C" fn next_number() -> u64 {
    let nodes = Torch::get().nodes();
    let number = (nodes.next_number)();
    if let Some(runtime) = Runtime::current().filter(|runtime| runtime.is_recording()) {
        stopwatch::timed(|| {
            marks(runtime)
                .set_creator(NodeName { thread: (nodes.thread_id)(), number }, runtime.mark_python());
        });
    }
    number
}

pub(super) unsafe extern "C-unwind" fn evaluate(
    engine: Word,
    task: Word,
    node: *const u8,
    inputs: Word,
    queue: Word,
) {
    let (nodes, activity) = (Torch::get().nodes(), activity());
    // SAFETY: the mangled name says that this argument is a `Node*`, and the engine keeps the node alive.
    let name =
        library::reads_nodes().then(|| unsafe { nodes.layout.read(node) }.or_else(distrust_nodes)).flatten();
    activity.has_evaluated.set(true);
    // No line creates the node that adds to a weight's gradient. The engine runs it as soon as the node that
    // computed that gradient is done, so it is charged to that one.
    let pass = Torch::get().pass_id();
    let previous = activity.previous.get().filter(|&(id, _)| Some(id) == pass).map(|(_, name)| name);
    let name = previous.filter(|_| name.is_some_and(NodeName::accumulates)).or(name);
    let _node = Restore::after_setting(&activity.node, name);
    // SAFETY: this is the call that the caller meant to make.
    unsafe { (nodes.evaluate)(engine, task, node, inputs, queue) };
    activity.previous.set(pass.zip(name));
}

/// One impossible node shows that the layout is not the known one, so no later node is believed.
#[cold]
fn distrust_nodes() -> Option<NodeName> {
    NO_FORWARD_LINES.open();
    Runtime::current().into_iter().for_each(library::warn_of_gaps);
    None
}

/// Defines the hook for one signature of `Engine::execute`.
macro_rules! execute_hook {
    ($hook:ident($($argument:ident),*)) => {
        pub(super) unsafe extern "C-unwind" fn $hook($($argument: Word),*) -> Gradients {
            let _waiting = wait_for_pass();
            // SAFETY: this hook is used only where the function's name gives it these arguments, and this is the
            // call that the caller meant to make.
            unsafe {
                let execute: unsafe extern "C-unwind" fn($($argument: Word),*) -> Gradients =
                    transmute(Torch::get().passes().execute);
                execute($($argument),*)
            }
        }
    };
}

execute_hook!(execute(engine, roots, inputs, keep, create, accumulate, outputs));
execute_hook!(execute_from_2_16(engine, roots, inputs, keep, create, accumulate, outputs, forbid_implicit));

/// Makes the caller's path the waiting one, until the result is dropped.
fn wait_for_pass() -> Option<impl Sized> {
    let torch = Torch::get();
    // A pass inside a pass, as for a checkpoint, is on the evaluating thread's own path already.
    let runtime = Runtime::current().filter(|_| !torch.is_in_pass())?;
    records::note_backward_pass();
    let (marks, path) = (marks(runtime), runtime.mark());
    let thread = torch.nodes.as_ref().map_or(0, |nodes| (nodes.thread_id)());
    let waiting =
        (marks.wait(thread, path), Restore::after_setting(&activity().waiting, Some((marks, path))));
    Some((waiting, EndOfPass(runtime)))
}

struct EndOfPass(&'static Runtime);

impl Drop for EndOfPass {
    fn drop(&mut self) {
        self.0.stage_ended();
        self.0.beat(name!("backward pass"));
    }
}

/// PyTorch as the runtime sees it.
struct Autograd;

impl Framework for Autograd {
    fn origin(&self) -> Origin {
        origin()
    }
}

fn origin() -> Origin {
    let Some(marks) = MARKS.get() else { return Origin::default() };
    let activity = activity();
    let node = activity.node.get();
    // A pass also does work outside any node, in its final callbacks. libtorch is asked about that only on threads
    // that the engine uses, because a thread's first question allocates and takes the dynamic loader's lock.
    let may_ask = || activity.has_evaluated.get() || !library::sees_evaluations();
    if node.is_none() && !(marks.has_waiters() && may_ask() && Torch::get().is_in_pass()) {
        return Origin::default();
    }
    let own = activity.waiting.get().filter(|&(taken_in, _)| ptr::eq(taken_in, marks));
    Origin {
        waiting: own.map(|(_, path)| path).or_else(|| marks.waiting_for(node)).unwrap_or_default(),
        creator: node.and_then(|node| marks.creator(node)).unwrap_or_default(),
    }
}
