//! Totals by the function that a framework compiled.

use std::cmp::Reverse;

use warpath_format::Kind;

use super::{Analysis, Stage};
use crate::known;
use crate::model::{Catalog, Grow, NumberedMap};

/// All the compilations of one function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Compilation<'a> {
    /// The compiler and the function, as in `torch.compile of step in train.py`.
    pub name: &'a str,
    /// How many there were.
    pub count: u64,
    /// The time that they took.
    pub host_ns: u64,
}

impl Analysis {
    /// The compilations by `torch.compile` and XLA, the slowest function first.
    pub fn compilations<'a>(&self, catalog: &'a Catalog, stage: Stage) -> Vec<Compilation<'a>> {
        let mut totals = NumberedMap::default();
        for entry in self.entries.iter().filter(|entry| entry.kind == Kind::Build) {
            let (name, metrics) = (catalog.name(entry.name), entry.metrics(stage));
            if known::starts(name, |code| code.compilations) && metrics.host_ns > 0 {
                let total = totals.entry(name).or_insert(Compilation { name, count: 0, host_ns: 0 });
                total.count.grow(metrics.count);
                total.host_ns.grow(metrics.host_ns);
            }
        }
        let mut totals: Vec<_> = totals.into_values().collect();
        totals.sort_by_key(|total| Reverse(total.host_ns));
        totals
    }
}
