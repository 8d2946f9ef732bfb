//! The module map: which object is at an address, and when that knowledge stops being true.
//!
//! The map is an immutable snapshot of the objects that paths have crossed so far, replaced whole
//! and reclaimed by a private epoch collector. Everything derived from it is stamped with the
//! [`generation`], which moves when an object is unloaded or hidden.

mod image;
mod loader;

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use crossbeam_epoch::{Atomic, Collector, Owned};

use crate::memory::{Foreign, KeptErrno, Memory};
pub(crate) use image::{DT_STRTAB, DT_SYMTAB, Image};
pub(crate) use loader::early_python;

/// What a memo hit reads, in one cache line.
#[repr(align(64))]
struct Changes {
    /// Unloads that this crate noticed, and calls that changed its settings.
    noticed: AtomicU64,
    /// The counter given to [`watch_unloads`].
    reported: AtomicPtr<AtomicU64>,
}

static CHANGES: Changes = Changes { noticed: AtomicU64::new(0), reported: AtomicPtr::new(ptr::null_mut()) };
static HIDDEN: [AtomicU64; 16] = [const { AtomicU64::new(0) }; 16];
/// Made at first use, and never freed.
static MAP: AtomicPtr<Map> = AtomicPtr::new(ptr::null_mut());

struct Map {
    collector: Collector,
    snapshot: Atomic<Snapshot>,
}

#[derive(Default)]
struct Snapshot {
    generation: u64,
    images: Vec<Arc<Image>>,
}

/// Leaves the frames of the module that holds `address` out of all later paths. The first 16
/// distinct addresses count.
pub fn hide_module(address: usize) {
    for slot in &HIDDEN {
        match slot.compare_exchange(0, address as u64, Relaxed, Relaxed) {
            Ok(_) => return start_generation(),
            Err(held) if held == address as u64 => return,
            Err(_) => {}
        }
    }
}

/// Names a counter that goes up whenever a library is unloaded, as a preloaded library can keep.
/// With it, no path is ever named after a library that has gone. Call it once.
pub fn watch_unloads(counter: &'static AtomicU64) {
    // Pairs with the load in `generation`.
    CHANGES.reported.store(ptr::from_ref(counter).cast_mut(), Release);
    start_generation();
}

/// Looks for libraries that were unloaded. Without [`watch_unloads`], call it now and then: a new
/// path notices an unload by itself, but a memoised one does not. It takes no lock.
pub fn poll_unloads() {
    if unloads_are_reported() {
        return;
    }
    let _errno = KeptErrno::new();
    let (map, mut memory) = (map(), Foreign::new());
    let can_read = memory.is_allowed();
    let guard = map.collector.register().pin();
    // SAFETY: the snapshot is never null, and is freed only through this collector.
    let snapshot = unsafe { map.snapshot.load(Acquire, &guard).deref() };
    let is_current = snapshot.generation == generation();
    if can_read && is_current && !snapshot.images.iter().all(|image| image.is_loaded(&mut memory)) {
        start_generation();
    }
}

/// Abandons the parent's map, whose collector may wait for ever on a thread that did not survive.
pub(crate) fn after_fork() {
    MAP.store(ptr::null_mut(), Relaxed);
    start_generation();
}

/// A number that changes whenever what was learnt about an address may have become wrong.
#[inline]
pub(crate) fn generation() -> u64 {
    // SAFETY: the pointer is null or came from a `&'static`.
    let reported = unsafe { CHANGES.reported.load(Acquire).as_ref() };
    CHANGES.noticed.load(Acquire).wrapping_add(reported.map_or(0, |counter| counter.load(Acquire)))
}

pub(crate) fn start_generation() {
    // Pairs with the load in `generation`, and so publishes `HIDDEN`.
    CHANGES.noticed.fetch_add(1, Release);
}

pub(crate) fn unloads_are_reported() -> bool {
    !CHANGES.reported.load(Relaxed).is_null()
}

pub(crate) fn is_hidden(image: &Image) -> bool {
    HIDDEN.iter().any(|address| image.holds(address.load(Relaxed)))
}

/// The object that holds `address`.
pub(crate) fn find(address: u64, memory: &mut impl Memory) -> Option<Arc<Image>> {
    let (map, generation) = (map(), generation());
    let guard = map.collector.register().pin();
    let mut read = None;
    loop {
        // Pairs with the exchange below.
        let shared = map.snapshot.load(Acquire, &guard);
        // SAFETY: the snapshot is never null, and is freed only through this collector.
        let snapshot = unsafe { shared.deref() };
        let known = if snapshot.generation == generation { &snapshot.images[..] } else { &[] };
        if let Some(image) = known.iter().find(|image| image.holds(address)) {
            return Some(image.clone());
        }
        let image = read.take().or_else(|| Image::read(address, memory).map(Arc::new))?;
        if snapshot.generation > generation {
            return Some(image);
        }
        let next = Snapshot { generation, images: known.iter().chain([&image]).cloned().collect() };
        if map.snapshot.compare_exchange(shared, Owned::new(next), AcqRel, Acquire, &guard).is_ok() {
            // SAFETY: the exchange unlinked it, so only threads that are pinned now can hold it.
            unsafe { guard.defer_destroy(shared) };
            return Some(image);
        }
        read = Some(image);
    }
}

fn map() -> &'static Map {
    loop {
        // SAFETY: a published map is never freed. The load pairs with the exchange below.
        if let Some(map) = unsafe { MAP.load(Acquire).as_ref() } {
            return map;
        }
        let map = Map { collector: Collector::new(), snapshot: Atomic::new(Snapshot::default()) };
        let map = Box::into_raw(Box::new(map));
        if MAP.compare_exchange(ptr::null_mut(), map, Release, Relaxed).is_err() {
            // SAFETY: the map came from a box and was not published, so no other thread has it or its snapshot.
            drop(unsafe { Box::from_raw(map).snapshot.into_owned() });
        }
    }
}
