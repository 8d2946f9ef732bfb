//! Named ranges and frame marks, as a program's annotations call them.

use warpath_format::Kind;

use super::runtime::Runtime;
use crate::channel::{Loss, Record};
use crate::lane::ranges::{Closer, Domain};
use crate::model::HostTime;

/// A range that any thread may end. It is never 0, unless the range is not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RangeId(pub u64);

impl Runtime {
    /// Opens a range on this thread: it becomes a frame of every path until it is popped. Returns how many of
    /// its domain were open already.
    pub fn push_range(&'static self, domain: Domain, text: &[u8]) -> Option<u32> {
        self.lanes.with_lane_or_count(Loss::Host, |lane| {
            let depth = lane.ranges.depth(domain);
            let holds = self.lanes.switch.hold_for_range(text);
            if lane.open_range(Closer::Pop { domain, holds }, text).is_none() && holds {
                self.lanes.switch.release();
            }
            depth
        })
    }

    /// Closes this thread's newest range of a domain, and returns how many stay open. With none open, it
    /// returns `None`, and the profile gets a warning.
    pub fn pop_range(&'static self, domain: Domain) -> Option<u32> {
        let end = HostTime::now();
        self.lanes.with_lane(|lane| lane.pop_range(domain, end).then(|| lane.ranges.depth(domain)))?
    }

    /// Opens a range of the whole process. It is a frame of every thread's paths, until any thread ends it.
    pub fn start_range(&'static self, text: &[u8]) -> RangeId {
        let started = self.lanes.with_lane_or_count(Loss::Host, |lane| {
            let Some(id) = self.lanes.started_ranges.reserve() else {
                lane.gauges.lost.count(Loss::Host);
                return 0;
            };
            let holds = self.lanes.switch.hold_for_range(text);
            let opened = lane.open_range(Closer::End(id), text);
            self.lanes.started_ranges.start(id, opened.map(|(_, name, _)| name), holds);
            if let Some((node, name, time)) = opened {
                lane.send_timed(Record::RangeStarted { id, node, name, time });
            }
            id
        });
        RangeId(started.unwrap_or(0))
    }

    /// Ends a range from [`Runtime::start_range`].
    pub fn end_range(&'static self, RangeId(id): RangeId) {
        let time = HostTime::now();
        // A thread that can get no lane still ends the range, for the sake of the others.
        let held = self.lanes.started_ranges.end(id);
        self.lanes.with_lane_or_count(Loss::Host, |lane| match held {
            Some(_) => lane.send_timed(Record::RangeEnded { id, time }),
            None => lane.gauges.stray_pops.add(u64::from(id != 0)),
        });
        if held == Some(true) {
            self.contain(|| self.lanes.switch.release());
        }
    }

    /// Marks the end of one step or frame, and the start of the next.
    pub fn frame_mark(&'static self, text: &[u8]) {
        let time = HostTime::now();
        self.lanes.with_lane(|lane| {
            let (node, name) = (lane.here(), lane.ranges.name(text));
            let start = self.lanes.switch.last_missed_mark(time);
            lane.send_timed(Record::Host { kind: Kind::FrameMark, node, name, start, end: time });
            self.lanes.switch.beat(name);
        });
    }
}
