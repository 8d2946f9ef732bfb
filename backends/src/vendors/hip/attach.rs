//! Getting hold of HIP's hook, or saying why not.
//!
//! ROCr calls `OnLoad` in each library that `HSA_TOOLS_LIB` names, as it starts. It does so for OpenCL and OpenMP too, so HIP
//! may come later, or never.
//!
//! rocprofiler-sdk does not use the hook. It replaces the completion signals from which HIP reads its times, though, and
//! beside one of its tools ROCr loads no other unless the user asks for that.

use std::ffi::{c_char, c_void};

use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, panic};

use warpath_callpath::uncancellable;
use warpath_gpu::Runtime;

use super::completions;
use super::hook::{self, HOOK, Hook};
use super::tracer_slot::TracerSlot;
use crate::loader::entry::{enter_for, wants};
use crate::loader::libraries::{self, Listed};
use crate::loader::listener::Listener;
use crate::loader::notices;

const ANOTHER_TRACER: &str = "another tracer, such as roctracer, has its one tracing hook";
/// rocprofiler-sdk sets this to 0 when ROCr starts, unless the user has set it.
const BOTH_KINDS_OF_TOOL: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";

pub(crate) const LISTENER: Listener = Listener { library_loaded, ..Listener::NONE };

static IS_LOADED_AS_TOOL: AtomicBool = AtomicBool::new(false);

/// Whatever goes wrong, the program runs on.
#[unsafe(no_mangle)]
extern "C" fn OnLoad(_: *mut c_void, _: u64, _: u64, _: *const *const c_char) -> bool {
    IS_LOADED_AS_TOOL.store(true, Ordering::Relaxed);
    notices::set_up();
    let _ = panic::catch_unwind(|| uncancellable(|| attach(|_| true)));
    true
}

/// Looks at the new library that holds `address`.
fn library_loaded(address: usize) {
    let is_new = |library: &Listed<'_>| library.holds(address);
    if IS_LOADED_AS_TOOL.load(Ordering::Relaxed) {
        attach(is_new);
    } else if has_sdk() && wants("hip") {
        check_at_exit();
    }
}

fn has_sdk() -> bool {
    libraries::definition(c"rocprofiler_set_api_table").is_some()
}

fn attach(wanted: impl Fn(&Listed<'_>) -> bool) {
    if HOOK.get().is_some() {
        return;
    }
    let found = libraries::find_map(|library| {
        // Only HIP's runtime has this function.
        wanted(&library).then(|| library.export(c"hipApiName"))??;
        let data: Vec<_> = library.spans(libc::PT_LOAD, libc::PF_W).collect();
        Some((library.path.to_owned(), library.export(c"hipRegisterTracerCallback"), data))
    });
    let Some((path, register, data)) = found else { return };
    let Some(runtime) = enter_for("hip") else { return };
    runtime.contain(|| {
        // SAFETY: that is the function's type, and those are the library's segments. It is kept loaded from its first call on,
        // and HIP cannot be unloaded once it has started.
        let slot = register.and_then(|register| unsafe {
            let register = std::mem::transmute::<usize, extern "C" fn(usize)>(register);
            TracerSlot::take(&data, |callback| register(callback), hook::report as *const () as usize)
        });
        match slot {
            Some(slot) if slot.is_ours() => {
                completions::wrap_handlers(&path);
                HOOK.get_or_init(|| Hook::new(runtime, path, slot));
                check_at_exit();
            }
            Some(_) => hook::refuse(runtime, ANOTHER_TRACER),
            None => hook::refuse(runtime, "this release has no tracing hook that warpath knows"),
        }
    });
}

/// A tracer that keeps warpath from hearing of any call leaves no other moment at which to say so.
fn check_at_exit() {
    extern "C" fn check() {
        let cause = match HOOK.get() {
            Some(hook) if hook.was_displaced() => ANOTHER_TRACER.to_owned(),
            None if is_passed_over() => format!(
                "a tool of rocprofiler-sdk, such as rocprofv3 or PyTorch's profiler, was loaded in warpath's place. \
                 If that tool traces nothing in this run, set {BOTH_KINDS_OF_TOOL}=1"
            ),
            _ => return,
        };
        Runtime::current().inspect(|runtime| _ = runtime.contain(|| hook::refuse(runtime, &cause)));
    }
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Ordering::Relaxed) {
        // SAFETY: this library is never unloaded.
        unsafe { libc::atexit(check) };
    }
}

fn is_passed_over() -> bool {
    !IS_LOADED_AS_TOOL.load(Ordering::Relaxed) && env::var_os(BOTH_KINDS_OF_TOOL).is_some_and(|it| it == "0")
}
