//! Ways to reach shared state. The locks are for work that is rare: a repeated launch takes none of them.

use std::cell::RefCell;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::LocalKey;

use warpath_gpu::ProcessLocal;

/// Takes a lock whether or not an earlier holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A global behind a lock. A forked child starts with a fresh one, since its parent may have held the lock.
pub(crate) struct ProcessMutex<T: 'static>(ProcessLocal<Mutex<T>>);

impl<T: Default + Send> ProcessMutex<T> {
    pub(crate) const fn new() -> Self {
        ProcessMutex(ProcessLocal::new())
    }

    pub(crate) fn lock(&'static self) -> MutexGuard<'static, T> {
        lock(self.0.get_or_init(Mutex::default))
    }
}

/// Lends `body` the calling thread's value, unless that is already lent or the thread is ending.
#[inline]
pub(crate) fn with_local<T, R>(
    local: &'static LocalKey<RefCell<T>>,
    body: impl FnOnce(&mut T) -> Option<R>,
) -> Option<R> {
    local.try_with(|cell| body(&mut *cell.try_borrow_mut().ok()?)).ok()?
}

/// Puts a value in the first free slot, if there is one.
pub(crate) fn fill_first_free<T>(slots: &[OnceLock<T>], value: T) {
    // A slot that is taken gives the value back.
    let _ = slots.iter().try_fold(value, |value, slot| slot.set(value).err());
}
