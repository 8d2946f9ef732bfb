//! Global state that a forked child does not inherit.

#![expect(unsafe_code, reason = "it publishes values without a lock, and maps memory")]

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize, Ordering};

use super::syscall;

/// How many forks lie between this process and the one that loaded the library.
static GENERATION: AtomicU32 = AtomicU32::new(0);
/// The address and length of the shared mapping that a child must let go of, or zeros.
static SHARED_MAPPING: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// Has every forked child replace this shared mapping by zeros of its own. An address of 0 cancels that.
///
/// # Safety
/// Zeros are valid contents of the mapping, and it is not unmapped before this is cancelled.
pub(crate) unsafe fn keep_from_children(address: usize, length: usize) {
    SHARED_MAPPING[1].store(length, Ordering::Relaxed);
    // Release pairs with the swap in `in_child`.
    SHARED_MAPPING[0].store(address, Ordering::Release);
}

extern "C" fn in_child() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
    warpath_callpath::after_fork();
    // The mapping is replaced and not unmapped, because a hook that the fork interrupted may still write to it.
    if let address @ 1.. = SHARED_MAPPING[0].swap(0, Ordering::Acquire) {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let length = SHARED_MAPPING[1].load(Ordering::Relaxed);
        // SAFETY: the addresses stay valid, and by the contract of `keep_from_children` zeros may lie there.
        let _ =
            unsafe { syscall::call(libc::SYS_mmap, [address, length, access as _, flags as _, usize::MAX]) };
    }
}

/// A lazily made value that lives for ever, and is made anew in a forked child.
///
/// The child never touches its parent's value, so it inherits no held lock and waits for no vanished thread.
pub struct ProcessLocal<T: 'static>(AtomicPtr<(u32, T)>);

impl<T> Default for ProcessLocal<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> ProcessLocal<T> {
    /// Starts with no value.
    pub const fn new() -> Self {
        ProcessLocal(AtomicPtr::new(ptr::null_mut()))
    }
}

impl<T: Send + Sync> ProcessLocal<T> {
    /// The value, if this process has made one.
    #[inline]
    pub fn get(&self) -> Option<&'static T> {
        // Acquire pairs with the exchange in `get_or_init`.
        Self::current(self.0.load(Ordering::Acquire))
    }

    /// The value. Threads that race may each run `make`, on a spare stack; all but one result are dropped.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &'static T {
        self.get().unwrap_or_else(|| warpath_callpath::on_spare_stack(|| self.install(make())))
    }

    #[inline]
    fn current(entry: *mut (u32, T)) -> Option<&'static T> {
        // SAFETY: an installed entry is never changed or freed.
        let (generation, value) = unsafe { entry.as_ref() }?;
        (*generation == GENERATION.load(Ordering::Relaxed)).then_some(value)
    }

    #[cold]
    fn install(&self, value: T) -> &'static T {
        static WATCHING: AtomicBool = AtomicBool::new(false);
        if !WATCHING.swap(true, Ordering::Relaxed) {
            // SAFETY: the handler uses only atomics and one raw system call, and this library is never unloaded.
            unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        }
        let ours = Box::into_raw(Box::new((GENERATION.load(Ordering::Relaxed), value)));
        let mut seen = self.0.load(Ordering::Acquire);
        loop {
            if let Some(theirs) = Self::current(seen) {
                // SAFETY: our entry was never shared.
                drop(unsafe { Box::from_raw(ours) });
                return theirs;
            }
            match self.0.compare_exchange(seen, ours, Ordering::AcqRel, Ordering::Acquire) {
                // SAFETY: the entry is now installed, and so is never freed.
                Ok(_) => return unsafe { &(*ours).1 },
                Err(newer) => seen = newer,
            }
        }
    }
}
