//! Linked nodes, and the only code that follows a link.
//!
//! At any moment a node belongs to exactly one of three holders, and only its holder touches it:
//!
//! 1. an [`Owned`] handle, which moves and cannot be copied;
//! 2. a [`Chain`], which is private to one thread;
//! 3. a [`Shared`] stack, where nobody touches it until the whole stack is stolen into a chain.
//!
//! None of the three frees anything. Whoever made a node keeps its memory alive while any holder is in use.

use std::ptr::{self, NonNull};

use crossbeam_utils::CachePadded;

use crate::sync::{AtomicPtr, Ordering, UnsafeCell};

/// A channel's nodes are mostly pushed in address order, so a steal can guess which it will reach this many
/// links later, and need not wait for each cache line in turn.
const LOOK_AHEAD: usize = 16;
pub(crate) const CACHE_LINE: usize = 64;

pub(crate) struct Node<T> {
    next: UnsafeCell<Option<NonNull<Node<T>>>>,
    value: UnsafeCell<T>,
}

impl<T> Node<T> {
    pub(crate) fn new(value: T) -> Self {
        Node { next: UnsafeCell::new(None), value: UnsafeCell::new(value) }
    }
}

/// The right to touch one node.
pub(crate) struct Owned<T>(NonNull<Node<T>>);

// SAFETY: a holder has its nodes to itself, so sending it sends no more than their values.
unsafe impl<T: Send> Send for Owned<T> {}

impl<T> Owned<T> {
    /// # Safety
    /// The node is initialised, has no other holder, and outlives every use of this one and its successors.
    pub(crate) unsafe fn new(node: NonNull<Node<T>>) -> Self {
        Owned(node)
    }

    pub(crate) fn as_ptr(&self) -> *mut Node<T> {
        self.0.as_ptr()
    }

    #[inline]
    pub(crate) fn value(&mut self) -> &mut T {
        // SAFETY: rule 1, and the borrow of `self` keeps the access unique.
        unsafe { self.0.as_ref().value.with_mut(|value| &mut *value) }
    }

    #[inline]
    fn next(&mut self) -> &mut Option<NonNull<Node<T>>> {
        // SAFETY: as in `value`.
        unsafe { self.0.as_ref().next.with_mut(|next| &mut *next) }
    }
}

/// A private first-in, first-out list. The last node's link is meaningless.
pub(crate) struct Chain<T> {
    /// The first and last nodes, which are valid while `len` is not 0.
    first: NonNull<Node<T>>,
    last: NonNull<Node<T>>,
    len: usize,
}

// SAFETY: as for `Owned`.
unsafe impl<T: Send> Send for Chain<T> {}

impl<T> Default for Chain<T> {
    fn default() -> Self {
        Chain { first: NonNull::dangling(), last: NonNull::dangling(), len: 0 }
    }
}

impl<T> From<Owned<T>> for Chain<T> {
    fn from(node: Owned<T>) -> Self {
        Chain { first: node.0, last: node.0, len: 1 }
    }
}

impl<T> Chain<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Owned<T>> {
        self.len = self.len.checked_sub(1)?;
        let mut node = Owned(self.first);
        self.first = node.next().unwrap_or(NonNull::dangling());
        Some(node)
    }

    #[inline]
    pub(crate) fn append(&mut self, later: Chain<T>) {
        if self.len == 0 {
            *self = later;
        } else if later.len != 0 {
            *Owned(self.last).next() = Some(later.first);
            self.last = later.last;
            self.len += later.len;
        }
    }

    /// Starts fetching the whole of a node that is likely to come a little after the first.
    #[inline]
    pub(crate) fn prefetch_ahead(&self) {
        let ahead = self.first.as_ptr().wrapping_add(LOOK_AHEAD / 2);
        for offset in (0..size_of::<Node<T>>()).step_by(CACHE_LINE) {
            prefetch_to_write(ahead.wrapping_byte_add(offset));
        }
    }

    /// Starts fetching the first node, which another core most likely wrote last.
    #[inline]
    pub(crate) fn prefetch(&self) {
        if self.len != 0 {
            prefetch_to_write(self.first.as_ptr());
        }
    }
}

/// The intrinsic would fetch the line only to read it, unless the build names a processor.
#[inline]
fn prefetch_to_write<T>(_node: *const Node<T>) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch has no effect that the program can see, whatever the address.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _node, options(nostack, readonly, preserves_flags));
    }
}

/// A Treiber stack that is only ever emptied whole. Nobody reads a link while its node is in it, so a head
/// that is recycled between a pusher's load and its exchange does no harm: there is no ABA. The link may then have
/// the provenance of a freed node at the same address, so a steal trusts only its address.
pub(crate) struct Shared<T> {
    head: CachePadded<AtomicPtr<Node<T>>>,
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Shared { head: AtomicPtr::new(ptr::null_mut()).into() }
    }
}

impl<T> Shared<T> {
    #[inline]
    pub(crate) fn push(&self, mut node: Owned<T>) {
        node.0.expose_provenance();
        let mut head = self.head.load(Ordering::Relaxed);
        loop {
            *node.next() = NonNull::new(head);
            // Release pairs with the swap in `steal`.
            match self.head.compare_exchange_weak(head, node.as_ptr(), Ordering::Release, Ordering::Relaxed) {
                Ok(_) => return,
                Err(newer) => head = newer,
            }
        }
    }

    /// Takes every node, oldest first.
    pub(crate) fn steal(&self) -> Chain<T> {
        // Looking first leaves an idle producer's cache line where it is.
        if self.head.load(Ordering::Relaxed).is_null() {
            return Chain::default();
        }
        // Acquire pairs with the exchange in `push`, and through its release sequence with all earlier ones.
        let Some(last) = NonNull::new(self.head.swap(ptr::null_mut(), Ordering::Acquire)) else {
            return Chain::default();
        };
        let mut chain = Chain { first: last, last, len: 1 };
        let mut older = Owned(last).next().take();
        while let Some(link) = older {
            let node = NonNull::<Node<T>>::with_exposed_provenance(link.addr());
            prefetch_to_write(node.as_ptr().wrapping_sub(LOOK_AHEAD));
            older = Owned(node).next().replace(chain.first);
            chain.first = node;
            chain.len += 1;
        }
        chain
    }
}
