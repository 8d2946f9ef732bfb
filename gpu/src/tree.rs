//! The metrics of one thread's calling-context tree, and who may add to them.
//!
//! # Protocol
//!
//! The monitor sends each measured operation back to the lane that issued it, in batches. The receiving end of that
//! channel and the metrics sit behind one hand-off, so they have one writer at a time:
//!
//! - The **thread** takes a turn now and then between its calls. A turn is short, and adds only what fits the
//!   tables as they are, so it never allocates.
//! - The **monitor** takes a turn when the channel is full, as it soon is for a thread that is idle or gone, and
//!   at each checkpoint. It grows the tables, and at a checkpoint empties them.
//!
//! Both only try. A thread that fails goes on; a monitor that fails keeps the batch in its own tally.

use arrayvec::ArrayVec;
use rustc_hash::FxHashMap;
use warpath_format::{Bin, Recording, Row, bin_of, bucket_shift_for};
use warpath_lean::bichannel::{self, Full, Receiver, Sender};
use warpath_lean::handoff::{self, Handoff};

/// The measurements in a batch, and the batches that can wait for a lane's thread. Under loom, so few that a model
/// fills the channel.
const BATCH: usize = if cfg!(loom) { 2 } else { 16 };
const CAPACITY: usize = if cfg!(loom) { 2 } else { 64 };
/// The most that the thread adds in one turn.
const LONGEST_TURN: usize = 128;

/// One activity, reduced to what the tree keeps.
#[derive(Clone, Copy)]
pub(crate) struct Measured {
    pub(crate) cell: u32,
    pub(crate) count: u32,
    /// Since the recording began.
    pub(crate) start_ns: u64,
    pub(crate) duration_ns: Option<u64>,
    pub(crate) queued_ns: u64,
    pub(crate) bytes: u64,
}

type Batch = ArrayVec<Measured, BATCH>;

/// Metrics since the last checkpoint.
pub(crate) struct Tally {
    shift: u32,
    rows: FxHashMap<(u32, u64), Row>,
    bins: FxHashMap<(u32, u32), u64>,
}

impl Default for Tally {
    fn default() -> Self {
        Tally { shift: bucket_shift_for(0), rows: FxHashMap::default(), bins: FxHashMap::default() }
    }
}

impl Tally {
    /// A cell's row at a time.
    #[inline(always)]
    pub(crate) fn row(&mut self, cell: u32, time_ns: u64) -> &mut Row {
        let bucket = time_ns >> self.shift;
        self.rows.entry((cell, bucket)).or_insert_with(|| Row { cell, bucket, ..Row::default() })
    }

    #[inline]
    pub(crate) fn add(&mut self, measured: Measured) {
        let Measured { cell, count, start_ns, duration_ns, queued_ns, bytes } = measured;
        let (count, gpu_ns) = (u64::from(count), duration_ns.unwrap_or(0));
        let each = if count > 1 { gpu_ns / count } else { gpu_ns };
        let row = Row { count, gpu_ns, queued_ns, bytes, min_ns: each, max_ns: each, ..Row::default() };
        self.row(cell, start_ns).add(&row);
        if duration_ns.is_some() {
            *self.bins.entry((cell, bin_of(each))).or_default() += count;
        }
    }

    fn add_batch(&mut self, batch: &Batch) {
        batch.iter().for_each(|&measured| self.add(measured));
    }

    /// How many measurements are sure to fit with no allocation.
    fn room(&self) -> usize {
        (self.rows.capacity() - self.rows.len()).min(self.bins.capacity() - self.bins.len())
    }

    /// Moves everything into a checkpoint, and goes on with that checkpoint's width of bucket.
    pub(crate) fn empty_into(&mut self, checkpoint: &mut Recording, next_shift: u32) {
        checkpoint.merge(Recording {
            bucket_shift: if self.rows.is_empty() { 0 } else { self.shift },
            rows: self.rows.drain().map(|(_, row)| row).collect(),
            bins: self.bins.drain().map(|((cell, bin), count)| Bin { cell, bin, count }).collect(),
            ..Recording::default()
        });
        self.shift = next_shift;
    }
}

struct Metrics {
    waiting: Receiver<Batch>,
    tally: Tally,
}

impl Metrics {
    fn add_all(&mut self) {
        self.waiting.drain(|batch| self.tally.add_batch(&batch));
        self.tally.rows.reserve(LONGEST_TURN);
        self.tally.bins.reserve(LONGEST_TURN);
    }
}

/// The thread's end.
pub(crate) struct Tree(Handoff<Metrics>);

/// The monitor's end.
pub(crate) struct Feed {
    unsent: Batch,
    sender: Sender<Batch>,
    metrics: Handoff<Metrics>,
}

pub(crate) fn new() -> (Tree, Feed) {
    let (sender, waiting) = bichannel::new(CAPACITY);
    let (thread, monitor) = handoff::new(Metrics { waiting, tally: Tally::default() });
    (Tree(thread), Feed { unsent: Batch::new(), sender, metrics: monitor })
}

impl Tree {
    #[inline(never)]
    pub(crate) fn take_turn(&mut self) {
        if let Some(mut metrics) = self.0.try_hold() {
            let Metrics { waiting, tally } = &mut *metrics;
            waiting.drain_some(tally.room().min(LONGEST_TURN) / BATCH, |batch| tally.add_batch(&batch));
        }
    }
}

impl Feed {
    #[inline]
    pub(crate) fn send(&mut self, measured: Measured, own: &mut Tally) {
        self.unsent.push(measured);
        if self.unsent.is_full() {
            self.send_batch(own);
        }
    }

    fn send_batch(&mut self, own: &mut Tally) {
        if let Err(Full(batch)) = self.sender.send(self.unsent.take()) {
            own.add_batch(&batch);
            if let Some(mut metrics) = self.metrics.try_hold() {
                metrics.add_all();
            }
        }
    }

    /// Moves all that was sent into a checkpoint, unless the thread is having its turn.
    pub(crate) fn try_empty_into(&mut self, checkpoint: &mut Recording, next_shift: u32) -> bool {
        let Some(mut metrics) = self.metrics.try_hold() else { return false };
        metrics.tally.add_batch(&self.unsent.take());
        metrics.add_all();
        metrics.tally.empty_into(checkpoint, next_shift);
        true
    }
}
