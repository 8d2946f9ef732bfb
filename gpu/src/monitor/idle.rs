//! Each device's busy time, its idle gaps, and whom they are charged to.
//!
//! Operations are reported out of order, so they wait here until the *watermark*, a time before which nothing
//! more can start, has passed them. Then they are swept in order of start. The *frontier* is the latest end so
//! far: an operation that starts beyond it ends a gap. All times are since the recording began.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use warpath_format::{Recording, Usage, bucket_shift_for};

use super::waiting::Waiting;
use crate::sampler::LONGEST_PERIOD;
use crate::tally::Tally;

/// The most operations of one device that wait. Past it, the older half is swept whatever the watermark.
const MAX_WAITING: usize = 1 << 18;
/// The most samples, and moments of resuming, that wait for their gap.
const MAX_SAMPLES: usize = 1 << 16;
/// A shorter gap is too short for a sample to say anything about it.
const SHORTEST_SAMPLED_GAP_NS: u64 = 1_000_000;

/// A cell's stretch of time: an operation on a device, or a sample of a thread.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub(super) start: u64,
    pub(super) end: u64,
    pub(super) cell: u32,
    pub(super) thread: u32,
}

/// Picks the busy or the idle time.
type Field = fn(&mut Usage) -> &mut u64;

#[derive(Default)]
struct Device {
    waiting: Waiting,
    /// The operation that ends last, of those swept.
    frontier: Option<Stretch>,
    /// The end of the last gap.
    busy_since: u64,
}

pub(super) struct Idle {
    devices: Vec<Device>,
    /// In order of their ends.
    samples: VecDeque<Stretch>,
    /// When recording came on again. A gap across such a moment was not watched, and is not idle time.
    resumes: VecDeque<u64>,
    shift: u32,
    usage: FxHashMap<(u32, u64), Usage>,
    /// Operations that came after time that they ran in had been counted as idle.
    pub(super) late: u64,
}

impl Default for Idle {
    fn default() -> Self {
        let shift = bucket_shift_for(0);
        Idle {
            devices: Vec::new(),
            samples: VecDeque::new(),
            resumes: VecDeque::new(),
            shift,
            usage: FxHashMap::default(),
            late: 0,
        }
    }
}

impl Idle {
    #[inline(always)]
    pub(super) fn operation(&mut self, device: u32, operation: Stretch, tally: &mut Tally) {
        if self.devices.len() <= device as usize {
            self.devices.resize_with(device as usize + 1, Device::default);
        }
        let waiting = &mut self.devices[device as usize].waiting;
        waiting.push(operation);
        if waiting.len() == MAX_WAITING {
            self.sweep_device(device, 0, tally);
        }
    }

    pub(super) fn sample(&mut self, sample: Stretch) {
        if self.samples.len() == MAX_SAMPLES {
            self.samples.pop_front();
        }
        self.samples.push_back(sample);
    }

    pub(super) fn resume(&mut self, time: u64) {
        if self.resumes.len() == MAX_SAMPLES {
            self.resumes.pop_front();
        }
        self.resumes.push_back(time);
    }

    fn was_watched(&self, start: u64, end: u64) -> bool {
        self.resumes.get(self.resumes.partition_point(|&time| time < start)).is_none_or(|&time| time > end)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.devices.iter().all(|device| device.waiting.len() == 0)
    }

    pub(super) fn sweep(&mut self, watermark: u64, tally: &mut Tally) {
        for device in 0..self.devices.len() as u32 {
            self.sweep_device(device, watermark, tally);
        }
    }

    pub(super) fn empty_into(&mut self, checkpoint: &mut Recording, next_shift: u32) {
        let bucket_shift = if self.usage.is_empty() { 0 } else { self.shift };
        let usage = self.usage.drain().map(|(_, usage)| usage).collect();
        checkpoint.merge(Recording { bucket_shift, usage, ..Recording::default() });
        self.shift = next_shift;
    }

    fn sweep_device(&mut self, index: u32, watermark: u64, tally: &mut Tally) {
        let mut device = std::mem::take(&mut self.devices[index as usize]);
        // Time that lies within the frontier's bucket is added up here, and entered when the bucket changes.
        let mut open = Usage { device: index, ..Usage::default() };
        for operation in device.waiting.take_before(watermark, MAX_WAITING / 2) {
            let before = device.frontier.unwrap_or(Stretch { end: operation.start, ..operation });
            if operation.start > before.end && self.was_watched(before.end, operation.start) {
                let gap = operation.start - before.end;
                tally.row(before.cell, operation.start).idle_after_ns += gap;
                tally.row(operation.cell, operation.start).idle_before_ns += gap;
                self.spread(&mut open, before.end, operation.start, |usage| &mut usage.idle_ns);
                if gap >= SHORTEST_SAMPLED_GAP_NS {
                    self.charge_samples(before.end, operation, tally);
                }
                device.busy_since = operation.start;
            }
            self.late += u64::from(operation.start < device.busy_since);
            if operation.end >= before.end {
                self.spread(&mut open, operation.start.max(before.end), operation.end, |usage| {
                    &mut usage.busy_ns
                });
                device.frontier = Some(operation);
            }
        }
        self.enter(open);
        self.devices[index as usize] = device;
    }

    /// Adds the time from `start` to `end` to the buckets that it lies in.
    #[inline(always)]
    fn spread(&mut self, open: &mut Usage, start: u64, end: u64, field: Field) {
        if start >> self.shift == open.bucket && end >> self.shift == open.bucket {
            *field(open) += end - start;
        } else {
            self.spread_further(open, start, end, field);
        }
    }

    #[cold]
    fn spread_further(&mut self, open: &mut Usage, mut start: u64, end: u64, field: Field) {
        // One stretch must not make an unbounded number of buckets.
        if bucket_shift_for(end) > self.shift + 8 {
            self.enter(std::mem::replace(open, Usage { device: open.device, ..Usage::default() }));
            self.widen(bucket_shift_for(end));
        }
        while start < end {
            let bucket = start >> self.shift;
            if bucket != open.bucket {
                self.enter(std::mem::replace(
                    open,
                    Usage { device: open.device, bucket, ..Usage::default() },
                ));
            }
            let until = end.min((bucket + 1) << self.shift);
            *field(open) += until - start;
            start = until;
        }
    }

    fn enter(&mut self, more: Usage) {
        if more.busy_ns + more.idle_ns != 0 {
            let usage = self.usage.entry((more.device, more.bucket)).or_insert(Usage {
                busy_ns: 0,
                idle_ns: 0,
                ..more
            });
            usage.busy_ns += more.busy_ns;
            usage.idle_ns += more.idle_ns;
        }
    }

    fn widen(&mut self, shift: u32) {
        let mut wider = Recording { bucket_shift: shift, ..Recording::default() };
        self.empty_into(&mut wider, shift);
        wider.compact();
        self.usage = wider.usage.into_iter().map(|usage| ((usage.device, usage.bucket), usage)).collect();
    }

    /// Charges a gap to what the thread that ended it was doing. Other silent threads, such as parked workers,
    /// count only if that one was not seen.
    fn charge_samples(&self, start: u64, next: Stretch, tally: &mut Tally) {
        let first = self.samples.partition_point(|sample| sample.end <= start);
        let horizon = next.start + 4 * LONGEST_PERIOD.as_nanos() as u64;
        let within = self.samples.range(first..).take_while(|sample| sample.end < horizon);
        let within = within.filter(|sample| sample.start < next.start);
        let own = within.clone().any(|sample| sample.thread == next.thread);
        let mut samples = within.filter(|sample| !own || sample.thread == next.thread).peekable();
        let mut longest = 0;
        while let Some(sample) = samples.next() {
            longest = longest.max(sample.end - sample.start);
            // No sample follows the last, so it also stands for the time until the next was due.
            let end = sample.end + if own && samples.peek().is_none() { longest } else { 0 };
            let (from, to) = (sample.start.max(start), end.min(next.start));
            let row = tally.row(sample.cell, from);
            row.count += 1;
            row.host_ns += to - from;
        }
    }
}
