//! Taking turns at CUPTI's activity records with a [client](super::client) of the program's own.
//!
//! # Protocol
//!
//! Only the collector takes a turn, once the session has started. It claims one while the client is at rest and cannot
//! begin a call. So a call of the client's either finds that the turn is not warpath's, which then stays so until the call
//! is over, or finds that it is, and waits for a round of the collector that hands it back.
//!
//! Between its turns warpath keeps its callbacks for memory and graphs, and leaves launches out.

use std::ffi::c_void;
use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, SystemTime};

use warpath_gpu::OmissionKind;

use super::client::{self, Setup};
use super::cupti::{Clock, ZEROED_BUFFERS};
use super::session::Session;
use super::subscription::ours;

/// How long the client must have made no call before warpath takes a turn. A client starts and stops in several calls,
/// between which it looks finished.
pub(super) const CLIENT_REST: Duration = Duration::from_millis(100);
/// The time that a launch is given to get through CUPTI, if it began while warpath was not watching.
const LAUNCH_GRACE: Duration = Duration::from_millis(5);

impl Session {
    pub(super) fn must_step_aside(&self) -> bool {
        self.turn.is_wanted.load(Ordering::Acquire) || self.runtime.has_failed()
    }

    /// Takes the records if the client has rested for this long, and says whether it did.
    pub(super) fn take_turn(&self, rest: Duration) -> Result<bool, String> {
        let claim = || {
            self.turn.is_wanted.store(false, Ordering::Release);
            self.turn.is_closing.store(false, Ordering::Release);
            self.turn.is_ours.store(true, Ordering::Release);
        };
        let Some(Setup { clock, .. }) = client::if_at_rest(rest, claim) else { return Ok(false) };
        // A clock cannot be unregistered, so the client's is replaced by one like CUPTI's own.
        self.set_up(true, clock.map(|_| wall_clock as Clock))?;
        // SAFETY: the callbacks have CUPTI's types, and this library is never unloaded.
        let registered = unsafe { (self.cupti.register_buffers)(lend_buffer, take_buffer_back) };
        self.cupti.check("cuptiActivityRegisterCallbacks", registered)?;
        if !rest.is_zero() {
            // What CUPTI has dropped so far was the client's.
            self.cupti.dropped_records();
            if self.runtime.wants_tracing() {
                self.watch_work(true);
                thread::sleep(LAUNCH_GRACE);
            }
        }
        self.set_tracing(self.runtime.wants_tracing())?;
        self.runtime.tracing_resumed();
        self.turn.takes_launches.store(true, Ordering::Relaxed);
        Ok(true)
    }

    /// Makes no more records. Those in CUPTI's buffers are still to be flushed.
    pub(super) fn stop_tracing(&self) {
        self.turn.takes_launches.store(false, Ordering::Relaxed);
        let _ = self.set_tracing(false);
        let _ = self.trace_peer_copies(false);
    }

    /// Lends CUPTI no more buffers. A graph can go on making records after they were turned off, and CUPTI would put
    /// the client's records in the same buffer.
    pub(super) fn stop_lending(&self) {
        self.turn.is_closing.store(true, Ordering::Release);
    }

    /// Leaves the records as the client had them, and all of CUPTI if this was the last turn.
    pub(super) fn hand_over(&self) {
        if self.has_turn() {
            self.stop_tracing();
            let Setup { zeroes_buffers, clock, .. } = client::setup();
            let _ = self.set_up(zeroes_buffers, clock);
            self.turn.is_ours.store(false, Ordering::Release);
        }
        if self.turn.is_last.load(Ordering::Acquire) || self.runtime.has_failed() {
            self.stopped.store(true, Ordering::Release);
            ours::unsubscribe(&self.cupti);
        }
    }

    /// Leaves CUPTI for good, with no flush.
    pub(super) fn leave(&self) {
        self.turn.is_last.store(true, Ordering::Release);
        self.hand_over();
    }

    pub(super) fn lose_cupti(&self) {
        self.turn.is_lost.store(true, Ordering::Release);
        self.stopped.store(true, Ordering::Release);
        self.turn.is_ours.store(false, Ordering::Release);
        ours::lose();
    }

    pub(super) fn warn_of_rest(&self, cause: &str) {
        self.runtime
            .omit(OmissionKind::Work, format!("CUDA work is missing for the rest of the run: {cause}."));
    }

    pub(super) fn warn_of_client(&self) {
        self.runtime.omit(
            OmissionKind::Work,
            "CUDA work is missing while the program ran a CUPTI client of its own, such as torch.profiler: CUPTI \
             records for only one at a time, so warpath stepped aside.",
        );
    }

    fn set_up(&self, zeroes_buffers: bool, clock: Option<Clock>) -> Result<(), String> {
        let (cupti, mut value) = (&self.cupti, u8::from(zeroes_buffers));
        // SAFETY: this attribute is one byte, and the clock has CUPTI's type.
        unsafe {
            (cupti.set_attribute)(ZEROED_BUFFERS, &mut 1, (&raw mut value).cast());
            clock.map_or(Ok(()), |clock| {
                cupti.check("cuptiActivityRegisterTimestampCallback", (cupti.register_clock)(clock))
            })
        }
    }

    /// Whether warpath may have traced the program's graphs. Replaying such a graph after `cuptiFinalize` can fail, where
    /// unprofiled it would never have been traced.
    pub(super) fn may_have_traced(&self) -> bool {
        self.api_version != 0 && !self.turn.is_lost.load(Ordering::Acquire)
    }

    /// Undoes a client's settings.
    pub(super) fn reset(&self, setup: Setup) {
        let _ = self.set_up(false, setup.clock.map(|_| wall_clock as Clock));
    }
}

extern "C" fn wall_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64)
}

/// CUPTI calls this for each new buffer, whoever's turn it is. It calls [`take_buffer_back`] with each full one.
pub(super) extern "C" fn lend_buffer(buffer: &mut *mut u8, size: &mut usize, most_records: &mut usize) {
    let Some(session) = Session::get().filter(|session| session.has_turn()) else {
        let is_waiting = Session::get().is_some_and(|session| !session.stopped.load(Ordering::Acquire));
        return client::lend_buffer(is_waiting, buffer, size, most_records);
    };
    let loan = (!session.turn.is_closing.load(Ordering::Acquire)).then(|| session.buffers.lend()).flatten();
    (*buffer, *size, *most_records) =
        loan.map_or((std::ptr::null_mut(), 0, 0), |loan| (loan.start, loan.bytes, loan.records));
}

pub(super) unsafe extern "C" fn take_buffer_back(
    context: *mut c_void,
    stream: u32,
    buffer: *mut u8,
    size: usize,
    valid: usize,
) {
    match Session::get().filter(|session| session.buffers.take_back(buffer, valid)) {
        Some(session) => session.wake_collector(),
        // SAFETY: CUPTI gave these, and a buffer that is not ours is the client's.
        None => unsafe { client::take_buffer_back(context, stream, buffer, [size, valid]) },
    }
}
