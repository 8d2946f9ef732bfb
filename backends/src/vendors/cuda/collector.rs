//! Flushes CUPTI, and reads the buffers that it has given back.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cudarc::cupti::sys::CUpti_ActivityFlag as Flag;
use warpath_gpu::{Backend, Collector, HostTime, OmissionKind, Round, Sink, Space, name};

use super::conditional::bodies::Bodies;
use super::cupti::SUCCESS;
use super::decode::Decoder;
use super::hardware::Inspector;
use super::session::Session;
use super::ticket::Ticket;
use super::turns::CLIENT_REST;
use crate::stopwatch;

/// CUPTI hands over only full buffers unasked, so a quiet program needs flushes.
const FLUSH_PERIOD: Duration = Duration::from_millis(250);
/// How soon a flush is tried again if a launch that was being measured stood in its way.
const PAUSE_RETRY: Duration = Duration::from_millis(50);
/// How often the collector looks whether the program's own client has finished.
const CLIENT_POLL: Duration = Duration::from_millis(25);
/// The longest that the program's own client is kept waiting for work that is still on a device.
const DRAIN_LIMIT: Duration = Duration::from_millis(250);
/// Each of this many of the client's first turns gets a warning of its own. Later ones share one.
const GAPS_TOLD: u32 = 4;
/// The offset of CUPTI's clock is left as it is until it is wrong by this much, so that gaps keep their lengths.
const CLOCK_STEP_NS: u64 = 20_000;
/// The horizon that says that CUPTI has no more work to report.
const NOTHING_TO_COME: HostTime = HostTime(u64::MAX);

/// The session's backend. It starts with the first context, so that a process that only counts devices leaves no file.
#[inline]
pub(super) fn backend(session: &'static Session) -> Option<&'static Backend<Ticket>> {
    let start = || {
        session.runtime.track(Space::Device);
        session.follow_switch();
        session.runtime.register(name!("cuda"), Activities::new(session))
    };
    session.backend.get_or_init(start).as_ref()
}

struct Activities {
    session: &'static Session,
    decoder: Decoder,
    bodies: Bodies,
    named_devices: bool,
    next_flush: Instant,
    /// When the program's own client last got its turn, and how many turns it has finished.
    aside_since: Instant,
    gaps: u32,
}

impl Activities {
    fn new(session: &'static Session) -> Self {
        Activities {
            session,
            decoder: Decoder::new(session.api_version),
            bodies: Bodies::default(),
            named_devices: false,
            next_flush: Instant::now() + FLUSH_PERIOD,
            aside_since: Instant::now(),
            gaps: 0,
        }
    }

    fn flush(&mut self, flag: Flag, sink: &mut Sink<Ticket>) {
        let (cupti, began) = (&self.session.cupti, HostTime::now());
        // SAFETY: this is an ordinary thread, outside CUPTI's callbacks.
        let flushed = cupti.check("cuptiActivityFlushAll", unsafe { (cupti.flush)(flag as u32) });
        let dropped = cupti.dropped_records();
        if dropped != Some(0) {
            sink.dropped(dropped);
        }
        if let Err(cause) = flushed {
            sink.runtime().omit(OmissionKind::Work, format!("Some CUDA work may be missing: {cause}."));
        }
        let forced = flag == Flag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
        let all_finished = self.read(sink, forced);
        if !forced {
            // CUPTI keeps back every buffer with an unfinished record, such as that of a graph's later kernel.
            let unreported = [self.session.buffers.oldest_unread(), self.bodies.earliest_held()];
            sink.horizon(unreported.into_iter().flatten().fold(began, HostTime::min));
        } else if all_finished {
            sink.horizon(NOTHING_TO_COME);
        }
    }

    /// Collects the work that is still on a device, as far as that finishes soon.
    fn drain(&mut self, sink: &mut Sink<Ticket>) {
        let deadline = Instant::now() + DRAIN_LIMIT;
        while self.session.buffers.any_is_lent() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(2));
            self.flush(Flag::CUPTI_ACTIVITY_FLAG_NONE, sink);
        }
    }

    /// Records again if the program's own client has finished, and says how long to sleep.
    fn await_turn(&mut self, round: Round) -> Duration {
        let session = self.session;
        if session.runtime.has_failed() {
            session.leave();
        } else if round == Round::Last {
            session.warn_of_rest("the program's own CUPTI client had CUPTI until the end");
        } else {
            match session.take_turn(CLIENT_REST) {
                Ok(true) => self.end_gap(),
                Ok(false) => {}
                Err(cause) => {
                    session.warn_of_rest(&cause);
                    session.leave();
                }
            }
        }
        CLIENT_POLL
    }

    fn end_gap(&mut self) {
        let (runtime, seconds) = (self.session.runtime, self.aside_since.elapsed().as_secs_f64());
        self.gaps += 1;
        runtime.omit(OmissionKind::Remark, match self.gaps {
            gap @ ..=GAPS_TOLD => {
                format!("CUDA was recorded again after the program's own profile {gap}, which left a gap of {seconds:.2} s.")
            }
            _ => "CUDA was recorded again after later profiles of the program's own too.".to_owned(),
        });
    }

    /// Reports the records of every full buffer. After a forced flush, a record with no times is of work that has not
    /// finished, and is left out. It returns whether there was no such record.
    fn read(&mut self, sink: &mut Sink<Ticket>, forced: bool) -> bool {
        let Session { cupti, buffers, ids, stopped, device_launches, runtime, .. } = self.session;
        self.follow_clock();
        if let Some(inspector) = &self.session.inspector {
            inspector.announce(sink);
        }
        self.take_tickets(sink);
        let mut all_finished = true;
        buffers.read_full(|buffer, valid| {
            // The buffer may have filled just now, with the records of a launch whose ticket is newer still.
            self.take_tickets(sink);
            // After a fatal error CUPTI has freed the names that records point to.
            let valid = if stopped.load(Ordering::Acquire) { 0 } else { valid };
            let mut record = std::ptr::null();
            // SAFETY: CUPTI filled this buffer, and gives one of its records after each success.
            while valid != 0 && unsafe { (cupti.next_record)(buffer, valid, &mut record) } == SUCCESS {
                let mut has_id = true;
                let id = |number| {
                    has_id = number != 0;
                    sink.id(ids.widen(number))
                };
                // SAFETY: as above.
                let activity = unsafe { self.decoder.decode(record, id) };
                match activity {
                    Some(activity) if forced && activity.times.is_none() => all_finished = false,
                    Some(activity) => {
                        activity.name.inspect(|&name| device_launches.kernel_ran(name, runtime));
                        self.bodies.report(activity, has_id, sink);
                    }
                    None => {}
                }
            }
        });
        self.bodies.settle(forced, sink);
        all_finished
    }

    fn take_tickets(&mut self, sink: &mut Sink<Ticket>) {
        let mut tickets = Vec::new();
        sink.take_tickets(|ticket| tickets.push(ticket));
        for ticket in tickets {
            match ticket {
                Ticket::Counted(counted) => sink.serialised(counted.0, counted.1),
                Ticket::Conditional(event) => self.bodies.on_event(event, sink),
            }
        }
    }

    fn follow_clock(&mut self) {
        let measure = |_| {
            let (mut theirs, before) = (0, HostTime::now());
            // SAFETY: it only writes the time.
            let known = unsafe { (self.session.cupti.timestamp)(&mut theirs) } == SUCCESS;
            let took = HostTime::now() - before;
            known.then(|| (took, theirs.wrapping_sub(before.0 + took / 2) as i64))
        };
        if let Some((took, ahead_ns)) = (0..3).filter_map(measure).min()
            && ahead_ns.abs_diff(self.decoder.clock_ahead_ns) > took + CLOCK_STEP_NS
        {
            self.decoder.clock_ahead_ns = ahead_ns;
        }
    }
}

impl Collector for Activities {
    type Ticket = Ticket;

    const DRIVER_LIBRARIES: &[&str] = &["libcuda.", "libcupti"];

    fn collect(&mut self, round: Round, sink: &mut Sink<Ticket>) -> Duration {
        let session = self.session;
        if session.stopped.load(Ordering::Acquire) {
            sink.horizon(NOTHING_TO_COME);
            return Duration::MAX;
        }
        if !session.has_turn() {
            return self.await_turn(round);
        }
        if !std::mem::replace(&mut self.named_devices, true) {
            self.decoder.devices = session.queries.map(|queries| queries.devices()).unwrap_or_default();
            (0..).zip(&self.decoder.devices).for_each(|(ordinal, device)| sink.device(ordinal, device.name));
        }
        self.read(sink, false);
        let leaving = session.must_step_aside();
        let (inspector, is_last) = (session.inspector.as_ref(), leaving || round == Round::Last);
        let is_due = leaving || round != Round::Routine || Instant::now() >= self.next_flush;
        // A last round can also come before an `exec` that fails.
        let ends = leaving || is_last && session.runtime.is_exiting();
        inspector.filter(|_| ends).inspect(|inspector| inspector.close());
        let paused = inspector.filter(|_| is_due).map(Inspector::pause);
        if matches!(paused, Some(None)) && !is_last {
            self.next_flush = Instant::now();
            return PAUSE_RETRY;
        }
        if leaving {
            session.stop_tracing();
        } else if round != Round::Last && (is_due || inspector.is_none()) {
            session.follow_switch();
        }
        if is_due {
            self.flush(Flag::CUPTI_ACTIVITY_FLAG_NONE, sink);
            self.next_flush = Instant::now() + FLUSH_PERIOD;
        }
        if leaving {
            self.drain(sink);
        }
        if is_last {
            self.flush(Flag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, sink);
        }
        if leaving {
            session.stop_lending();
            if session.buffers.any_is_lent() {
                self.flush(Flag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED, sink);
            }
        }
        // Counters come after kernels, which matter more to an exit that runs out of time.
        if let Some(inspector) = inspector.filter(|_| is_due) {
            inspector.read(!ends && session.runtime.wants_tracing(), self.decoder.clock_ahead_ns, sink);
            if is_last {
                inspector.conclude();
            }
            if ends && matches!(paused, Some(Some(_))) {
                inspector.release();
            }
        }
        drop(paused);
        if let Some(reading) = stopwatch::reading().filter(|_| round == Round::Last) {
            session.runtime.omit(OmissionKind::Remark, reading);
        }
        if leaving {
            sink.horizon(NOTHING_TO_COME);
            session.hand_over();
            self.aside_since = Instant::now();
            return CLIENT_POLL;
        }
        self.next_flush.saturating_duration_since(Instant::now())
    }
}
