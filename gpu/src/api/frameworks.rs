//! What a framework's hooks can tell the runtime, beside answering its questions through [`crate::Framework`].

use std::sync::atomic::Ordering;

use warpath_callpath::{Frame, Function};
use warpath_format::Kind;

use super::runtime::Runtime;
use crate::channel::{Loss, Record};
use crate::model::{Attributes, HostTime, Name};

impl Runtime {
    /// Ends all the calling thread's paths with these attributes, until it sets others or none.
    pub fn set_attributes(&'static self, attributes: Option<&Attributes>) {
        self.lanes.with_lane(|lane| lane.attributes.list = attributes.cloned());
    }

    /// The same for a library that frameworks call, such as NCCL. Its attributes follow the framework's, which stay as they are.
    pub fn set_inner_attributes(&'static self, attributes: Option<&Attributes>) {
        self.lanes.with_lane(|lane| lane.attributes.inner = attributes.cloned());
    }

    /// Records a [`Kind::Wait`] or a [`Kind::Build`] that the framework made itself, from `start` until now.
    pub fn held_up_since(&'static self, start: HostTime, kind: Kind, name: &[u8]) {
        let end = HostTime::now();
        let is_whole = self.always_keeps(kind, end - start);
        if is_whole || self.is_recording() {
            let start = if is_whole { start } else { start.max(self.lanes.switch.on_since()) };
            self.lanes.with_lane_or_count(Loss::Host, |lane| {
                let (node, name) = (lane.here(), lane.ranges.name(name));
                lane.send_host(Record::Host { kind, node, name, start, end });
            });
        }
    }

    /// Says that the program begins anew here, so that a light run may start or end a glimpse. Calls with one name are taken
    /// to be a whole step apart. A frame mark does this by itself.
    pub fn beat(&self, name: Name) {
        self.lanes.switch.beat(name);
    }

    /// How many launches of graphs have been recorded or counted. A graph may do work, such as a backward pass, that its framework does not see.
    pub fn graph_launches(&self) -> u64 {
        self.shared.gauges.graph_launches.load(Ordering::Relaxed)
    }

    /// Shows `look` the function of the calling thread's innermost Python frame.
    pub fn with_python_caller<R>(&'static self, look: impl FnOnce(&Function) -> R) -> Option<R> {
        self.lanes.with_lane(|lane| {
            let mut frames = lane.python_here().outwards(lane.paths.nodes()).map(|(_, node)| &node.frame);
            frames
                .find_map(
                    |frame| if let Frame::Python { function, .. } = frame { Some(&**function) } else { None },
                )
                .map(look)
        })?
    }
}
