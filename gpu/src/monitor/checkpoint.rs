//! Gathers all that has changed since the last checkpoint into the next one.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use warpath_format::{Omission, OmissionKind, Recording, Status, UnwindCheck, bucket_shift_for};

use super::state::State;
use crate::channel::{BeforeOpenings, Loss, Occasion, Openings, Shared};
use crate::model::Allocator;
use crate::process::heap;

/// How long a checkpoint waits for the metrics of a thread that was descheduled while it was adding to them.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) struct Checkpointer {
    shared: &'static Shared,
    openings: &'static Openings,
    /// The exiting thread has asked for its final checkpoint, so the collectors have had their last round. Until then, a
    /// checkpoint that falls into a slow exit may lack finished work.
    is_exit_saved: bool,
}

impl Checkpointer {
    pub(super) fn new(shared: &'static Shared, openings: &'static Openings) -> Self {
        Checkpointer { shared, openings, is_exit_saved: false }
    }

    /// The occasion of the checkpoint that has been asked for. Each call uses up the requests so far.
    pub(super) fn take_occasion(&mut self) -> Occasion {
        let asked = self.shared.occasion.take();
        self.is_exit_saved |= asked == Occasion::Final && self.shared.exit.has_begun();
        if self.is_exit_saved { Occasion::Final } else { asked }
    }

    pub(super) fn make(&self, occasion: Occasion, state: &mut State) -> (Recording, BeforeOpenings) {
        let State { books, calls, operators, host, idle, hardware, memory, .. } = state;
        let is_final = occasion == Occasion::Final;
        Allocator::ALL.into_iter().for_each(|allocator| memory[allocator].settle(is_final, books));
        let watermark = calls.watermark(books);
        let booked_until = idle.settle(occasion, watermark, books);
        host.steps.settle_at_checkpoint(occasion, watermark, &mut books.timesheet);
        hardware.counters.settle(if is_final { u64::MAX } else { booked_until });

        let mut checkpoint = books.catalog.take_fresh();
        checkpoint.bucket_shift = books.shift;
        let period_ns =
            self.shared.settings.rotation.map_or(u64::MAX, |it| it.period_ms.saturating_mul(1_000_000));
        let next_shift = bucket_shift_for(self.openings.span_to_resolve(books.elapsed_ns()).min(period_ns));
        for allocator in Allocator::ALL {
            memory[allocator].empty_into(&mut checkpoint, allocator, self.shared, books);
        }
        books.tally.empty_into(&mut checkpoint, next_shift);
        let before_openings = books.timesheet.empty_into(&mut checkpoint, next_shift, &self.openings.lock());
        hardware.counters.empty_into(&mut checkpoint);
        operators.empty_into(&mut checkpoint);
        books.shift = next_shift;
        let deadline = Instant::now() + PATIENCE;
        let mut has_every_tree = true;
        for lane in books.lanes.all() {
            while !lane.feed.try_empty_into(&mut checkpoint, next_shift) {
                if Instant::now() > deadline {
                    has_every_tree = false;
                    break;
                }
                thread::sleep(Duration::from_micros(50));
            }
        }
        checkpoint.status = Some(self.status(has_every_tree, is_final, state));
        state.books.journal.empty_into(&mut checkpoint);
        (checkpoint, before_openings)
    }

    fn status(&self, has_every_tree: bool, is_final: bool, state: &State) -> Status {
        let (shared, exit, lanes) = (self.shared, &self.shared.exit, &state.books.lanes);
        let unsent = lanes.lost(Loss::Call, shared);
        let is_whole = has_every_tree && !exit.timed_out.load(Ordering::Relaxed) && !shared.has_failed();
        Status {
            elapsed_ns: state.books.elapsed_ns(),
            unreported_ns: state.idle.unreported_ns,
            complete: is_whole && self.is_exit_saved,
            calls_kept: is_whole
                && is_final
                && !exit.has_begun()
                && exit.all_collected.load(Ordering::Relaxed),
            accounting: state.calls.accounting(unsent),
            omissions: self.omissions(unsent, state),
            unwind_check: shared.settings.check_unwind.then(|| UnwindCheck {
                checked: lanes.sum(|gauges| gauges.checked.get()),
                disagreements: lanes.sum(|gauges| gauges.disagreements.get()),
            }),
            sampled: shared.gauges.sampler_runs.load(Ordering::Relaxed),
            ..Status::default()
        }
    }

    fn omissions(&self, unsent: u64, state: &State) -> Vec<Omission> {
        use OmissionKind::{HostTime, Other, Paths, Remark, Times, Work};
        let (exit, lanes) = (&self.shared.exit, &state.books.lanes);
        let mut open = lanes.sum(|gauges| gauges.abandoned_ranges.get());
        if exit.has_begun() {
            open += lanes.sum(|gauges| gauges.open_ranges.get()) + state.started_ranges.open().count() as u64;
        }
        let lost_host = lanes.lost(Loss::Host, self.shared);
        let stray_pops = lanes.sum(|gauges| gauges.stray_pops.get());
        let counted = [
            (Work, "Calls that lost their paths because the monitor fell behind or memory ran out", unsent),
            (HostTime, "Waits, ranges and graph nodes that were not recorded", lost_host),
            (Other, "Times that recording paused because the process had no memory left", heap::shortages()),
            (Work, "Records that the driver dropped", state.calls.dropped_records()),
            (Remark, "Named ranges that were left open, and so have no host time", open),
            (Remark, "Named ranges that were closed without being open", stray_pops),
        ];
        let of_paths =
            warpath_callpath::warnings().into_iter().map(|sentence| Omission::new(Paths, sentence));
        let counted =
            counted.into_iter().filter_map(|(kind, what, count)| Omission::counted(kind, what, count));
        let timed_out = exit.timed_out.load(Ordering::Relaxed).then(|| {
            let sentence = "The driver did not hand over its records within the exit limit, so the last work \
                has no times; raise --exit-limit to wait longer.";
            Omission::new(Times, sentence)
        });
        let unmatched =
            exit.has_begun().then(|| self.shared.chosen_range.remark(&self.shared.settings)).flatten();
        of_paths.chain(counted).chain(state.idle.omissions()).chain(timed_out).chain(unmatched).collect()
    }
}
