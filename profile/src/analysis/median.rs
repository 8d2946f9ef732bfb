//! The two medians of some values, which differ if their number is even. Both are 0 if there are none.

/// The greatest value that more than half of them reach.
pub(super) fn lower_median(values: impl Iterator<Item = u64>) -> u64 {
    ranked(values, |last| last / 2)
}

/// The least value that more than half of them do not exceed.
pub(super) fn upper_median(values: impl Iterator<Item = u64>) -> u64 {
    ranked(values, |last| last.div_ceil(2))
}

/// `place` is given the place of the greatest.
fn ranked(values: impl Iterator<Item = u64>, place: fn(usize) -> usize) -> u64 {
    let mut values: Vec<_> = values.collect();
    values.len().checked_sub(1).map_or(0, |last| *values.select_nth_unstable(place(last)).1)
}
