//! Books stretches of time where they lie: a device's busy and idle time, and the host's waits, builds and samples.
//!
//! A stretch is cut at the edges of time buckets, so that no period of the run holds more time than passed in it. It is
//! also cut where each open window began, since a window must not get what came before. All times are since the
//! recording began.

use std::collections::BTreeMap;

use warpath_format::{LongStretch, Recording, Row, Usage, bucket_shift_for};

use crate::channel::BeforeOpenings;
use crate::model::LoopMap;

/// A stretch that would lie in more buckets than this makes them wider or, in a history, is stored whole.
const MOST_BUCKETS: u64 = 1 << 10;

pub(crate) struct Timesheet {
    /// One sheet for each open window, by its opening. It holds the time from the previous opening up to that one.
    earlier: BTreeMap<u64, Sheet>,
    /// The time since the newest of those openings.
    latest: Sheet,
    newest_opening: u64,
    /// The run keeps a history, whose buckets must stay fine however long a gap lasts.
    pub(super) keeps_long_stretches: bool,
}

/// Figures by time bucket, where a bucket is `1 << shift` nanoseconds wide.
#[derive(Default)]
struct Sheet {
    shift: u32,
    rows: LoopMap<(u32, u64), Row>,
    usage: LoopMap<(u32, u64), Usage>,
    /// What was booked before the buckets last changed their width.
    closed: Recording,
}

impl Default for Timesheet {
    fn default() -> Self {
        let latest = Sheet::new(bucket_shift_for(0));
        Timesheet { earlier: BTreeMap::new(), latest, newest_opening: 0, keeps_long_stretches: false }
    }
}

impl Timesheet {
    /// The row for what counts wholly at one moment.
    #[inline(always)]
    pub(crate) fn row(&mut self, cell: u32, time: u64) -> &mut Row {
        let (sheet, _) = self.sheet_at(time);
        sheet.row(cell, time >> sheet.shift)
    }

    /// Adds a stretch to one field of a cell's rows.
    #[inline(always)]
    pub(crate) fn charge(&mut self, cell: u32, start: u64, end: u64, field: impl Fn(&mut Row) -> &mut u64) {
        self.cut(start, end, |sheet, bucket, length| *field(sheet.row(cell, bucket)) += length);
    }

    /// Cuts a stretch into parts, and has `add` book each part's length in the device's usage of that part's bucket.
    #[inline(always)]
    pub(crate) fn spend(&mut self, device: u32, start: u64, end: u64, add: impl Fn(&mut Usage, u64)) {
        self.cut(start, end, |sheet, bucket, length| {
            let new = || Usage { device, bucket, ..Usage::default() };
            add(sheet.usage.get_or_add((device, bucket), new), length);
        });
    }

    /// Moves the time that every open window shares into a checkpoint, and returns the rest. It goes on with buckets of
    /// `next_shift`, and with the windows that opened at `openings`.
    pub(crate) fn empty_into(
        &mut self,
        checkpoint: &mut Recording,
        next_shift: u32,
        openings: &[u64],
    ) -> BeforeOpenings {
        checkpoint.merge(self.latest.take(next_shift));
        self.newest_opening = openings.iter().copied().max().unwrap_or(0);
        let next = openings.iter().map(|&opening| (opening, Sheet::new(next_shift))).collect();
        let earlier = std::mem::replace(&mut self.earlier, next).into_iter();
        earlier.map(|(opening, mut sheet)| (opening, sheet.take(next_shift))).collect()
    }

    /// The sheet that holds a moment, and the moment at which the next one takes over.
    #[inline(always)]
    fn sheet_at(&mut self, time: u64) -> (&mut Sheet, u64) {
        if time < self.newest_opening
            && let Some((&opening, sheet)) = self.earlier.range_mut(time + 1..).next()
        {
            return (sheet, opening);
        }
        (&mut self.latest, u64::MAX)
    }

    #[inline(always)]
    fn cut(&mut self, mut start: u64, end: u64, add: impl Fn(&mut Sheet, u64, u64)) {
        let keeps_long_stretches = self.keeps_long_stretches;
        while start < end {
            let (sheet, until) = self.sheet_at(start);
            let left = end.min(until) - start;
            if left >> sheet.shift > MOST_BUCKETS {
                if keeps_long_stretches {
                    sheet.keep_whole(start, start + left, &add);
                    start += left;
                    continue;
                }
                sheet.closed = sheet.take(bucket_shift_for(left));
            }
            let width = 1 << sheet.shift;
            let length = left.min(width - (start & (width - 1)));
            add(sheet, start >> sheet.shift, length);
            start += length;
        }
    }
}

impl Sheet {
    fn new(shift: u32) -> Self {
        Sheet { shift, ..Sheet::default() }
    }

    #[inline(always)]
    fn row(&mut self, cell: u32, bucket: u64) -> &mut Row {
        self.rows.get_or_add((cell, bucket), || Row { cell, bucket, ..Row::default() })
    }

    #[cold]
    fn keep_whole(&mut self, start_ns: u64, end_ns: u64, add: &dyn Fn(&mut Sheet, u64, u64)) {
        let mut nanosecond = Sheet::default();
        add(&mut nanosecond, 0, 1);
        let (row, usage) = (nanosecond.rows.take_values().pop(), nanosecond.usage.take_values().pop());
        self.closed.long_stretches.push(LongStretch { start_ns, end_ns, row, usage });
    }

    #[cold]
    fn take(&mut self, next_shift: u32) -> Recording {
        let (rows, usage) = (self.rows.take_values(), self.usage.take_values());
        let bucket_shift = if rows.is_empty() && usage.is_empty() { 0 } else { self.shift };
        let mut all = std::mem::take(&mut self.closed);
        all.merge(Recording { bucket_shift, rows, usage, ..Recording::default() });
        self.shift = next_shift;
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_gets_just_the_time_since_it_opened_and_no_bucket_overflows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let length = 1 << random.u32(20..45);
            let mut times = || [(); 4].map(|()| random.u64(..length));
            let (openings, mut edges) = (times(), times());
            edges.sort_unstable();
            let (mut timesheet, shift) = (Timesheet::default(), bucket_shift_for(0));
            timesheet.keeps_long_stretches = random.bool();
            timesheet.empty_into(&mut Recording::default(), shift, &openings);
            let stretches = [(edges[0], edges[1]), (edges[2], edges[3])];
            for (start, end) in stretches {
                timesheet.charge(0, start, end, |row| &mut row.wait_ns);
            }
            let mut shared = Recording::default();
            let earlier = timesheet.empty_into(&mut shared, shift, &[]);
            for opening in openings.into_iter().chain([0]) {
                let mut window = shared.clone();
                earlier.range(opening + 1..).for_each(|(_, time)| window.merge(time.clone()));
                assert!(!timesheet.keeps_long_stretches || window.bucket_shift <= shift);
                window.spread_long_stretches();
                window.compact();
                let inside = stretches.map(|(start, end)| end.saturating_sub(start.max(opening)));
                assert_eq!(window.rows.iter().map(|row| row.wait_ns).sum::<u64>(), inside.iter().sum());
                assert!(window.rows.iter().all(|row| row.wait_ns <= 1 << window.bucket_shift));
            }
        }
    }
}
