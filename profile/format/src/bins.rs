//! The logarithmic bins that distributions of durations are kept in.

use std::ops::RangeInclusive;

/// Each doubling is cut into `1 << BITS` bins, so a bin's middle is within 6.25% of all that it holds.
const BITS: u32 = 3;

/// The bin that holds a duration.
#[inline]
pub fn bin_of(ns: u64) -> u32 {
    let shift = (ns | 1 << BITS).ilog2() - BITS;
    (shift << BITS) + (ns >> shift) as u32
}

/// The durations that a bin holds. A bin past the last is read as the last.
pub fn bin_range(bin: u32) -> RangeInclusive<u64> {
    let bin = bin.min(bin_of(u64::MAX));
    let shift = (bin >> BITS).saturating_sub(1);
    let low = u64::from(bin - (shift << BITS)) << shift;
    low..=low + ((1 << shift) - 1)
}

/// The duration that stands for all those in a bin.
pub fn bin_middle(bin: u32) -> u64 {
    let range = bin_range(bin);
    range.start().midpoint(*range.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_tile_all_durations() {
        let mut next = 0;
        for bin in 0..=bin_of(u64::MAX) {
            let range = bin_range(bin);
            assert_eq!((*range.start(), bin_of(*range.start()), bin_of(*range.end())), (next, bin, bin));
            next = range.end().wrapping_add(1);
        }
        assert_eq!(next, 0);
    }
}
