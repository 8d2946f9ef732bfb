//! The shape of every hook: decide whether the call is the program's, pass it on, and record it.

use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::sync::OnceLock;

use warpath_gpu::{Block, Name, Runtime, Space};

use super::caller::Caller;

/// Which calls are recorded. Until it is set, none is.
pub(super) struct Coverage {
    /// The code of the program's own executable, and of the dynamic loader.
    pub(super) program: Range<usize>,
    pub(super) loader: Range<usize>,
    /// Allocations by libraries count too.
    pub(super) all: bool,
    /// The address of the first process's runtime. A forked child has another, and may rightly free its parent's blocks.
    pub(super) first: usize,
    /// Set while a thread is in one of these hooks, so that the calls that it makes are not the program's. It is
    /// no thread-local, because the loader may call `malloc` when one of those is used.
    pub(super) inside: libc::pthread_key_t,
}

pub(super) static COVERAGE: OnceLock<Coverage> = OnceLock::new();

/// One call of an allocator's function, from its entry to its exit.
pub(super) struct HookedCall {
    inside: libc::pthread_key_t,
    /// The runtime that records the call, or `None` if the call is only passed on.
    pub(super) runtime: Option<&'static Runtime>,
    /// Whether this caller's allocations are recorded. Every free is, since a library may free the program's block.
    counts: bool,
    /// Whether it is a mistake for this caller to free a block that was not recorded.
    pub(super) expects_to_know: bool,
}

impl HookedCall {
    #[inline]
    pub(super) fn enter(caller: Caller) -> Option<HookedCall> {
        let coverage = COVERAGE.get()?;
        // SAFETY: the key exists, and its value is never followed.
        unsafe {
            if !libc::pthread_getspecific(coverage.inside).is_null() {
                return None;
            }
            libc::pthread_setspecific(coverage.inside, std::ptr::dangling());
        }
        let own = coverage.program.contains(&caller.address);
        let runtime = match own {
            // A forked child starts its threads only from the program's own code, where libc holds no lock.
            true => Runtime::current(),
            // The loader allocates while it updates thread-local storage, when none may be touched.
            false if coverage.loader.contains(&caller.address) => None,
            false => Runtime::made(),
        };
        let is_first = runtime.is_some_and(|runtime| std::ptr::from_ref(runtime) as usize == coverage.first);
        if let Some(runtime) = runtime.filter(|_| own && !is_first) {
            runtime.track(Space::Host);
            runtime.start();
        }
        Some(HookedCall {
            inside: coverage.inside,
            runtime,
            counts: own || coverage.all,
            expects_to_know: own && coverage.all && is_first,
        })
    }

    #[inline]
    pub(super) fn allocated(&self, name: Name, address: *mut c_void, bytes: usize) {
        let Some(runtime) = self.runtime.filter(|_| self.counts) else { return };
        if !address.is_null() {
            runtime.allocated(Space::Host, name, Block::at(address as u64), bytes as u64, 0);
        } else if bytes != 0 {
            runtime.allocation_failed(Space::Host, name, bytes as u64);
        }
    }
}

impl Drop for HookedCall {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: as in `enter`.
        unsafe { libc::pthread_setspecific(self.inside, std::ptr::null()) };
    }
}

/// The shape of every allocating hook.
#[inline]
pub(super) fn allocating(
    name: Name,
    caller: Caller,
    bytes: usize,
    allocate: impl FnOnce() -> *mut c_void,
) -> *mut c_void {
    let hook = HookedCall::enter(caller);
    let address = allocate();
    // An alignment that is refused is no lack of room.
    let is_malformed = address.is_null() && io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL);
    caller.excuse_if_loader(address);
    hook.filter(|_| !is_malformed).inspect(|hook| hook.allocated(name, address, bytes));
    address
}

/// The shape of every freeing hook.
#[inline]
pub(super) fn freeing(address: *mut c_void, caller: Caller, free: impl FnOnce()) {
    let hook = if address.is_null() { None } else { HookedCall::enter(caller) };
    if let Some(hook) = &hook
        && let Some(runtime) = hook.runtime
    {
        runtime.released(Space::Host, Block::at(address as u64), hook.expects_to_know);
    }
    free();
}
