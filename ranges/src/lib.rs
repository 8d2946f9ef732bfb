//! Named ranges and frame marks for programs profiled with warpath.
//!
//! ```
//! for _ in 0..3 {
//!     let _solve = warpath_ranges::range("solve");
//!     // GPU work launched here has "solve" on its call path.
//!     warpath_ranges::frame("step");
//! }
//! ```
//!
//! Unless the program runs under `warpath run`, nothing is loaded and each call is two loads and branches. The
//! same API for C and Python lies beside this crate, in `include/` and `python/`.

#![warn(unreachable_pub)]
#![deny(unsafe_code)]

mod runtime;

use std::marker::PhantomData;

/// An open range, which ends when this is dropped. Ranges nest by thread, so it cannot be sent to another:
///
/// ```compile_fail,E0277
/// let range = warpath_ranges::range("solve");
/// std::thread::spawn(move || drop(range));
/// ```
#[must_use = "the range ends when this is dropped"]
#[derive(Debug)]
pub struct Range(PhantomData<*const ()>);

/// Opens a range on this thread.
#[inline(always)]
pub fn range(name: &str) -> Range {
    if let Some(runtime) = runtime::get() {
        runtime.push.call(name);
    }
    Range(PhantomData)
}

impl Drop for Range {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(runtime) = runtime::get() {
            (runtime.pop)();
        }
    }
}

/// Marks the boundary between two steps of the loop of this name.
#[inline(always)]
pub fn frame(name: &str) {
    if let Some(runtime) = runtime::get() {
        runtime.frame.call(name);
    }
}

/// Turns recording on for the whole process, as after `warpath run -ds`.
pub fn start_recording() {
    if let Some(runtime) = runtime::get() {
        (runtime.start)();
    }
}

/// Turns recording off for the whole process.
pub fn stop_recording() {
    if let Some(runtime) = runtime::get() {
        (runtime.stop)();
    }
}
