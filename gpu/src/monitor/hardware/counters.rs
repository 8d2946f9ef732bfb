//! Shares each sample of a device's counters among the operations that ran during it.
//!
//! Samples and operations are reported apart, so both wait here until the *watermark*, a time before which no unreported
//! work starts, has passed a sample's end. Every operation in that sample is known by then.
//! All times are since the recording began.
//!
//! An idle device counts next to nothing, so all of a sample is its operations' doing. An amount is divided among them
//! by their time in it. A level is raised to what it was while any of them ran, and each is said to have run at that.
//! Both are exact for an operation that fills the sample alone, and an estimate otherwise.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use warpath_format::{CounterSum, Meaning, Recording};

use crate::model::Counter;

/// The most operations, and the most samples, of one device that wait. Past it, the older half is settled.
const MAX_WAITING: usize = 1 << 18;

/// A counter, with its id in the recording.
pub(crate) type StoredCounter = (u32, Counter);

#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) cell: u32,
    pub(crate) is_kernel: bool,
}

/// One sample: each of the device's counters, measured from `start` to `end`.
pub(crate) struct Interval {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) values: Box<[f64]>,
}

struct Device {
    id: u32,
    counters: Vec<StoredCounter>,
    operations: Vec<Operation>,
    /// In order of time.
    samples: VecDeque<Interval>,
}

/// What was measured since the last checkpoint, by cell and counter.
#[derive(Default)]
struct Sums(FxHashMap<(u32, u32), CounterSum>);

#[derive(Default)]
pub(crate) struct Counters {
    devices: Vec<Device>,
    sums: Sums,
}

impl Counters {
    /// Says which counters a device's samples hold from now on.
    pub(crate) fn expect(&mut self, id: u32, counters: Vec<StoredCounter>) {
        let earlier = self.devices.extract_if(.., |device| device.id == id);
        earlier.for_each(|mut device| device.settle(u64::MAX, &mut self.sums));
        self.devices.push(Device { id, counters, operations: Vec::new(), samples: VecDeque::new() });
    }

    pub(crate) fn of_device(&self, id: u32) -> &[StoredCounter] {
        self.devices.iter().find(|device| device.id == id).map_or(&[], |device| &device.counters)
    }

    #[inline]
    pub(crate) fn operation(&mut self, id: u32, operation: Operation) {
        let Some(device) = self.devices.iter_mut().find(|device| device.id == id) else { return };
        device.operations.push(operation);
        if device.operations.len() == MAX_WAITING {
            device.operations.sort_by_key(|operation| operation.start);
            device.settle(device.operations[MAX_WAITING / 2].start, &mut self.sums);
            // If that freed little, the samples have stopped or are far behind, and the oldest stay unmeasured.
            device.operations.drain(..device.operations.len().saturating_sub(MAX_WAITING / 4 * 3));
        }
    }

    pub(crate) fn sample(&mut self, id: u32, sample: Interval) {
        let Some(device) = self.devices.iter_mut().find(|device| device.id == id) else { return };
        device.samples.push_back(sample);
        if device.samples.len() == MAX_WAITING {
            device.settle(device.samples[MAX_WAITING / 2].end, &mut self.sums);
        }
    }

    /// Adds what was measured over one whole operation that ran alone.
    pub(crate) fn exact(&mut self, cell: u32, counter: StoredCounter, value: f64, duration_ns: u64) {
        let amount = if counter.1.additive { value } else { value * duration_ns as f64 };
        let (counter, covered_ns) = (counter.0, duration_ns);
        self.sums.add(CounterSum { cell, counter, amount, covered_ns, estimated_ns: 0 });
    }

    pub(crate) fn settle(&mut self, watermark: u64) {
        self.devices.iter_mut().for_each(|device| device.settle(watermark, &mut self.sums));
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.devices.iter().all(|device| device.operations.is_empty() || device.samples.is_empty())
    }

    pub(crate) fn empty_into(&mut self, checkpoint: &mut Recording) {
        checkpoint.counter_sums.extend(self.sums.0.drain().map(|(_, sum)| sum));
    }
}

impl Device {
    fn settle(&mut self, watermark: u64, sums: &mut Sums) {
        self.operations.sort_by_key(|operation| operation.start);
        let mut later = std::mem::take(&mut self.operations).into_iter().peekable();
        let mut running = Vec::new();
        while let Some(sample) = self.samples.pop_front_if(|sample| sample.end <= watermark) {
            running.extend(std::iter::from_fn(|| later.next_if(|operation| operation.start < sample.end)));
            running.retain(|operation| operation.end > sample.start.max(operation.start));
            self.share(&sample, &running, sums);
            running.retain(|operation| operation.end > sample.end);
        }
        running.extend(later);
        self.operations = running;
    }

    fn share(&self, sample: &Interval, running: &[Operation], sums: &mut Sums) {
        let length = sample.end - sample.start;
        let inside = |operation: &Operation| {
            operation.end.min(sample.end).saturating_sub(operation.start.max(sample.start))
        };
        let kernels = running.iter().filter(|operation| operation.is_kernel);
        let (of_all, of_kernels) = (Times::of(running.iter(), sample), Times::of(kernels.clone(), sample));
        for kernel in kernels.filter(|kernel| inside(kernel) > 0) {
            let (cell, covered_ns) = (kernel.cell, inside(kernel));
            let is_estimate = running.len() > 1 || kernel.end - kernel.start < length;
            let estimated_ns = if is_estimate { covered_ns } else { 0 };
            for (&(counter, about), &value) in self.counters.iter().zip(&sample.values) {
                let times = if copies_add_to(about.meaning) { of_all } else { of_kernels };
                let amount = match about.additive {
                    true => value * covered_ns as f64 / times.sum as f64,
                    false => value * length as f64 * covered_ns as f64 / times.union as f64,
                };
                sums.add(CounterSum { cell, counter, amount, covered_ns, estimated_ns });
            }
        }
    }
}

/// The time that some operations spent in a sample: added up, and with overlap counted once.
#[derive(Clone, Copy, Default)]
struct Times {
    sum: u64,
    union: u64,
}

impl Times {
    /// The operations are in order of their starts.
    fn of<'a>(operations: impl Iterator<Item = &'a Operation>, sample: &Interval) -> Times {
        let (mut times, mut reached) = (Times::default(), sample.start);
        for operation in operations {
            let end = operation.end.min(sample.end);
            times.sum += end.saturating_sub(operation.start.max(sample.start));
            times.union += end.saturating_sub(operation.start.max(reached));
            reached = reached.max(end);
        }
        times
    }
}

fn copies_add_to(meaning: Meaning) -> bool {
    matches!(meaning, Meaning::Other | Meaning::Dram | Meaning::DramRead | Meaning::DramWritten | Meaning::L2)
}

impl Sums {
    /// A ratio of nothing to nothing is no measurement, and is left out.
    fn add(&mut self, more: CounterSum) {
        if more.amount.is_finite() {
            self.0.entry((more.cell, more.counter)).and_modify(|sum| sum.add(&more)).or_insert(more);
        }
    }
}
