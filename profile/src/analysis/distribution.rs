//! Distributions of durations, and hardware counters, which are kept for the whole run only.

use std::collections::BTreeMap;

use warpath_format::{Kind, Shape, bin_middle};

use crate::model::{Cell, Counters, Grow, NameId, Process, total};

/// How many operations fell in each bin of durations.
#[derive(Clone, Debug, Default)]
pub(super) struct Distribution(pub BTreeMap<u32, u64>);

impl Distribution {
    pub(super) fn percentile(&self, percent: u8) -> Option<u64> {
        let all = total(self.0.values().copied());
        let wanted = (u128::from(all) * u128::from(percent)).div_ceil(100).max(1);
        let mut seen = 0;
        let (bin, _) = self.0.iter().find(|(_, count)| {
            seen += u128::from(**count);
            seen >= wanted
        })?;
        Some(bin_middle(*bin))
    }

    pub(super) fn add(&mut self, bin: u32, count: u64) {
        self.0.entry(bin).or_default().grow(count);
    }
}

/// What makes operations count as one kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KernelKey {
    pub kind: Kind,
    pub name: NameId,
    pub shape: Option<Shape>,
    /// The kernels were run alone, to be counted exactly.
    pub serialised: bool,
}

/// The durations and counters of one kernel, summed over all processes.
#[derive(Debug, Default)]
pub(super) struct KernelSums {
    pub durations: Distribution,
    pub counters: Counters,
}

impl KernelSums {
    pub(super) fn add(&mut self, process: &Process, cell: &Cell) {
        process.bins(cell).iter().for_each(|bin| self.durations.add(bin.bin, bin.count));
        self.counters.add_cell(process, cell);
    }
}
