//! Which cells hold a pool's memory, and which held it at its peak. A *cell* here is one allocating call on one path.

use rustc_hash::FxHashMap;
use warpath_format::Holder;

/// One cell's bytes and blocks. Its share of a peak is copied only when it first changes after that peak.
#[derive(Clone, Copy, Default)]
struct Holding {
    now: (u64, u64),
    at_peak: (u64, u64),
    /// The number of the peak that `at_peak` belongs to. For any later one, the share is `now`.
    peak: u64,
}

/// The memory of one pool, or of all pools of one kind.
#[derive(Default)]
pub(super) struct Holdings {
    by_cell: FxHashMap<u32, Holding>,
    /// How many times a new peak has been reached.
    peaks: u64,
    pub(super) live_bytes: u64,
    pub(super) peak_bytes: u64,
    pub(super) peak_ns: u64,
    /// What each of the frameworks' pools has reserved, by its number and stored device.
    reserved: FxHashMap<(u64, Option<u32>), u64>,
    pub(super) reserved_peak_bytes: Option<u64>,
}

impl Holdings {
    #[inline]
    pub(super) fn add(&mut self, cell: u32, bytes: u64, time_ns: u64) {
        self.live_bytes += bytes;
        let (held, count) = self.holding(cell);
        *held += bytes;
        *count += 1;
        if self.live_bytes > self.peak_bytes {
            (self.peak_bytes, self.peak_ns) = (self.live_bytes, time_ns);
            self.peaks += 1;
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, cell: u32, bytes: u64) {
        self.live_bytes -= bytes;
        let (held, count) = self.holding(cell);
        *held -= bytes;
        *count -= 1;
    }

    /// Makes what is held now the peak so far.
    pub(super) fn restart_peak(&mut self, time_ns: u64) {
        (self.peak_bytes, self.peak_ns) = (self.live_bytes, time_ns);
        self.reserved_peak_bytes = self.reserved_bytes();
        self.peaks += 1;
    }

    pub(super) fn reserve(&mut self, pool: u64, device: Option<u32>, bytes: u64) {
        self.reserved.insert((pool, device), bytes);
        self.reserved_peak_bytes = self.reserved_peak_bytes.max(self.reserved_bytes());
    }

    pub(super) fn reserved_bytes(&self) -> Option<u64> {
        self.reserved.values().copied().reduce(u64::saturating_add)
    }

    pub(super) fn live(&self) -> Vec<Holder> {
        self.holders(|holding| holding.now)
    }

    pub(super) fn at_peak(&self) -> Vec<Holder> {
        self.holders(|holding| if holding.peak == self.peaks { holding.at_peak } else { holding.now })
    }

    /// A cell's bytes and blocks, to be changed.
    #[inline]
    fn holding(&mut self, cell: u32) -> &mut (u64, u64) {
        let holding = self.by_cell.entry(cell).or_default();
        if holding.peak != self.peaks {
            (holding.at_peak, holding.peak) = (holding.now, self.peaks);
        }
        &mut holding.now
    }

    /// The cells that hold anything, largest first.
    fn holders(&self, share: impl Fn(&Holding) -> (u64, u64)) -> Vec<Holder> {
        let all = self.by_cell.iter().map(|(&cell, holding)| (cell, share(holding)));
        let mut holders: Vec<_> = all
            .map(|(cell, (bytes, count))| Holder { cell, bytes, count })
            .filter(|held| held.count != 0)
            .collect();
        holders.sort_unstable_by_key(|holder| (std::cmp::Reverse(holder.bytes), holder.cell));
        holders
    }
}
