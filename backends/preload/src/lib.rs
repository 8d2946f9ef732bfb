//! The `LD_PRELOAD` library through which warpath enters a program. It is in every process of a run, so it is tiny,
//! has no thread-local storage and needs no other library. It loads the runtime only into a process that reaches
//! for OpenCL, CUPTI, CuPy, ROCTx or rocprofiler-sdk.
//!
//! | module | what it stands in for | why |
//! |---|---|---|
//! | `symbols` | `dlsym` | Every OpenCL loader enters a driver through it, and some CUPTI clients find CUPTI with it. |
//! | `loads` | `__gmon_start__` | The runtime must know when a library is loaded. |
//! | `unloads` | `__cxa_finalize`, `dlclose` | It must also know when one is unloaded. |
//! | `children` | the `exec` family, `posix_spawn`, `system`, `popen` | A program may replace `LD_PRELOAD` for its children. |
//! | `killing` | `kill` | A worker's finished work is saved before its parent ends it. |
//! | `direct_driver` | | An OpenCL driver that stands in the loader's place is entered by no `dlsym`. |
//! | `sanitizer` | | AddressSanitizer refuses to start behind another library. |
//!
//! The other modules serve those, and import none of them but `unloads` and `direct_driver`, which `review` uses on each new library.
//!
//! It does not stand in for `dlopen`, which searches the run path of whoever calls it.
//!
//! Its functions can be called before the C library or a sanitizer has started, and in a child of `vfork`. So it finds
//! the real functions by itself, with no lock, and calls nothing by name.
//!
//! It is not an `LD_AUDIT` library, because with one of those glibc sizes each thread's static storage before it has
//! seen the program's libraries. jemalloc and the sanitizers then do not fit.

#![cfg_attr(panic = "abort", no_std)]
// With no libc, the optimiser must not turn loops into calls of `strlen` or `memcpy`.
#![no_builtins]
// A test harness that held these functions would call them itself.
#![cfg(not(test))]

mod children;
mod complaint;
mod direct_driver;
mod elf;
mod environment;
mod killing;
mod link;
mod loader;
mod loads;
mod review;
mod runtime;
mod sanitizer;
mod symbols;
mod text;
mod unloads;

/// glibc gives a constructor the process's arguments.
#[used]
#[unsafe(link_section = ".init_array")]
static START: unsafe extern "C" fn(core::ffi::c_int, environment::Strings) = {
    unsafe extern "C" fn start(_: core::ffi::c_int, arguments: environment::Strings) {
        direct_driver::look_for();
        review::at_start(symbols::dlsym as *const () as usize);
        // SAFETY: the program has not begun.
        unsafe { children::hide(arguments, environment::environ) };
    }
    start
};

/// The compiler's atomics ask this which instructions the CPU has. With no answer, they use those that all have.
/// It is hidden, so that the program still gets glibc's.
#[cfg(all(target_arch = "aarch64", panic = "abort"))]
core::arch::global_asm!(".globl getauxval", ".hidden getauxval", "getauxval:", "mov x0, #0", "ret");

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // Nothing here can panic: the build fails to link if anything could.
    unsafe extern "C" {
        safe fn the_preloaded_library_must_not_panic() -> !;
    }
    the_preloaded_library_must_not_panic()
}
