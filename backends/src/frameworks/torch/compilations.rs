//! Counts and times the compilations of `torch.compile`.
//!
//! PyTorch holds one of c10's *wait counters* for the whole of each, whether or not a profiler is on. Python makes a handle
//! of the counter just before, and stops it at the end. Those two calls are redirected.

use std::cell::Cell;
use std::mem::transmute;
use std::sync::OnceLock;

use warpath_callpath::{FunctionName, inspect_variable};
use warpath_format::Kind;
use warpath_gpu::{HostTime, Runtime};

use crate::loader::imports;
use crate::loader::libraries::Listed;
use crate::loader::preload::{Dynamic, Import};

const NEW: &[u8] = b"_ZN3c107monitor17WaitCounterHandleC1ESt17basic_string_viewIcSt11char_traitsIcEE";
const STOP: &[u8] = b"_ZN3c107monitor17WaitCounterHandle4stopERKNS_11SmallVectorIlLj6EEE";
const FORWARD: &[u8] = b"pytorch.wait_counter.entire_forward_compile";
const BACKWARD: &[u8] = b"pytorch.wait_counter.entire_backward_compile";
/// Its variable `code` is the function that is being compiled.
const COMPILER: FunctionName = FunctionName { file: "torch/_dynamo/convert_frame.py", name: "_compile" };

/// libstdc++ passes a `string_view` as its length and then its address.
type New = unsafe extern "C-unwind" fn(*mut usize, usize, *const u8);
type Stop = unsafe extern "C-unwind" fn(*mut usize, usize);

static REAL: OnceLock<(New, Stop)> = OnceLock::new();

#[derive(Clone, Copy)]
struct Compilation {
    /// The one word of a handle, which points to its counter.
    counter: usize,
    is_backward: bool,
    start: HostTime,
    /// How many others of its kind are under way inside it.
    nested: u32,
}

thread_local! {
    static CURRENT: Cell<Option<Compilation>> = const { Cell::new(None) };
}

/// Notes where the real functions are, if this library has them.
pub(super) fn find(library: Dynamic) {
    if let Some((new, stop)) = library.export(NEW).zip(library.export(STOP)) {
        // SAFETY: the mangled names fix the types.
        let _ = REAL.set(unsafe { (transmute::<usize, New>(new), transmute::<usize, Stop>(stop)) });
    }
}

/// # Safety
/// The library has been relocated, and stays loaded meanwhile.
pub(super) unsafe fn redirect(bindings: Listed<'_>) {
    let hooks = [(NEW, new as New as usize), (STOP, stop as Stop as usize)];
    let hook = |import: &Import| Some(hooks.iter().find(|(name, _)| import.name.is(name))?.1);
    // SAFETY: by the contract, and each hook has its function's type.
    unsafe { imports::redirect(bindings, |import, _| REAL.get().and(hook(import))) };
}

unsafe extern "C-unwind" fn new(handle: *mut usize, length: usize, key: *const u8) {
    let Some((real, _)) = REAL.get() else { return };
    // SAFETY: this is the call that the caller meant to make, and it fills in the handle. The key has that length.
    let (counter, key) = unsafe {
        real(handle, length, key);
        (*handle, if length == 0 { &[] } else { std::slice::from_raw_parts(key, length) })
    };
    match CURRENT.get() {
        Some(outer) if outer.counter == counter => {
            CURRENT.set(Some(Compilation { nested: outer.nested + 1, ..outer }))
        }
        None if key == FORWARD || key == BACKWARD => {
            CURRENT.set(Some(Compilation {
                counter,
                is_backward: key == BACKWARD,
                start: HostTime::now(),
                nested: 0,
            }));
        }
        _ => {}
    }
}

unsafe extern "C-unwind" fn stop(handle: *mut usize, contexts: usize) {
    let Some((_, real)) = REAL.get() else { return };
    // SAFETY: this is the call that the caller meant to make, on a live handle.
    let counter = unsafe {
        real(handle, contexts);
        *handle
    };
    let Some(ended) = CURRENT.get().filter(|current| current.counter == counter) else { return };
    CURRENT.set(ended.nested.checked_sub(1).map(|nested| Compilation { nested, ..ended }));
    if let Some(runtime) = Runtime::made().filter(|_| ended.nested == 0) {
        runtime.contain(|| runtime.held_up_since(ended.start, Kind::Build, name(ended).as_bytes()));
    }
}

fn name(compilation: Compilation) -> String {
    match inspect_variable(COMPILER, "code", |inspector, code| inspector.function(code)) {
        _ if compilation.is_backward => "torch.compile of a backward pass".to_owned(),
        Some([function, file]) => {
            format!("torch.compile of {function} in {}", file.rsplit('/').next().unwrap_or(""))
        }
        None => "torch.compile".to_owned(),
    }
}
