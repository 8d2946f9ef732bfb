//! Operations that wait to be swept, put in order of start while they are still in the processor's cache.

use std::vec::Drain;

use super::idle::Stretch;

/// The newest are merged in each time that this many have come.
const BATCH: usize = 1 << 12;
/// That is put off while it would move more than this many earlier operations for each of them.
const MOST_MOVED: usize = 4;

#[derive(Default)]
pub(super) struct Waiting {
    operations: Vec<Stretch>,
    /// So many at the front are in order.
    sorted: usize,
    /// The earliest start among the rest, if there are any.
    earliest: Option<u64>,
}

impl Waiting {
    pub(super) fn len(&self) -> usize {
        self.operations.len()
    }

    #[inline(always)]
    pub(super) fn push(&mut self, operation: Stretch) {
        self.operations.push(operation);
        self.earliest = Some(operation.start.min(self.earliest.unwrap_or(u64::MAX)));
        if self.len().is_multiple_of(BATCH) {
            self.sort(MOST_MOVED * (self.len() - self.sorted));
        }
    }

    /// Takes, in order, those that start before `time`, and then more if over `most_left` would be left.
    pub(super) fn take_before(&mut self, time: u64, most_left: usize) -> Drain<'_, Stretch> {
        self.sort(usize::MAX);
        let ready = self.operations.partition_point(|operation| operation.start < time);
        self.sorted = most_left.min(self.len() - ready);
        self.operations.drain(..self.len() - self.sorted)
    }

    #[inline(never)]
    fn sort(&mut self, most_moved: usize) {
        let Some(earliest) = self.earliest else { return };
        let from = self.operations[..self.sorted].partition_point(|operation| operation.start <= earliest);
        if self.sorted - from <= most_moved {
            // They are nearly in order already, which a stable sort makes use of.
            self.operations[from..].sort_by_key(|operation| operation.start);
            (self.sorted, self.earliest) = (self.len(), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_what_one_stable_sort_would_however_late_operations_come() {
        let mut random = fastrand::Rng::with_seed(1);
        for lateness in [1, 100, 3 * BATCH as u64, 30 * BATCH as u64] {
            let (mut waiting, mut plain) = (Waiting::default(), Vec::new());
            for cell in 1..=24 * BATCH as u32 {
                let start = u64::from(cell).saturating_sub(random.u64(..lateness));
                waiting.push(Stretch { start, end: start, cell, thread: 0 });
                plain.push((start, cell));
                if cell % 32_000 == 0 {
                    let (time, most_left) = (u64::from(cell) - 9000, cell as usize / 8);
                    plain.sort_unstable();
                    let ready = plain.partition_point(|&(start, _)| start < time);
                    let taken = waiting.take_before(time, most_left).map(|taken| (taken.start, taken.cell));
                    assert!(taken.eq(plain.drain(..ready.max(plain.len() - most_left))));
                }
            }
            assert_eq!(waiting.len(), plain.len());
        }
    }
}
