//! Notices when a code object that a memo depends on is freed, since its address is soon reused.
//!
//! The code type's destructor is wrapped. Addresses hash to *stamps*; whoever remembers a code
//! object marks its stamp as watched. Freeing an object with a watched stamp advances it, and then
//! one global count. A memo hit compares only that count, and when it has moved the memo drops just
//! the entries whose stamps did. The allocator orders a free before any reuse of its address.
//!
//! Without a GIL, two threads can free objects that share a stamp at the same moment. The second
//! finds the stamp no longer watched, perhaps before the first has moved the count. So a stamp stays
//! marked as uncounted until the count has moved, and a thread that finds it so moves the count too.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::layout::{Layout, TYPE_DEALLOC};
use crate::memory::Memory;
use crate::table::mix;

/// A stamp's two marks, and the step by which the rest of it advances.
const WATCHED: u32 = 1;
const UNCOUNTED: u32 = 2;
const STEP: u32 = 4;

/// What a memo hit reads, in one cache line.
#[repr(align(64))]
struct Counts {
    deaths: AtomicU64,
    era: AtomicU64,
}

static STAMPS: [AtomicU32; 1 << 15] = [const { AtomicU32::new(0) }; 1 << 15];
static COUNTS: Counts = Counts { deaths: AtomicU64::new(0), era: AtomicU64::new(0) };
/// The address of `PyCode_Type`, once its destructor is wrapped.
static CODE_TYPE: AtomicU64 = AtomicU64::new(0);
static DESTRUCTOR: AtomicU64 = AtomicU64::new(0);

/// How many watched code objects have been freed.
#[inline]
pub(crate) fn deaths() -> u64 {
    COUNTS.deaths.load(Acquire)
}

/// A number that moves while Python finalises. Unlike Python's own flag, it is not reset by a restart.
#[inline]
pub(super) fn era() -> u64 {
    COUNTS.era.load(Acquire)
}

pub(super) fn end_era() {
    // Pairs with the load in `era`.
    COUNTS.era.fetch_add(1, Release);
}

/// Returns a stamp that changes when `code` is freed, and perhaps sooner. Async-signal-safe.
pub(crate) fn watch(code: u64) -> u32 {
    stamp(code).fetch_or(WATCHED, Relaxed) | WATCHED
}

pub(crate) fn is_unchanged(code: u64, watched: u32) -> bool {
    stamp(code).load(Relaxed) == watched
}

fn stamp(code: u64) -> &'static AtomicU32 {
    &STAMPS[mix(0, code) as usize % STAMPS.len()]
}

unsafe extern "C" fn destroy_code(code: u64) {
    let advanced = |stamp: u32| (stamp & !WATCHED | UNCOUNTED).wrapping_add(STEP);
    let advance = |stamp| (stamp & (WATCHED | UNCOUNTED) != 0).then(|| advanced(stamp));
    if let Ok(before) = stamp(code).fetch_update(Acquire, Acquire, advance) {
        // Pairs with the load in `deaths`, whose caller goes on to read the stamps.
        COUNTS.deaths.fetch_add(1, Release);
        // Pairs with the update above. If the stamp is watched again by now, the mark harmlessly stays.
        let _ =
            stamp(code).compare_exchange(advanced(before), advanced(before) & !UNCOUNTED, Release, Relaxed);
    }
    // SAFETY: the type's own destructor was stored before this one took its place.
    unsafe {
        std::mem::transmute::<usize, unsafe extern "C" fn(u64)>(DESTRUCTOR.load(Acquire) as usize)(code)
    }
}

/// Whether `object` is a code object. If so, frees of code objects are noticed from now on.
///
/// The type is taken from an object, and not from its symbol, because a program that embeds Python
/// may hold the live copy of it.
pub(super) fn is_code(layout: &Layout, object: u64, memory: &mut impl Memory) -> Option<bool> {
    let kind = layout.type_of(object, memory)?;
    let known = CODE_TYPE.load(Acquire);
    if known != 0 && kind != known {
        return Some(false);
    }
    if known == 0 && !layout.is_code_type(kind, memory)? {
        return Some(false);
    }
    // SAFETY: type objects are writable and aligned, and the interpreter reads this slot whole.
    let slot = unsafe { AtomicU64::from_ptr(layout.field(kind, TYPE_DEALLOC) as *mut u64) };
    let (current, ours) = (slot.load(Acquire), destroy_code as *const () as u64);
    // A reloaded interpreter has its own destructor again. Any other value is a tool that has
    // wrapped this one in turn, and calls it.
    if current != ours && (known == 0 || current == DESTRUCTOR.load(Relaxed)) {
        // Pairs with the load in `destroy_code`.
        DESTRUCTOR.store(current, Release);
        let _ = slot.compare_exchange(current, ours, AcqRel, Relaxed);
    }
    if known == 0 {
        CODE_TYPE.store(kind, Release);
    }
    Some(true)
}

pub(super) fn forget_interpreter() {
    CODE_TYPE.store(0, Relaxed);
}
