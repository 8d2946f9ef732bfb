//! Deciding when to record and when to save: the switch, the exit, and requests from outside the process.
//!
//! This code asks the collectors for rounds and the monitor for checkpoints, and waits for them under a deadline. It
//! never runs on the monitor, so a request that takes long holds up no recording.

pub(crate) mod collectors;
pub(crate) mod exit;
pub(crate) mod glimpses;
mod plan;
pub(crate) mod schedule;
pub(crate) mod socket;
pub(crate) mod switch;
pub(crate) mod window;
