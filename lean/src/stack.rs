//! Treiber's stack (R. K. Treiber, *Systems Programming: Coping with Parallelism*, 1986).

use std::mem::ManuallyDrop;

use crossbeam_epoch::{Atomic, Collector, Owned};
use crossbeam_utils::Backoff;

use crate::sync::{Ordering, UnsafeCell};

struct Node<T> {
    /// Moved out by the one thread whose exchange unlinks the node.
    value: UnsafeCell<ManuallyDrop<T>>,
    next: Atomic<Node<T>>,
}

/// A stack that any number of threads push to and pop from.
///
/// A popper reads the head's link while another may be removing that head, so nodes are freed through epochs.
/// The collector is the stack's own: after a `fork`, a new stack owes nothing to threads that have vanished.
/// Both operations allocate, so they belong to a thread's first and last moments, not to its hot path.
pub struct Stack<T> {
    head: Atomic<Node<T>>,
    collector: Collector,
}

// SAFETY: values only move in and out; no reference to one is ever shared.
unsafe impl<T: Send> Send for Stack<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Stack<T> {}

impl<T> Default for Stack<T> {
    fn default() -> Self {
        Stack { head: Atomic::null(), collector: Collector::new() }
    }
}

impl<T> Stack<T> {
    /// Adds a value.
    pub fn push(&self, value: T) {
        let mut node =
            Owned::new(Node { value: UnsafeCell::new(ManuallyDrop::new(value)), next: Atomic::null() });
        // The pin keeps the head's address from passing to a new node, which the link would have no right to reach.
        let participant = self.collector.register();
        let guard = participant.pin();
        let backoff = Backoff::new();
        loop {
            let head = self.head.load(Ordering::Relaxed, &guard);
            node.next.store(head, Ordering::Relaxed);
            // Release pairs with the load in `pop`.
            match self.head.compare_exchange(head, node, Ordering::Release, Ordering::Relaxed, &guard) {
                Ok(_) => return,
                Err(refused) => node = refused.new,
            }
            backoff.spin();
        }
    }

    /// Removes the newest value.
    pub fn pop(&self) -> Option<T> {
        let participant = self.collector.register();
        let guard = participant.pin();
        let backoff = Backoff::new();
        loop {
            // Acquire pairs with the exchange in `push`; later exchanges continue its release sequence.
            let head = self.head.load(Ordering::Acquire, &guard);
            // SAFETY: a node is freed only once every thread that was pinned at its removal has moved on.
            let node = unsafe { head.as_ref() }?;
            let next = node.next.load(Ordering::Relaxed, &guard);
            if self.head.compare_exchange(head, next, Ordering::Relaxed, Ordering::Relaxed, &guard).is_ok() {
                // SAFETY: this thread unlinked the node, so it alone takes the value and retires the node.
                unsafe {
                    let value = node.value.with_mut(|value| ManuallyDrop::take(&mut *value));
                    guard.defer_destroy(head);
                    guard.flush();
                    return Some(value);
                }
            }
            backoff.spin();
        }
    }
}

impl<T> Drop for Stack<T> {
    fn drop(&mut self) {
        // SAFETY: no other thread can reach the stack, and each linked node still has its value.
        unsafe {
            let unpinned = crossbeam_epoch::unprotected();
            let mut head = self.head.load(Ordering::Relaxed, unpinned);
            while let Some(node) = head.try_into_owned() {
                head = node.next.load(Ordering::Relaxed, unpinned);
                node.value.with_mut(|value| ManuallyDrop::drop(&mut *value));
            }
        }
    }
}
