//! The thread on which a backend reads its driver's records, so that neither the program nor the monitor does.

use std::thread;
use std::time::Duration;

use warpath_lean::bichannel::{Full, Sender};
use warpath_lean::registry::Registry;

use super::runtime::Runtime;
use crate::channel::Report;
use crate::control::collectors::CollectorThread;
use crate::model::{Activity, BackendId, CorrelationId, Counter, HostTime, Name, Round};

/// Reports that can be on their way to the monitor. A collector that finds no room waits.
const CAPACITY: usize = 4 * Round::BRIEF_REPORTS;

/// The part of a backend that reads finished work from its driver. It has a thread of its own, and may block.
pub trait Collector: Send + 'static {
    /// What a hook hands over with [`crate::Submission::accepted_with`], such as an event to ask about.
    type Ticket: Send + 'static;

    /// Whether it turns its driver's tracing on and off, as [`Runtime::wants_tracing`] says. A thread that turns recording
    /// on or off then waits for a round, so a collector that has no need of that should say so.
    const SWITCHES_DRIVER: bool = true;

    /// How the file names start of its driver's libraries, if their frames lie on its calls' paths. A driver may take another
    /// route while it traces, so a light run does not tell calls apart by those frames.
    const DRIVER_LIBRARIES: &[&str] = &[];

    /// Reports finished work to `sink`, and says how long to sleep unless woken.
    fn collect(&mut self, round: Round, sink: &mut Sink<Self::Ticket>) -> Duration;
}

/// Gives a collector its sink, ready for a thread to run it.
pub(super) fn connect<C: Collector>(
    mut collector: C,
    runtime: &'static Runtime,
    backend: BackendId,
    tickets: Registry<C::Ticket, ()>,
) -> CollectorThread {
    let reports = runtime.reports.open(CAPACITY, backend);
    let mut sink = Sink { runtime, backend: backend.index, reports, tickets, since_nudge: 0 };
    // A brief round runs on a thread of the program's, which must never wait for room.
    let collect = move |round| match round == Round::Brief && !sink.reports.has_room(2 * Round::BRIEF_REPORTS)
    {
        true => Duration::ZERO,
        false => collector.collect(round, &mut sink),
    };
    CollectorThread::new(C::SWITCHES_DRIVER, Box::new(collect))
}

/// A collector's way to the monitor, and to its tickets.
pub struct Sink<T> {
    runtime: &'static Runtime,
    backend: u8,
    reports: Sender<Report>,
    tickets: Registry<T, ()>,
    /// The reports that were sent since the monitor was last woken.
    since_nudge: usize,
}

impl<T> Sink<T> {
    /// The runtime, for its warnings.
    pub fn runtime(&self) -> &'static Runtime {
        self.runtime
    }

    /// Takes the tickets that hooks have handed over, each thread's in order.
    pub fn take_tickets(&mut self, mut take: impl FnMut(T)) -> usize {
        self.tickets.drain(|(), ticket| take(ticket))
    }

    /// The id of the call that the driver gave this number: see [`crate::Call::numbered`].
    pub fn id(&self, number: u64) -> CorrelationId {
        CorrelationId::new(self.backend, number)
    }

    /// Names a device. Do so before its first activity.
    pub fn device(&mut self, ordinal: u32, name: Name) {
        self.send(Report::Device { ordinal, name });
    }

    /// Reports a finished operation.
    #[inline]
    pub fn activity(&mut self, activity: Activity) {
        self.send(Report::Activity(activity));
    }

    /// Reports a kernel that was run alone, with the counters that were measured over it.
    pub fn serialised(&mut self, kernel: Activity, values: Vec<(Counter, f64)>) {
        self.send(Report::Serialised(Box::new((kernel, values))));
    }

    /// Says which counters a device's samples hold. Do so before the activities that they are to be charged to.
    pub fn counters(&mut self, ordinal: u32, counters: &[Counter]) {
        self.send(Report::Counters { ordinal, counters: counters.into() });
    }

    /// Reports a value for each of those counters, over an interval that follows the device's last.
    pub fn counter_sample(&mut self, ordinal: u32, times: (HostTime, HostTime), values: &[f64]) {
        self.send(Report::CounterSample { ordinal, times, values: values.into() });
    }

    /// Reports that an accepted call ended with an error and did no work.
    pub fn failed(&mut self, id: CorrelationId) {
        self.send(Report::Failed(id));
    }

    /// Reports that a graph's launch is over, though it may have had no activity. Any that come later are still its own.
    pub fn finished(&mut self, id: CorrelationId) {
        self.send(Report::Finished(id));
    }

    /// Reports that the driver dropped this many records, or could not say how many.
    pub fn dropped(&mut self, count: Option<u64>) {
        self.send(Report::Dropped(count));
    }

    /// Says that no work which the driver has yet to report starts before `time`. A device is not counted as idle past
    /// it until it is moved on, so a collector that says this once must keep saying it.
    ///
    /// Without it, a call is waited for until its first activity, however long that takes. So it is for a driver that may
    /// report a call's work in parts, as with a graph, or not at all.
    pub fn horizon(&mut self, time: HostTime) {
        self.send(Report::Horizon(time));
    }

    #[inline]
    fn send(&mut self, mut report: Report) {
        while let Err(Full(refused)) = self.reports.send(report) {
            if self.runtime.has_failed() {
                return;
            }
            report = refused;
            self.runtime.shared.checkpoints.nudge();
            thread::sleep(Duration::from_micros(100));
        }
        self.since_nudge += 1;
        if self.since_nudge == CAPACITY / 4 {
            self.since_nudge = 0;
            self.runtime.shared.checkpoints.nudge();
        }
    }
}
