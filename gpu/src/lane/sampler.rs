//! The thread that reads the stacks of launching threads while they make no calls, to say what they do instead.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use warpath_callpath::{FunctionName, Sampler, WorkerRules};
use warpath_format::{OmissionKind, loader_workers};
use warpath_lean::bichannel::Sender;
use warpath_lean::bistack::Consumer;

use super::Lanes;
use super::watched::{SHORTEST_PERIOD, Watched};
use crate::channel::{Record, metrics};
use crate::model::HostTime;
use crate::process::clerk::Clerk;
use crate::process::heap;

/// While another thread calls the driver, a silent one is seldom the cause of an idle gap, so it is sampled less often.
const PERIOD_BESIDE_CALLS: Duration = Duration::from_millis(25);
/// Even when every thread has long been silent, the sampler looks this often for one that has launched again.
const LONGEST_SLEEP: Duration = Duration::from_millis(20);
const CAPACITY: usize = 1 << 12;
const LOADER: WorkerRules = WorkerRules {
    waits_in: known(loader_workers::WAITS_IN),
    lives_in: known(loader_workers::LIVES_IN),
    works_in: known(loader_workers::WORKS_IN),
};

const fn known([file, name]: [&'static str; 2]) -> FunctionName {
    FunctionName { file, name }
}

pub(crate) fn run(lanes: &Lanes, clerk: &'static Clerk, arrivals: Consumer<Watched>) {
    warpath_callpath::read_files_with(Box::leak(Box::new(|path: &Path, most| clerk.read(path, most))));
    lanes.shared.contain(|| watch(lanes, arrivals));
    lanes.shared.gauges.sampler_runs.store(false, Ordering::Relaxed);
}

fn watch(lanes: &Lanes, mut arrivals: Consumer<Watched>) {
    let shared = lanes.shared;
    let mut sampler = Sampler::new();
    let mut channel = Channel::open(lanes);
    let mut threads = Vec::new();
    let mut last_look = HostTime::now();
    let mut said = 0;
    shared.gauges.sampler_runs.store(true, Ordering::Relaxed);
    loop {
        threads.extend(std::iter::from_fn(|| arrivals.pop()).map(|node| node.into_value()));
        threads.retain(|thread: &Watched| thread.gauges.tid.get() == u64::from(thread.tid));
        let now = HostTime::now();
        let active = lanes.switch.is_on() && !shared.exit.has_begun() && !heap::is_short();
        let any_calling = threads.iter().any(|thread| thread.gauges.crossings.get() != thread.crossings);
        let shortest = if any_calling { PERIOD_BESIDE_CALLS } else { SHORTEST_PERIOD };
        for thread in &mut threads {
            if !thread.is_silent(last_look) || !active {
                thread.tried_since = None;
                sampler.rest(&thread.target);
            } else if now - thread.sampled_until >= thread.period(now).max(shortest).as_nanos() as u64 {
                let node = sampler
                    .sample(&thread.target)
                    .filter(|_| thread.gauges.crossings.get() == thread.crossings);
                if let Some((start, node)) = thread.tried(now, node.is_some()).zip(node) {
                    let node = sampler.sample_worker(&thread.target, node, &LOADER).unwrap_or(node);
                    channel.send(&sampler, Record::Sample { tid: thread.tid, node, start, end: now });
                }
            }
        }
        sampler.obstacles()[said..].iter().for_each(|&obstacle| shared.omit(OmissionKind::Samples, obstacle));
        said = sampler.obstacles().len();
        last_look = now;
        let wait = |thread: &Watched| {
            if thread.tried_since.is_some() { SHORTEST_PERIOD } else { thread.period(now) }
        };
        let soonest = threads.iter().filter(|_| active).map(wait).min();
        thread::sleep(soonest.unwrap_or(LONGEST_SLEEP).min(LONGEST_SLEEP));
    }
}

/// The sampler's own lane, which has paths but makes no calls.
struct Channel {
    records: Sender<Record>,
    published: usize,
}

impl Channel {
    fn open(lanes: &Lanes) -> Self {
        let (_, mut records) = lanes.open_channel(CAPACITY);
        let _ = records.send(Record::Opened(Box::new((Arc::default(), metrics::new().1))));
        Channel { records, published: 0 }
    }

    /// With no room the sample is dropped, and its part of a gap stays unexplained.
    fn send(&mut self, sampler: &Sampler, sample: Record) {
        if !self.records.has_room(2) {
            return;
        }
        let new = &sampler.nodes()[self.published..];
        if !new.is_empty() {
            self.published += new.len();
            let _ = self.records.send(Record::Nodes(new.into()));
        }
        let _ = self.records.send(sample);
    }
}
