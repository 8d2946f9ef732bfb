//! The runtime inside the profiled program: it ties device work to the call path that asked for it.
//!
//! ```text
//!  application thread          monitor                 collector           writer
//!  find the path's node
//!  Backend::begin  == call ==> correlation map
//!  the driver's call ........................................> reads the driver
//!                              look up, blame  <== activity ==
//!  add to the tree <= measured =
//!                              checkpoint  ================================> file
//! ```
//!
//! A backend only translates. Its hooks call [`Backend::begin`] before the driver's function and settle the
//! [`Submission`] after it; its [`Collector`] turns the driver's records into [`Activity`] values. Threads, maps
//! and files are all in this crate, which knows no vendor and no framework. A [`Framework`] says whom its worker threads
//! work for.
//!
//! # Invariants
//!
//! - An application thread never waits for another thread of the runtime, except in [`Runtime::flush`], in
//!   [`Backend::collect_now`], as it turns recording on or off, and at exit, each under a deadline.
//! - A repeated call takes no lock and allocates nothing.
//! - The monitor alone touches the correlation map, and it never calls a driver or a file system.
//! - Every queue is bounded, and what does not fit is counted.
//! - No panic leaves this crate: it turns recording off and becomes a warning in the profile.
//!
//! # A backend in brief
//!
//! ```
//! use std::time::Duration;
//! use warpath_gpu::{Activity, Call, CallKind, Collector, Kind, Round, Runtime, Settings, Sink, name};
//!
//! /// A device that finishes its work at once.
//! struct Instant;
//!
//! impl Collector for Instant {
//!     type Ticket = Activity;
//!
//!     fn collect(&mut self, _: Round, sink: &mut Sink<Activity>) -> Duration {
//!         let mut finished = Vec::new();
//!         sink.take_tickets(|activity| finished.push(activity));
//!         finished.into_iter().for_each(|activity| sink.activity(activity));
//!         Duration::from_millis(10)
//!     }
//! }
//!
//! # let folder = tempfile::tempdir()?;
//! let runtime = Runtime::new(Settings::new(folder.path()));
//! let backend = runtime.register(name!("instant"), Instant).expect("the first backend has room");
//! if let Some(submission) = backend.begin(Call::new(name!("launch"), CallKind::Launch)) {
//!     let mut activity = Activity::new(submission.id(), Kind::Kernel);
//!     activity.times = Some((submission.time(), submission.time() + 1_000));
//!     let _ = submission.accepted_with(activity);
//! }
//! runtime.flush();
//! # Ok::<(), std::io::Error>(())
//! ```

#![warn(unreachable_pub)]
#![deny(unsafe_code)]

// `docs/architecture.md` says what each of these holds, and which others it may import.
mod api;
mod channel;
mod control;
mod lane;
mod model;
mod monitor;
mod process;
mod writer;

pub use api::backend::{Backend, Call, CallKind, Passed, Submission};
pub use api::collector::{Collector, Sink};
pub use api::host_call::HostCall;
pub use api::memory::Release;
pub use api::ranges::RangeId;
pub use api::runtime::Runtime;
pub use lane::ranges::Domain;
pub use model::{
    Activity, Attribute, Attributes, Block, CorrelationId, Counter, DeviceClock, DeviceTime, Flops,
    Framework, Gpu, HostTime, Mark, Name, Names, Novelty, OperatorCall, Origin, Pool, Round, SampledLine,
    Settings,
};
pub use process::fork::ProcessLocal;
pub use process::heap::Heap;
pub use warpath_format::{Kind, Meaning, OmissionKind, Shape, Space};
