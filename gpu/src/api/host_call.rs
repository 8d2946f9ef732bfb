//! Timing the calls that hold the host up.

use std::marker::PhantomData;

use warpath_format::Kind;

use super::runtime::Runtime;
use crate::channel::{LONG_WAIT_NS, Loss, Record};
use crate::lane::local::OnThisThread;
use crate::model::{HostTime, Name};

impl Runtime {
    /// Starts timing a call that keeps the host from going on: a [`Kind::Wait`] or a [`Kind::Build`].
    #[inline(never)]
    pub fn host_call(&'static self, kind: Kind, name: Name) -> Option<HostCall> {
        if !self.lanes.switch.keeps_rare_events() {
            return None;
        }
        let is_recorded = self.is_recording();
        if is_recorded {
            self.lanes.with_lane_or_count(Loss::Host, |lane| lane.enter_driver())?;
        }
        Some(HostCall {
            runtime: self,
            kind,
            name,
            is_recorded,
            start: HostTime::now(),
            _thread: PhantomData,
        })
    }

    /// Whether a light run keeps a wait or a build of this length, even in a pause.
    pub(super) fn always_keeps(&self, kind: Kind, ns: u64) -> bool {
        self.counts_calls() && (kind == Kind::Build || ns >= LONG_WAIT_NS)
    }
}

/// A wait or build that is under way.
#[must_use]
pub struct HostCall {
    runtime: &'static Runtime,
    kind: Kind,
    name: Name,
    /// Recording was on as it began.
    is_recorded: bool,
    start: HostTime,
    _thread: OnThisThread,
}

impl HostCall {
    /// Records the time since the call began, on the caller's path.
    #[inline(never)]
    pub fn finish(self) {
        let HostCall { runtime, kind, name, is_recorded, start, .. } = self;
        let end = HostTime::now();
        if !is_recorded && !runtime.always_keeps(kind, end - start) {
            return;
        }
        runtime.lanes.with_lane(|lane| {
            lane.leave_driver();
            let node = lane.here();
            lane.send_host(Record::Host { kind, node, name, start, end });
        });
        runtime.exit.after_call(kind == Kind::Wait);
    }
}
