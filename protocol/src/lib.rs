//! What the `warpath` command and the library that it injects agree on: environment variables, control messages,
//! the journal, the periods of a history, the ranks of a job, and the choice of CUPTI.
//!
//! This crate is internal to warpath. Both sides always come from one build, so any release may change it.

#![warn(unreachable_pub)]
#![forbid(unsafe_code)]

pub mod control;
pub mod cupti;
pub mod environment;
pub mod history;
pub mod job;
pub mod journal;
pub mod launcher;
