//! Keeps HIP out of a deadlock that it has only under a tracer.
//!
//! When a batch of commands ends, ROCr's thread runs HIP's handler. That first asks the tracer whether it wants dispatches. If
//! so, it reads each command's signal with no lock, and puts itself off until one that looks busy is done. But the program's
//! thread may just have reused that signal for a later command. If the batch ends in a host function, that command waits for
//! the handler, and the stream never moves again.
//!
//! So the handler is wrapped, and its first question gets a no. It then goes on as it does with no tracer, and reads the signals
//! under their locks. Its later questions decide whether commands are reported, and are answered as usual. This was read in
//! `HsaAmdSignalHandler`, in CLR's `rocvirtual.cpp`.
//!
//! HIP 7.2's handler asks nothing itself. A first question then comes from a call that a host function makes, and the hook
//! answers it as usual.

use std::cell::Cell;
use std::mem::transmute;
use std::path::Path;
use std::sync::OnceLock;

use crate::loader::{imports, libraries};

const REGISTER: &std::ffi::CStr = c"hsa_amd_signal_async_handler";

/// As in `hsa_ext_amd.h`. A handler takes the signal's value and an argument.
type Handler = unsafe extern "C-unwind" fn(i64, usize) -> bool;
/// It takes a signal, a condition, a value, a handler and that one's argument.
type Register = unsafe extern "C-unwind" fn(u64, u32, i64, Handler, usize) -> u32;

static REAL: OnceLock<Register> = OnceLock::new();
/// The first handler that HIP registers. Any other is left as it is.
static HANDLER: OnceLock<Handler> = OnceLock::new();

thread_local! {
    /// The thread has entered the handler, which has yet to ask its first question.
    static IS_ENTERING: Cell<bool> = const { Cell::new(false) };
}

/// Redirects the registrations of HIP's runtime, which is the relocated library at this path.
pub(super) fn wrap_handlers(hip: &Path) {
    let definition = libraries::definition(REGISTER);
    let stand_in = |bound: Option<usize>| {
        // SAFETY: that is the function's type in ROCr's header.
        let real = unsafe { transmute::<usize, Register>(bound.or(definition)?) };
        REAL.set(real).ok().map(|()| register as Register as usize)
    };
    libraries::find_map(|library| {
        // SAFETY: the library is relocated and listed, and the stand-in has the import's type.
        (library.path == hip).then(|| unsafe {
            imports::redirect(library, |import, bound| {
                import.name.is(REGISTER.to_bytes()).then(|| stand_in(bound))?
            })
        })
    });
}

/// Whether the question that HIP is asking on this thread is the handler's first.
#[inline(always)]
pub(super) fn is_first_question() -> bool {
    IS_ENTERING.replace(false)
}

unsafe extern "C-unwind" fn register(
    signal: u64,
    condition: u32,
    value: i64,
    handler: Handler,
    argument: usize,
) -> u32 {
    let is_wrapped = std::ptr::fn_addr_eq(*HANDLER.get_or_init(|| handler), handler);
    let handler = if is_wrapped { handle } else { handler };
    // SAFETY: this is the call that HIP meant to make, but for a handler that passes each call on. The real function was
    // stored before this one took its place.
    unsafe { REAL.get().unwrap_unchecked()(signal, condition, value, handler, argument) }
}

unsafe extern "C-unwind" fn handle(value: i64, argument: usize) -> bool {
    IS_ENTERING.set(true);
    // SAFETY: this is the call that ROCr meant to make.
    let again = HANDLER.get().is_some_and(|handler| unsafe { handler(value, argument) });
    IS_ENTERING.set(false);
    again
}
