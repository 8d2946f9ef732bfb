//! How far the figures of a light run may be from the truth.

use serde::Serialize;
use warpath_format::{Kind, Row};

/// Glimpses are dealt into this many heaps, so that a cell's estimate takes little room.
const HEAPS: usize = 16;
/// The truth lies within this many standard deviations 19 times in 20.
const DEVIATIONS: f64 = 2.0;

/// What is in doubt about the estimated time of some cells. It can be added up over cells, which an error cannot be: where a
/// glimpse has too much of one cell, it often has too little of the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(crate) struct Estimate {
    /// The nanoseconds by which each heap of glimpses differs from its neighbours.
    #[serde(rename = "deviations")]
    deviations_ns: [f32; HEAPS],
    /// Estimated time that rests on a single glimpse, and so may be wholly wrong.
    #[serde(rename = "unchecked")]
    unchecked_ns: f32,
}

impl Estimate {
    /// The time in a row that an estimate is about: the device's, or for a wait the host's.
    pub(crate) fn time_ns(kind: Kind, row: &Row) -> u64 {
        if kind == Kind::Wait { row.wait_ns } else { row.gpu_ns }
    }

    pub(crate) fn add_deviation(&mut self, glimpse: usize, ns: f64) {
        self.deviations_ns[glimpse % HEAPS] += ns as f32;
    }

    pub(crate) fn add_unchecked(&mut self, ns: f64) {
        self.unchecked_ns += ns as f32;
    }

    pub(crate) fn add(&mut self, other: &Estimate) {
        self.deviations_ns.iter_mut().zip(other.deviations_ns).for_each(|(sum, more)| *sum += more);
        self.unchecked_ns += other.unchecked_ns;
    }

    /// That of a part of the run, which has this share of the cells' time. It rests on fewer glimpses, and so is less sure.
    pub(crate) fn of_share(&self, share: f32) -> Estimate {
        let deviations_ns = self.deviations_ns.map(|ns| ns * share.sqrt());
        Estimate { deviations_ns, unchecked_ns: self.unchecked_ns * share }
    }

    /// The relative error of the cells' time, which is `total_ns` with its recorded part. It is 1 where the time is no
    /// more than a guess.
    pub(crate) fn error(&self, total_ns: u64) -> f64 {
        let variance: f64 = self.deviations_ns.iter().map(|&ns| f64::from(ns).powi(2)).sum();
        ((DEVIATIONS * variance.sqrt() + f64::from(self.unchecked_ns)) / total_ns.max(1) as f64).min(1.0)
    }
}
