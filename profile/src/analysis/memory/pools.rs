//! Which blocks of a driver's memory are a framework's pool.

use std::collections::{BTreeMap, BTreeSet};

use warpath_format::{Memory, Space};

use crate::known::{self, Framework};
use crate::model::{Catalog, Grow, PathId, Process};

/// A pool keeps what it takes from the driver. So a framework has none if it has taken this many times the peak, with no tensor seen.
const TURNOVER: u64 = 4;

/// What is known of the pools in one memory space.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pools {
    /// Only device memory has pools.
    is_device_memory: bool,
    /// The frameworks whose pools were turned off, so that each of their blocks is the driver's own.
    turned_off: BTreeSet<&'static Framework>,
}

impl Pools {
    pub(crate) fn of(catalog: &Catalog, process: &Process, memory: &Memory) -> Pools {
        let is_device_memory = memory.space() == Space::Device;
        let mut taken = BTreeMap::<_, u64>::new();
        if is_device_memory && !process.has_tensors() {
            for cell in process.cells.iter().filter(|cell| cell.kind == Space::Device.allocation()) {
                if let Some(framework) = catalog.flags(cell.path).framework {
                    process
                        .rows(cell)
                        .iter()
                        .for_each(|row| taken.entry(framework).or_default().grow(row.bytes));
                }
            }
        }
        taken.retain(|_, bytes| *bytes / TURNOVER >= memory.peak_bytes);
        Pools { is_device_memory, turned_off: taken.into_keys().collect() }
    }

    /// Adds those of another process, in the same space.
    pub(super) fn add(&mut self, other: &Pools) {
        self.is_device_memory = other.is_device_memory;
        self.turned_off.extend(&other.turned_off);
    }

    /// The framework whose pool the blocks from this path are.
    pub(crate) fn at(&self, catalog: &Catalog, path: PathId) -> Option<&'static Framework> {
        let flags = catalog.flags(path);
        flags.framework.filter(|it| self.is_device_memory && flags.pool && !self.turned_off.contains(it))
    }

    /// Whether a request from this path only tries to get the memory, and has another way to go on.
    pub(crate) fn is_trial(&self, catalog: &Catalog, path: PathId) -> bool {
        self.at(catalog, path).is_some()
            || catalog.outwards(path).any(|frame| known::torch::is_trial(&catalog.frame(frame).function))
    }
}
