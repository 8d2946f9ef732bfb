//! JAX's waits for a result, as in `float(loss)`.
//!
//! The waiting thread calls no driver: it sleeps until one of XLA's own threads wakes it. But it releases the GIL for just that
//! time, so jaxlib's two calls for that are redirected.

use std::cell::Cell;
use std::mem::transmute;
use std::sync::atomic::{AtomicUsize, Ordering};

use warpath_callpath::Function;
use warpath_format::Kind;
use warpath_gpu::{HostTime, Runtime};

use crate::loader::imports;
use crate::loader::libraries::{self, Listed};
use crate::loader::preload::Import;

/// The library that holds jaxlib's bindings has had these names.
const BINDINGS: [&str; 3] = ["libjax_common", "_jax", "xla_extension"];
/// The GIL is released for less than this when the result is ready.
const SHORTEST_NS: u64 = 20_000;

static SAVE: AtomicUsize = AtomicUsize::new(0);
static RESTORE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// When the thread released the GIL, unless it has run a compiled function since.
    static RELEASED: Cell<Option<HostTime>> = const { Cell::new(None) };
}

pub(super) fn note_work() {
    RELEASED.set(None);
}

pub(crate) fn install(_: &'static Runtime) {
    if RESTORE.load(Ordering::Relaxed) != 0 {
        return;
    }
    let is_bindings =
        |library: &Listed<'_>| BINDINGS.iter().any(|name| libraries::is_named(library.path, name));
    let mut is_loaded = false;
    libraries::for_each_relocated(is_bindings, |_| is_loaded = true);
    let real = |name| libraries::definition(name).filter(|_| is_loaded);
    let Some((real_save, real_restore)) = real(c"PyEval_SaveThread").zip(real(c"PyEval_RestoreThread"))
    else {
        return;
    };
    // These pair with the loads in the hooks.
    SAVE.store(real_save, Ordering::Release);
    RESTORE.store(real_restore, Ordering::Release);
    let hooks =
        [(&b"PyEval_SaveThread"[..], save as *const ()), (b"PyEval_RestoreThread", restore as *const ())];
    let hook = |import: &Import, _| Some(hooks.iter().find(|(name, _)| import.name.is(name))?.1 as usize);
    // SAFETY: the library is relocated, Python never unloads it, and each hook has its function's type.
    libraries::for_each_relocated(is_bindings, |library| unsafe { imports::redirect(library, hook) });
}

unsafe extern "C" fn save() -> usize {
    RELEASED.set(Some(HostTime::now()));
    // SAFETY: this is the call that the caller meant to make.
    unsafe { transmute::<usize, unsafe extern "C" fn() -> usize>(SAVE.load(Ordering::Acquire))() }
}

/// The real function ends the thread, by unwinding, if Python is finalising.
unsafe extern "C-unwind" fn restore(state: usize) {
    if let Some(start) =
        RELEASED.take().filter(|start| HostTime::now().0.saturating_sub(start.0) >= SHORTEST_NS)
        && let Some(runtime) =
            Runtime::made().filter(|runtime| runtime.is_recording() || runtime.counts_calls())
        && let Some(Some(name)) = runtime.with_python_caller(wait_in)
    {
        runtime.held_up_since(start, Kind::Wait, name);
    }
    // SAFETY: this is the call that the caller meant to make.
    unsafe { transmute::<usize, unsafe extern "C-unwind" fn(usize)>(RESTORE.load(Ordering::Acquire))(state) }
}

/// The name of the wait, if this function has called jaxlib to wait.
fn wait_in(Function { name, file, .. }: &Function) -> Option<&'static [u8]> {
    if !file.windows(10).any(|part| part == b"/jax/_src/") {
        // The program calls just two things of jaxlib's directly that can block: a compiled function, and `block_until_ready`.
        return Some(b"waiting for JAX");
    }
    match name.rsplit(|&byte| byte == b'.').next()? {
        b"_value" => Some(b"reading a JAX array"),
        b"block_until_ready" | b"try_to_block" => Some(b"waiting for JAX"),
        _ => None,
    }
}
