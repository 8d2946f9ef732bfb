//! The metrics of cells since the last checkpoint.

use warpath_format::{Bin, Recording, Row, bin_of, bucket_shift_for};

use crate::loop_map::LoopMap;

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

pub(crate) struct Tally {
    shift: u32,
    rows: LoopMap<(u32, u64), Row>,
    bins: LoopMap<(u32, u32), Bin>,
}

impl Default for Tally {
    fn default() -> Self {
        Tally { shift: bucket_shift_for(0), rows: LoopMap::default(), bins: LoopMap::default() }
    }
}

impl Tally {
    /// A cell's row at a time.
    #[inline(always)]
    pub(crate) fn row(&mut self, cell: u32, time_ns: u64) -> &mut Row {
        let bucket = time_ns >> self.shift;
        self.rows.get_or_add((cell, bucket), || Row { cell, bucket, ..Row::default() })
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, measured: Measured) {
        let Measured { cell, count, start_ns, duration_ns, queued_ns, bytes } = measured;
        let (count, gpu_ns) = (u64::from(count), duration_ns.unwrap_or(0));
        let each = if count > 1 { gpu_ns / count } else { gpu_ns };
        let row = Row { count, gpu_ns, queued_ns, bytes, min_ns: each, max_ns: each, ..Row::default() };
        self.row(cell, start_ns).add(&row);
        if duration_ns.is_some() {
            let bin = bin_of(each);
            self.bins.get_or_add((cell, bin), || Bin { cell, bin, count: 0 }).count += count;
        }
    }

    pub(crate) fn add_batch(&mut self, batch: &[Measured]) {
        batch.iter().for_each(|&measured| self.add(measured));
    }

    /// How many measurements are sure to fit with no allocation.
    pub(crate) fn room(&self) -> usize {
        self.rows.room().min(self.bins.room())
    }

    pub(crate) fn reserve(&mut self, room: usize) {
        self.rows.reserve(room);
        self.bins.reserve(room);
    }

    /// Moves everything into a checkpoint, and goes on with that checkpoint's width of bucket.
    pub(crate) fn empty_into(&mut self, checkpoint: &mut Recording, next_shift: u32) {
        let (rows, bins) = (self.rows.take_values(), self.bins.take_values());
        let bucket_shift = if rows.is_empty() { 0 } else { self.shift };
        checkpoint.merge(Recording { bucket_shift, rows, bins, ..Recording::default() });
        self.shift = next_shift;
    }
}
