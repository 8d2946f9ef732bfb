//! The backend: a hook for each of the driver's calls, and a collector.

use std::time::Duration;

use warpath_gpu::{
    Activity, Backend, Call, CallKind, Collector, CorrelationId, DeviceClock, DeviceTime, HostTime, Kind,
    Name, Passed, Round, Runtime, Sink, name,
};

use super::driver;

/// What the hook hands to the collector.
pub struct Ticket {
    id: CorrelationId,
    kernel: Name,
    event: driver::Event,
}

/// Outside `warpath run` there is no runtime, and the hooks only pass their calls on.
pub fn register() -> Option<Backend<Ticket>> {
    Runtime::current()?.register(name!("toy"), Poller::default())
}

/// The hook for `driver::launch`. It runs on the program's thread.
pub fn launch(backend: Option<&Backend<Ticket>>, kernel: Name, items: u64) {
    let call = Call::new(name!("launch"), CallKind::Launch).asking_for(Kind::Kernel, kernel.text());
    let submission = backend.and_then(|backend| backend.begin(call));
    // A light run counts the calls that it does not record.
    let passed = backend.filter(|_| submission.is_none()).and_then(|backend| backend.pass(call));
    match (submission, driver::launch(items)) {
        (Some(submission), Some(event)) => {
            let ticket = Ticket { id: submission.id(), kernel, event };
            // With no room, the ticket comes back, and the call is counted as lost.
            let _ = submission.accepted_with(ticket);
        }
        (Some(submission), None) => submission.refused(),
        (None, Some(_)) => _ = passed.map(Passed::accepted),
        (None, None) => {}
    }
}

/// The hook for `driver::finish`.
pub fn finish(backend: Option<&Backend<Ticket>>) {
    let wait = backend.and_then(|backend| backend.runtime().host_call(Kind::Wait, name!("finish")));
    driver::finish();
    if let Some(wait) = wait {
        wait.finish();
    }
}

/// The collector. It runs on a thread that the runtime starts.
#[derive(Default)]
struct Poller {
    pending: Vec<Ticket>,
    clock: DeviceClock,
    named: bool,
}

impl Collector for Poller {
    type Ticket = Ticket;

    fn collect(&mut self, _: Round, sink: &mut Sink<Ticket>) -> Duration {
        if !std::mem::replace(&mut self.named, true) {
            sink.device(0, name!("Toy 9000"));
        }
        let (before, reading) = (HostTime::now(), DeviceTime(driver::clock()));
        self.clock.align(reading, before, HostTime::now());

        sink.take_tickets(|ticket| self.pending.push(ticket));
        self.pending.retain(|ticket| {
            let Some(times) = ticket.event.get() else { return true };
            let mut activity = Activity::new(ticket.id, Kind::Kernel);
            activity.name = Some(ticket.kernel);
            activity.times = Some(times.map(|time| self.clock.to_host(DeviceTime(time))).into());
            sink.activity(activity);
            false
        });
        Duration::from_millis(10)
    }
}
