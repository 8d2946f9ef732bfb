//! What to record, and where.

use std::env;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

use warpath_protocol::history::Rotation;
use warpath_protocol::launcher::Address;
use warpath_protocol::{environment, job};

use super::clock::HostTime;

/// The settings of a [`crate::Runtime`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The profile's folder, which must exist.
    pub output: PathBuf,
    /// Keep every operation, as well as the totals.
    pub timeline: bool,
    /// Unwind every path both ways and count disagreements.
    pub(crate) check_unwind: bool,
    /// Sample threads that have been silent for a while.
    pub sample: bool,
    /// The most time that may be added to an exit.
    pub exit_limit: Duration,
    /// The time between checkpoints, if not the default.
    pub checkpoint: Option<Duration>,
    /// Keep a history, with new files for each period.
    pub(crate) rotation: Option<Rotation>,
    /// The records that each thread can have on their way to the monitor.
    pub channel_capacity: usize,
    /// Serve `warpath attach` and `warpath top`, and obey `start_at` and `stop_at`.
    pub(crate) control: bool,
    /// Begin with recording off.
    pub start_off: bool,
    /// Record only in glimpses, and count the calls between them.
    pub light: bool,
    /// When to turn recording on.
    pub(crate) start_at: Option<HostTime>,
    /// When to turn recording off.
    pub(crate) stop_at: Option<HostTime>,
    /// The name of a range inside which recording is on.
    pub range: Option<Vec<u8>>,
    /// How many occurrences of that range pass before the first is recorded.
    pub range_skip: u64,
    /// Where to reach `warpath run`, which finishes the profile if this process dies.
    pub(crate) launcher: Option<Address>,
}

impl Settings {
    /// The defaults, with sampling and control off.
    pub fn new(output: impl Into<PathBuf>) -> Self {
        Settings {
            output: output.into(),
            timeline: false,
            check_unwind: false,
            sample: false,
            exit_limit: Duration::from_millis(1800),
            checkpoint: None,
            rotation: None,
            control: false,
            start_off: false,
            light: false,
            start_at: None,
            stop_at: None,
            range: None,
            range_skip: 0,
            launcher: None,
            channel_capacity: 1 << 18,
        }
    }

    /// Whether the run is of a kind that is left running, for windows to be opened into.
    pub(crate) fn awaits_windows(&self) -> bool {
        self.start_off || self.light
    }

    /// What the launcher asked for; `None` if this process was not started by it, or its rank is left out.
    pub(crate) fn from_environment() -> Option<Self> {
        let number = |name| env::var(name).ok().and_then(|value| value.parse::<u64>().ok());
        let defaults = Settings::new(env::var_os(environment::OUTPUT).filter(|_| job::is_picked())?);
        Some(Settings {
            timeline: number(environment::TIMELINE) == Some(1),
            check_unwind: number(environment::CHECK_UNWIND) == Some(1),
            sample: number(environment::SAMPLE) != Some(0),
            exit_limit: number(environment::EXIT_LIMIT_MS).map_or(defaults.exit_limit, Duration::from_millis),
            checkpoint: number(environment::CHECKPOINT_MS).map(Duration::from_millis),
            rotation: Rotation::from_environment(),
            control: true,
            start_off: number(environment::START_OFF) == Some(1),
            light: number(environment::LIGHT) == Some(1),
            start_at: number(environment::START_AT).map(HostTime),
            stop_at: number(environment::STOP_AT).map(HostTime),
            range: env::var_os(environment::RANGE).map(OsStringExt::into_vec),
            range_skip: number(environment::RANGE_SKIP).unwrap_or(0),
            launcher: Address::from_environment(),
            ..defaults
        })
    }
}
