//! Ties PyTorch's backward pass to the Python code that it is done for, with no change to the script.
//!
//! Backward kernels are launched by an autograd thread that has no Python frames. Two of libtorch's own calls
//! are redirected, both made on the script's thread:
//!
//! - `Engine::execute` is where `backward()` blocks. Its caller's path is the *waiting* one.
//! - `sequence_number::get_and_increment` numbers each autograd node as the forward pass creates it. Its
//!   caller's Python path is that node's *creator*.
//!
//! At a launch, the autograd thread asks libtorch which node it is evaluating. The mangled names pin the
//! signatures: a release that changes one is left alone, and its backward kernels keep their native paths.

use std::ffi::CStr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering, fence};

use warpath_gpu::{Mark, Origin, Runtime};

use crate::libraries::{self, Library};
use crate::{imports, stopwatch};

const EXECUTE: &CStr =
    c"_ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_";
const NEXT_NUMBER: &CStr = c"_ZN2at15sequence_number17get_and_incrementEv";
/// The newest nodes whose creators are kept. An older one is charged to `backward()` alone.
const CREATORS_KEPT: usize = 1 << 16;
/// The most threads that can be told apart while they are in `backward()` together.
const MAX_WAITERS: usize = 32;

/// A `std::vector`, which is returned through a hidden pointer and may be moved by copying.
#[repr(C)]
struct Vector([usize; 3]);

type Execute = unsafe extern "C-unwind" fn(usize, usize, usize, bool, bool, bool, usize) -> Vector;

struct Torch {
    execute: Execute,
    next_number: unsafe extern "C" fn() -> u64,
    thread_id: unsafe extern "C" fn() -> u64,
    /// Negative outside a backward pass.
    task_id: unsafe extern "C" fn() -> i32,
    /// Returns a `std::shared_ptr<Node>`, through the hidden pointer of the x86-64 ABI.
    current_node: unsafe extern "C" fn(&mut [*const u64; 2]),
    /// By a node's thread and number.
    creators: Box<[Slot]>,
}

/// A mark with the key that it belongs to. A key of 0 means empty, or being written.
struct Slot {
    key: AtomicU64,
    mark: AtomicU64,
}

static TORCH: OnceLock<Torch> = OnceLock::new();
/// By libtorch's thread id, which starts at 1.
static WAITERS: [Slot; MAX_WAITERS] = [const { Slot::new() }; MAX_WAITERS];
static WAITING: AtomicU32 = AtomicU32::new(0);

impl Slot {
    const fn new() -> Self {
        Slot { key: AtomicU64::new(0), mark: AtomicU64::new(0) }
    }

    fn write(&self, key: u64, mark: Mark) {
        self.key.store(0, Ordering::Relaxed);
        // With the fence in `read`: a reader that sees the new mark does not then see the old key.
        fence(Ordering::Release);
        self.mark.store(mark.to_bits(), Ordering::Relaxed);
        self.key.store(key, Ordering::Release);
    }

    fn read(&self) -> Option<(u64, Mark)> {
        let key = Some(self.key.load(Ordering::Acquire)).filter(|&key| key != 0)?;
        let mark = Mark::from_bits(self.mark.load(Ordering::Relaxed));
        fence(Ordering::Acquire);
        (self.key.load(Ordering::Relaxed) == key).then_some((key, mark))
    }
}

/// Redirects the two calls, if libtorch is loaded. Calling it again covers its libraries that were loaded since.
pub(crate) fn install(runtime: &'static Runtime) {
    static COVERED: AtomicUsize = AtomicUsize::new(0);
    let is_torch = |path: &std::path::Path| libraries::is_named(path, "libtorch");
    let mut parts = libraries::paths();
    parts.retain(|path| is_torch(path));
    let news = COVERED.swap(parts.len(), Ordering::Relaxed) != parts.len();
    let core = parts.iter().find(|path| news && libraries::is_named(path, "libtorch_cpu"));
    let Some(core) = core.and_then(|path| Library::loaded(path)) else { return };
    let Some(torch) = Torch::find(core) else {
        return runtime
            .warn("Backward passes keep only their native paths: this PyTorch has unknown internals.");
    };
    let _ = TORCH.set(torch);
    runtime.trace_origins(origin);
    // SAFETY: the replacements have the types that the mangled names give.
    unsafe {
        imports::redirect(
            is_torch,
            &[(EXECUTE, execute as *const () as _), (NEXT_NUMBER, next_number as *const () as _)],
        );
    }
}

impl Torch {
    fn find(core: Library) -> Option<Self> {
        // SAFETY: the types are those of `engine.h`, `SequenceNumber.h`, `record_function.h`, `graph_task.h`
        // and `function.h`.
        unsafe {
            Some(Torch {
                execute: core.function(EXECUTE)?,
                next_number: core.function(NEXT_NUMBER)?,
                thread_id: core.function(c"_ZN2at14RecordFunction15currentThreadIdEv")?,
                task_id: core.function(c"_ZN5torch8autograd25get_current_graph_task_idEv")?,
                current_node: core.function(c"_ZN5torch8autograd16get_current_nodeEv")?,
                creators: (0..CREATORS_KEPT).map(|_| Slot::new()).collect(),
            })
        }
    }

    fn get() -> &'static Torch {
        TORCH.get().expect("calls are redirected only after it is set")
    }

    /// A node's slot and key.
    fn creator(&self, thread: u64, number: u64) -> (&Slot, u64) {
        let index = number.wrapping_add(thread.wrapping_mul(0x9e37_79b9)) as usize % CREATORS_KEPT;
        (&self.creators[index], thread << 44 ^ number)
    }

    fn thread(&self) -> u64 {
        // SAFETY: it reads a thread-local.
        unsafe { (self.thread_id)() }
    }

    fn in_backward(&self) -> bool {
        // SAFETY: it reads a thread-local.
        unsafe { (self.task_id)() >= 0 }
    }

    /// The thread that created the node that this thread is evaluating, and the node's number there.
    fn node(&self) -> Option<(u64, u64)> {
        static UNKNOWN_LAYOUT: AtomicBool = AtomicBool::new(!cfg!(target_arch = "x86_64"));
        if UNKNOWN_LAYOUT.load(Ordering::Relaxed) {
            return None;
        }
        let mut shared = [std::ptr::null(); 2];
        // SAFETY: a `Node` is a vtable pointer, a weak pointer to itself, its number, two more words and its
        // thread; the weak pointer is checked before the rest is believed. The thread's own reference keeps
        // the node alive, so giving ours back only lowers the count, which follows the control block's vtable.
        unsafe {
            (self.current_node)(&mut shared);
            let [node, control] = shared;
            if node.is_null() {
                return None;
            }
            if !control.is_null() {
                AtomicU32::from_ptr(control.add(1).cast_mut().cast()).fetch_sub(1, Ordering::AcqRel);
            }
            let known = !control.is_null() && [*node.add(1), *node.add(2)] == [node as u64, control as u64];
            if !known {
                UNKNOWN_LAYOUT.store(control.is_null(), Ordering::Relaxed);
            }
            known.then(|| (*node.add(6), *node.add(3)))
        }
    }
}

fn recording() -> Option<&'static Runtime> {
    Runtime::current().filter(|runtime| runtime.is_recording())
}

extern "C" fn next_number() -> u64 {
    let torch = Torch::get();
    // SAFETY: this is the call that the caller meant to make.
    let number = unsafe { (torch.next_number)() };
    if let Some(runtime) = recording() {
        stopwatch::timed(|| {
            let (slot, key) = torch.creator(torch.thread(), number);
            slot.write(key, runtime.mark_python());
        });
    }
    number
}

/// A thread's entry in `WAITERS`, for as long as it is in `backward()`, however that ends.
struct Waiter(&'static Slot);

impl Waiter {
    fn enter(thread: u64, mark: Mark) -> Option<Self> {
        let claim =
            |slot: &&Slot| slot.key.compare_exchange(0, thread, Ordering::Acquire, Ordering::Relaxed).is_ok();
        let slot = WAITERS.iter().find(claim)?;
        // The engine's queue orders this before any work that is done for this thread.
        slot.mark.store(mark.to_bits(), Ordering::Relaxed);
        WAITING.fetch_add(1, Ordering::Relaxed);
        Some(Waiter(slot))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        WAITING.fetch_sub(1, Ordering::Relaxed);
        self.0.mark.store(0, Ordering::Relaxed);
        self.0.key.store(0, Ordering::Release);
    }
}

unsafe extern "C-unwind" fn execute(
    engine: usize,
    roots: usize,
    inputs: usize,
    keep_graph: bool,
    create_graph: bool,
    accumulate: bool,
    outputs: usize,
) -> Vector {
    let torch = Torch::get();
    // A pass inside a pass, as for a checkpoint, is on the autograd thread's own path already.
    let outermost = Runtime::current().filter(|_| !torch.in_backward());
    let _waiter = outermost.and_then(|runtime| Waiter::enter(torch.thread(), runtime.mark()));
    // SAFETY: this is the call that the caller meant to make.
    unsafe { (torch.execute)(engine, roots, inputs, keep_graph, create_graph, accumulate, outputs) }
}

fn origin() -> Origin {
    let torch = Torch::get();
    if WAITING.load(Ordering::Relaxed) == 0 || !torch.in_backward() {
        return Origin::default();
    }
    let node = torch.node();
    let mut waiters = WAITERS.iter().filter_map(Slot::read);
    // With several threads in `backward()`, only the one that created the node is known to wait for it.
    let waiting = match WAITING.load(Ordering::Relaxed) {
        1 => waiters.next(),
        _ => waiters.find(|&(waiter, _)| node.is_some_and(|(creator, _)| creator == waiter)),
    };
    let creator = node.and_then(|(thread, number)| {
        let (slot, key) = torch.creator(thread, number);
        slot.read().filter(|&(held, _)| held == key)
    });
    let [waiting, creator] = [waiting, creator].map(|found| found.map(|(_, mark)| mark).unwrap_or_default());
    Origin { waiting, creator }
}
