//! `record_function` labels, which become ranges.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrayvec::ArrayVec;
use warpath_gpu::{Domain, Runtime};

use super::callbacks::{Api, Callback, LABEL_SCOPE, Record, start_callback};
use super::steps;
use crate::locks::with_local;

/// The most labels that are open on one thread. Deeper ones are left out.
const MAX_OPEN: usize = 32;

pub(super) const CALLBACK: Callback =
    Callback { scope: LABEL_SCOPE, needs_inputs: false, start: start_callback!(on_start), end: on_end };

#[derive(Clone, Copy)]
struct Open {
    record: usize,
    is_range: bool,
    is_optimizer_step: bool,
}

/// The records of the latest labels that ended on another thread than they began on, and how many there have been.
static ENDED_ELSEWHERE: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];
static ENDINGS_ELSEWHERE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    // The list is on the heap, because thread-local storage comes out of every thread's stack.
    static OPEN: RefCell<Box<ArrayVec<Open, MAX_OPEN>>> = RefCell::default();
}

/// A collective's label lasts until its work is done, and so says nothing of what this thread does meanwhile.
/// Older releases label each of the compiler's passes, of which a compilation's own time says enough.
fn is_left_out(api: &Api, record: Record) -> bool {
    api.is_async(record) || api.name(&record).ends_with(b" (dynamo_timed)")
}

/// Only the thread that opened a label can close its range. It does so when it opens its next.
fn close_those_ended_elsewhere(runtime: &'static Runtime, starting: Record) {
    let take = |record| {
        let is_taken = |slot: &AtomicUsize| {
            slot.load(Ordering::Relaxed) == record
                && slot.compare_exchange(record, 0, Ordering::Relaxed, Ordering::Relaxed).is_ok()
        };
        ENDED_ELSEWHERE.iter().any(is_taken)
    };
    if ENDINGS_ELSEWHERE.load(Ordering::Relaxed) == 0 {
        return;
    }
    while let Some(label) = with_local(&OPEN, |open| {
        open.iter().position(|label| take(label.record)).map(|index| open.remove(index))
    }) {
        if label.is_range {
            runtime.pop_range(Domain(label.record as u64));
        }
    }
    // An earlier label at this address must not end the new one.
    take(starting.address());
}

fn on_start(record: Record) {
    let Some((api, runtime)) = Api::get().zip(Runtime::made()) else { return };
    if is_left_out(api, record) {
        return;
    }
    runtime.contain(|| {
        close_those_ended_elsewhere(runtime, record);
        // torch.profiler numbers its steps, which would give each a name of its own.
        let name = Some(api.name(&record))
            .filter(|name| !name.starts_with(b"ProfilerStep#"))
            .unwrap_or(b"ProfilerStep");
        // Under `emit_nvtx`, the same label also arrives as an NVTX range.
        let (is_range, is_optimizer_step) = (!api.emits_nvtx(), steps::is_optimizer_step(name));
        let label = Open { record: record.address(), is_range, is_optimizer_step };
        if with_local(&OPEN, |open| open.try_push(label).ok()).is_some() && is_range {
            // Labels need not end in order, as in coroutines. So each is a domain of its own.
            runtime.push_range(Domain(label.record as u64), name);
        }
    });
}

extern "C" fn on_end(record: Record, _context: usize) {
    let Some((api, runtime)) = Api::get().zip(Runtime::made()) else { return };
    runtime.contain(|| {
        let found = with_local(&OPEN, |open| {
            let index = open.iter().rposition(|label| label.record == record.address())?;
            Some((open.remove(index), open.iter().any(|outer| outer.is_optimizer_step)))
        });
        if found.is_none() && !is_left_out(api, record) {
            let slot = ENDINGS_ELSEWHERE.fetch_add(1, Ordering::Relaxed) % ENDED_ELSEWHERE.len();
            ENDED_ELSEWHERE[slot].store(record.address(), Ordering::Relaxed);
        }
        let (label, is_inside_step) = found?;
        if label.is_range {
            runtime.pop_range(Domain(label.record as u64));
        }
        // An optimizer that wraps another has stepped when the outer one returns.
        (label.is_optimizer_step && !is_inside_step)
            .then(|| steps::optimizer_stepped(runtime, api.name(&record)))
    });
}
