//! Everything that passes between two threads: the records, and the ends of the channels that carry them.
//!
//! Lanes, the monitor and the writer never import each other. Whatever one has to tell another is defined here.

mod chosen_range;
mod gauges;
mod groups;
pub(crate) mod metrics;
mod occasion;
mod openings;
pub(crate) mod outbox;
mod record;
mod requests;
mod shared;
mod started_ranges;

pub(crate) use gauges::{LaneGauges, Loss};
pub(crate) use groups::{Group, Groups};
pub(crate) use metrics::{Feed, Tree};
pub(crate) use occasion::Occasion;
pub(crate) use openings::{BeforeOpenings, LIVE_NS, Openings};
pub(crate) use outbox::{Inbox, Mail, Outbox};
pub(crate) use record::{
    Fate, GraphEvent, Instructions, LONG_WAIT_NS, LONGEST_SAMPLE_PERIOD, MemoryEvent, Record, Report,
    SeenOperator, Switched,
};
pub(crate) use requests::Requests;
pub(crate) use shared::Shared;
pub(crate) use started_ranges::StartedRanges;
