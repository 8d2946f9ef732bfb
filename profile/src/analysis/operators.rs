//! Totals by operator, by class of kernel, and by collective.

use std::cmp::Reverse;
use std::hash::Hash;

use super::{Analysis, Doubt, Entry, FlopRate, Stage};
use crate::known::Class;
use crate::model::{Collective, Metrics, NumberedMap};

/// The device work of some entries.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WorkTotal<'a> {
    /// The one among them with the most GPU time.
    pub top: &'a Entry,
    /// Their sums.
    pub metrics: Metrics,
    /// Their floating-point operations, over the whole of the chosen period.
    pub rate: FlopRate,
    pub(crate) doubt: Doubt,
}

impl Analysis {
    /// The device work of each operator, and if asked of each list of inputs, heaviest first. Work with no operator is one total.
    pub fn operators(&self, by_inputs: bool) -> Vec<WorkTotal<'_>> {
        self.work_by(Stage::Whole, |entry| {
            let attributes = &entry.attributes;
            Some((
                &attributes.operator,
                attributes.inputs.as_ref().filter(|_| by_inputs && attributes.operator.is_some()),
            ))
        })
    }

    /// The kernels of each class, heaviest first. Copies and other work that is no kernel have no class.
    pub fn classes(&self, stage: Stage) -> Vec<(Option<Class>, WorkTotal<'_>)> {
        let totals = self.work_by(stage, |entry| Some(entry.attributes.class));
        totals.into_iter().map(|total| (total.top.attributes.class, total)).collect()
    }

    /// The work of each collective, by its name, size and number of ranks, heaviest first.
    pub fn collectives(&self) -> Vec<(&Collective, WorkTotal<'_>)> {
        let totals = self.work_by(Stage::Whole, |entry| entry.attributes.collective.as_ref());
        totals
            .into_iter()
            .filter_map(|total| Some((total.top.attributes.collective.as_ref()?, total)))
            .collect()
    }

    /// Sums the device work that has a key, heaviest first.
    pub(crate) fn work_by<'a, K: Eq + Hash>(
        &'a self,
        stage: Stage,
        key: impl Fn(&'a Entry) -> Option<K>,
    ) -> Vec<WorkTotal<'a>> {
        let mut totals = NumberedMap::default();
        for entry in self.entries.iter().filter(|entry| entry.kind.is_device_work()) {
            let metrics = entry.metrics(stage);
            let Some(key) = key(entry).filter(|_| metrics.count > 0) else { continue };
            let total = totals.entry(key).or_insert(WorkTotal {
                top: entry,
                metrics: Metrics::default(),
                rate: FlopRate::default(),
                doubt: Doubt::default(),
            });
            total.metrics.add(&metrics);
            total.rate.add(&entry.rate);
            total.doubt.add(Doubt::of(entry));
            if metrics.gpu_ns > total.top.metrics(stage).gpu_ns {
                total.top = entry;
            }
        }
        let mut totals: Vec<_> = totals.into_values().collect();
        totals.sort_by_key(|total| Reverse((total.metrics.gpu_ns, total.metrics.count)));
        totals
    }
}
