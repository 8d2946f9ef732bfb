//! Ways to read this process's memory at addresses that may be wrong.

use std::ptr;

/// The smallest page size of any supported machine.
pub(crate) const PAGE: u64 = 4096;

/// A source of bytes. Whatever follows pointers takes one, so that it serves both a thread that
/// looks at itself and the sampler.
pub(crate) trait Memory {
    /// Fills `into` from `address`, or fails.
    fn copy(&mut self, address: u64, into: &mut [u8]) -> Option<()>;

    #[inline]
    fn array<const N: usize>(&mut self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.copy(address, &mut bytes)?;
        Some(bytes)
    }

    #[inline]
    fn word(&mut self, address: u64) -> Option<u64> {
        self.array(address).map(u64::from_ne_bytes)
    }

    #[inline]
    fn int(&mut self, address: u64) -> Option<i32> {
        self.array(address).map(i32::from_ne_bytes)
    }

    /// Copies `length` bytes, unless the length is too large to be real.
    fn bytes(&mut self, address: u64, length: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (length <= 1 << 24).then_some(length as usize)?];
        self.copy(address, &mut bytes)?;
        Some(bytes)
    }

    /// Copies a C string, without its terminator.
    fn string(&mut self, address: u64) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            // A byte at a time, since what follows the string is not ours to read.
            match self.array(address.checked_add(text.len() as u64)?)? {
                [0] => return Some(text),
                [byte] => text.push(byte),
            }
        }
        None
    }
}

/// Plain loads.
pub(crate) struct Direct(());

impl Direct {
    /// # Safety
    /// Every address that is read through the result must be readable.
    #[inline]
    pub(crate) unsafe fn new() -> Direct {
        Direct(())
    }
}

impl Memory for Direct {
    #[inline]
    fn copy(&mut self, address: u64, into: &mut [u8]) -> Option<()> {
        // SAFETY: the caller of `Direct::new` vouched for the address.
        unsafe { ptr::copy_nonoverlapping(address as *const u8, into.as_mut_ptr(), into.len()) };
        Some(())
    }
}

/// Loads from pages that the kernel has just found readable. It suits memory that no other thread
/// unmaps meanwhile: the caller's own stack, and the modules that it is running.
#[derive(Default)]
pub(crate) struct Probed {
    readable_page: Option<u64>,
}

impl Memory for Probed {
    fn copy(&mut self, address: u64, into: &mut [u8]) -> Option<()> {
        let end = address.checked_add(into.len() as u64)?;
        for page in address / PAGE..end.div_ceil(PAGE) {
            if self.readable_page != Some(page) {
                self.readable_page = Some(is_readable(page * PAGE).then_some(page)?);
            }
        }
        // SAFETY: every page of the range was found readable above.
        unsafe { Direct::new() }.copy(address, into)
    }
}

/// Whether the word at `address` can be read. The kernel copies a signal mask in before it looks
/// at `how`, so an invalid `how` changes nothing and tells the two cases apart. Sandboxes that
/// forbid `process_vm_readv` allow this call.
pub(crate) fn is_readable(address: u64) -> bool {
    let _errno = KeptErrno::new();
    // SAFETY: the call only reads, and the kernel checks the address.
    address != 0 && unsafe { libc::syscall(libc::SYS_rt_sigprocmask, -1, address, 0usize, 8usize) } == -1 && {
        std::io::Error::last_os_error().raw_os_error() == Some(libc::EINVAL)
    }
}

/// Copies made by the kernel, which fail cleanly whatever other threads do. Async-signal-safe.
pub(crate) struct Foreign {
    /// Whose memory is read. For this process it is the caller's thread id, since the process id stops working when the main thread ends.
    thread: libc::pid_t,
}

impl Foreign {
    pub(crate) fn new() -> Foreign {
        Foreign { thread: thread_id() }
    }

    /// Whether the system lets this process read itself through the kernel.
    pub(crate) fn is_allowed(&mut self) -> bool {
        let probe = 0u64;
        self.word(&raw const probe as u64).is_some()
    }

    /// Reads another process, if the system allows that.
    pub(crate) fn of(process: libc::pid_t) -> Foreign {
        Foreign { thread: process }
    }
}

impl Memory for Foreign {
    fn copy(&mut self, address: u64, into: &mut [u8]) -> Option<()> {
        let local = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let remote = libc::iovec { iov_base: address as *mut _, iov_len: into.len() };
        // SAFETY: the kernel writes only to `into`, and checks the other address.
        let copied = unsafe { libc::process_vm_readv(self.thread, &local, 1, &remote, 1, 0) };
        (copied == into.len() as isize).then_some(())
    }
}

/// Reads memory that another thread may unmap. The kernel makes the copy. Where a sandbox forbids
/// that, the best that is left is to have the kernel look at each page just before it is read.
#[derive(Default)]
pub(crate) struct Checked(Option<(Foreign, bool)>);

impl Memory for Checked {
    fn copy(&mut self, address: u64, into: &mut [u8]) -> Option<()> {
        let (foreign, is_allowed) = self.0.get_or_insert_with(|| {
            let mut foreign = Foreign::new();
            let is_allowed = foreign.is_allowed();
            (foreign, is_allowed)
        });
        if *is_allowed { foreign.copy(address, into) } else { Probed::default().copy(address, into) }
    }
}

/// The kernel's id of the calling thread.
pub(crate) fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// Puts `errno` back when dropped, since the program may be about to read it.
pub(crate) struct KeptErrno(i32);

impl KeptErrno {
    pub(crate) fn new() -> KeptErrno {
        // SAFETY: libc gives the address of this thread's `errno`.
        KeptErrno(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: as in `new`.
        unsafe { *libc::__errno_location() = self.0 };
    }
}
