//! Puts one allocator's events in order, applies them to its ledger, and notes how the use of memory changes over time.

mod climbs;
mod history;
mod holdings;
mod ledger;
mod reorder;

use std::sync::atomic::Ordering;

use warpath_callpath::NodeId;
use warpath_format::{Level, Reading, Recording, Space};

use self::ledger::{Ledger, Requester};
use self::reorder::{Position, Reorder};
use super::books::{Books, CellKey, Site};
use crate::channel::{Loss, MemoryEvent, Shared};
use crate::model::{Allocator, Gpu, Name, Pool};

/// The timeline keeps at most one reading of the host's memory in this time, since `malloc` can be called every
/// few nanoseconds. The same goes for tensors. It keeps every reading of the drivers' memory.
const READING_NS: u64 = 100_000;

#[derive(Clone, Copy)]
struct Sent {
    site: Site,
    space: Space,
    event: MemoryEvent,
}

/// Follows one allocator.
#[derive(Default)]
pub(super) struct Tracker {
    order: Reorder<Sent>,
    ledger: Ledger,
    /// A checkpoint has held this allocator's figures, so the profile knows that it is tracked.
    is_announced: bool,
    /// An event was applied since the last checkpoint.
    changed: bool,
    /// The lost events that the last checkpoint knew of.
    lost: u64,
    /// The bytes in use in each time bucket since the last checkpoint, by space.
    levels: [Vec<Level>; Space::ALL.len()],
    latest_ns: u64,
    last_reading_ns: u64,
}

impl Tracker {
    #[inline]
    pub(super) fn on_event(
        &mut self,
        lane: u32,
        space: Space,
        order: u32,
        event: MemoryEvent,
        books: &mut Books,
    ) {
        let node = match event {
            MemoryEvent::Allocated { node, .. } | MemoryEvent::Failed { node, .. } => {
                books.journal.heard_at(books.elapsed_ns());
                node
            }
            _ => NodeId::ROOT,
        };
        let sent = Sent { site: books.lanes.site(lane, node), space, event };
        if self.order.position_now(order).and_then(|position| self.apply(position, &sent, books)).is_none() {
            self.order.push(order, sent);
        }
    }

    /// Applies the events that are next in order. With `is_final`, it waits for none that is missing.
    pub(super) fn settle(&mut self, is_final: bool, books: &mut Books) {
        while let Some((position, sent)) = self.order.peek(books.now, is_final)
            && self.apply(position, &sent, books).is_some()
        {}
    }

    /// Gives a new period of a history peaks of its own. Call it straight after a checkpoint.
    pub(super) fn restart_peaks(&mut self, time_ns: u64) {
        self.ledger.restart_peaks(time_ns);
    }

    /// Adds the allocator's figures to a checkpoint, if they have changed.
    pub(super) fn empty_into(
        &mut self,
        checkpoint: &mut Recording,
        allocator: Allocator,
        shared: &Shared,
        books: &Books,
    ) {
        // A lost release may be of any of the allocator's spaces, so the count goes to each.
        let lost = books.lanes.lost(Loss::Memory(allocator), shared);
        let is_newly_tracked = shared.gauges.tracked[allocator].load(Ordering::Relaxed) && !self.is_announced;
        if std::mem::take(&mut self.changed) || is_newly_tracked || lost != self.lost {
            (self.is_announced, self.lost) = (true, lost);
            checkpoint.merge(Recording {
                bucket_shift: books.shift,
                memory: allocator.spaces().map(|space| self.ledger.snapshot(space, lost)).collect(),
                levels: std::mem::take(&mut self.levels).concat(),
                changes: self.ledger.history.take(),
                ..Recording::default()
            });
        }
    }

    /// Applies the next event. `None` means that its path is not yet known, so it has to be tried again.
    #[inline]
    fn apply(
        &mut self,
        position: Position,
        &Sent { ref site, space, event }: &Sent,
        books: &mut Books,
    ) -> Option<()> {
        let ledger = &mut self.ledger;
        let before = Space::ALL.map(|space| (space, ledger.live_bytes(space)));
        // An event with no time of its own counts at the time of the one before it.
        let mut time_ns = 0;
        match event {
            MemoryEvent::Allocated { block, bytes, owner, gpu, name, time, took_ns, .. } => {
                let by = requester(Pool { space, gpu }, site, name, books)?;
                time_ns = books.since_start(time);
                let row = books.tally.row(by.cell, time_ns);
                row.count += 1;
                row.bytes += bytes;
                row.host_ns += took_ns as u64;
                if space == Space::Tensors && !ledger.climbs.knows(by.cell) {
                    let node = books.path(site)?;
                    ledger
                        .climbs
                        .introduce(by.cell, &(books.catalog.tables().without_ranges(node), by.device));
                }
                ledger.history.move_to(time_ns >> books.shift);
                ledger.allocate(position, block, bytes, owner, by, time_ns);
            }
            MemoryEvent::Failed { bytes, gpu, name, time, .. } => {
                ledger.fail(
                    bytes,
                    requester(Pool { space, gpu }, site, name, books)?,
                    books.since_start(time),
                );
            }
            MemoryEvent::View { block, parent } => ledger.view(position, block, parent),
            MemoryEvent::Retained { block } => drop(ledger.retain(block)),
            MemoryEvent::Released { block, expected, time, took_ns } => {
                time_ns = books.since_start(time);
                if took_ns > 0
                    && let Some(cell) = ledger.cell_to_free(position, block)
                {
                    books.tally.row(cell, time_ns).host_ns += took_ns;
                }
                ledger.history.move_to(time_ns >> books.shift);
                ledger.release(position, block, expected.then_some(space));
            }
            MemoryEvent::OwnerGone { owner, time } => {
                time_ns = books.since_start(time);
                ledger.history.move_to(time_ns >> books.shift);
                ledger.owner_gone(position, owner);
            }
            MemoryEvent::Reserved { pool, gpu, bytes } => ledger.reserve(pool, device(gpu, books), bytes),
            MemoryEvent::StageEnded => ledger.climbs.end_stage(),
            MemoryEvent::Nothing => {}
        }
        ledger.close(position);
        self.order.advance();
        self.changed = true;
        for (space, before) in before {
            if self.ledger.live_bytes(space) != before {
                self.note_level(space, before, time_ns, books);
            }
        }
        Some(())
    }

    /// Notes that the bytes in use in a space have changed from `before`.
    #[inline]
    fn note_level(&mut self, space: Space, before: u64, time_ns: u64, books: &mut Books) {
        // Threads read the clock and number their events at slightly different moments, so times can run backwards.
        self.latest_ns = self.latest_ns.max(time_ns);
        let (time_ns, live_bytes) = (self.latest_ns, self.ledger.live_bytes(space));
        let (levels, bucket) = (&mut self.levels[space as usize], time_ns >> books.shift);
        match levels.last_mut().filter(|level| level.bucket == bucket) {
            Some(level) => {
                (level.max_bytes, level.last_bytes) = (level.max_bytes.max(live_bytes), live_bytes)
            }
            None => {
                let max_bytes = before.max(live_bytes);
                levels.push(Level { space: space.into(), bucket, max_bytes, last_bytes: live_bytes });
            }
        }
        if let Some(timeline) = &mut books.timeline {
            let reading = Reading { space: space.into(), time_ns, live_bytes };
            let crowded =
                Allocator::of(space) != Allocator::Driver && time_ns - self.last_reading_ns < READING_NS;
            match timeline.readings.last_mut().filter(|last| crowded && last.space == reading.space) {
                Some(last) => *last = reading,
                None => {
                    self.last_reading_ns = time_ns;
                    timeline.readings.push(reading);
                }
            }
        }
    }
}

#[inline]
fn requester(Pool { space, gpu }: Pool, site: &Site, name: Name, books: &mut Books) -> Option<Requester> {
    let node = books.path(site)?;
    let device = device(gpu, books);
    let key = CellKey { device, ..CellKey::on_host(node, site.thread, space.allocation(), name) };
    Some(Requester { cell: books.catalog.cell(key), space, device })
}

#[inline]
fn device(gpu: Option<Gpu>, books: &mut Books) -> Option<u32> {
    gpu.map(Gpu::identity).map(|gpu| books.catalog.device(gpu.backend, gpu.ordinal, gpu.name.text()))
}
