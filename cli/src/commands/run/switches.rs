//! The flags that say when a run records.

use std::process::Command;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};
use warpath_profile::launcher::Coverage;
use warpath_protocol::environment as name;

use crate::flags::{positive_time, time};

/// With none of these flags, a run records from start to end.
#[derive(clap::Args, Default)]
pub struct Switches {
    /// Record in short glimpses and estimate the rest, which costs little enough to leave on
    #[arg(long, conflicts_with_all = ["start_off", "range"])]
    pub(super) light: bool,
    /// Written -ds: start with recording off, until the program or `warpath attach` turns it on
    #[arg(short = 'd', value_name = "s", value_parser = ["s"], hide_possible_values = true)]
    start_off: Option<String>,
    /// Start recording this long after the program starts, as in 60, 500ms or 2min
    #[arg(long, value_name = "TIME", value_parser = time)]
    delay: Option<Duration>,
    /// Stop recording after this long; the program runs on
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    duration: Option<Duration>,
    /// Record only while a range of this name is open
    #[arg(long, value_name = "NAME", conflicts_with_all = ["delay", "duration"])]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    range: Option<String>,
    /// Leave out the first N occurrences of that range
    #[arg(long, value_name = "N", requires = "range")]
    skip: Option<u64>,
    /// The time between writes of the profile [default: 1s, and more on a long run]
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    checkpoint: Option<Duration>,
}

impl Switches {
    pub fn coverage(&self) -> Coverage {
        let starts_off = self.start_off.is_some() || self.delay.is_some() || self.range.is_some();
        match starts_off {
            true => Coverage::Armed,
            false if self.light => Coverage::Light,
            false => Coverage::Run,
        }
    }

    pub fn duration_ms(&self) -> Option<u64> {
        self.duration.map(|duration| duration.as_millis().try_into().unwrap_or(u64::MAX))
    }

    /// Times count from this call, and are the same for every process of the run.
    pub fn configure(&self, command: &mut Command) -> nix::Result<()> {
        let now = Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC)?);
        let start = now.saturating_add(self.delay.unwrap_or_default());
        let instant = |time: Duration| time.as_nanos().min(i64::MAX as u128).to_string();
        let milliseconds = |time: Duration| time.as_millis().clamp(1, u32::MAX.into()).to_string();
        let settings = [
            (name::START_OFF, (self.coverage() == Coverage::Armed).then(|| "1".to_owned())),
            (name::LIGHT, self.light.then(|| "1".to_owned())),
            (name::START_AT, self.delay.map(|_| instant(start))),
            (name::STOP_AT, self.duration.map(|duration| instant(start.saturating_add(duration)))),
            (name::RANGE, self.range.clone()),
            (name::RANGE_SKIP, self.skip.map(|skip| skip.to_string())),
            (name::CHECKPOINT_MS, self.checkpoint.map(milliseconds)),
        ];
        command.envs(settings.into_iter().filter_map(|(name, value)| Some((name, value?))));
        Ok(())
    }
}
