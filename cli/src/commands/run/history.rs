//! The flags that make a run keep a history.

use std::time::Duration;

use anyhow::ensure;
use bytesize::ByteSize;
use jiff::Timestamp;
use warpath_protocol::history::Rotation;

use crate::flags::time;

const SHORTEST_PERIOD: Duration = Duration::from_millis(10);
const LONGEST_PERIOD: Duration = Duration::from_secs(7 * 24 * 3600);
const KEPT_BY_DEFAULT: Duration = Duration::from_secs(24 * 3600);

/// With neither flag, a run keeps one profile of all its time.
#[derive(clap::Args, Default)]
#[group(id = "history")]
pub struct Options {
    /// Keep a history, with a profile for each period of this length, as in 1m
    #[arg(long, value_name = "TIME", value_parser = period)]
    rotate: Option<Duration>,
    /// How much of the history to keep, as in 24h or 2GB; give it twice for both limits [default: 24h]
    #[arg(long, value_name = "TIME|SIZE", value_parser = limit, requires = "rotate")]
    keep: Vec<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Age(Duration),
    Bytes(u64),
}

impl Options {
    /// The present time, if the run keeps a history.
    pub fn start_unix_ms(&self) -> Option<u64> {
        self.rotate.and_then(|_| Timestamp::now().as_millisecond().try_into().ok())
    }

    /// `None` for a run that keeps no history.
    pub fn rotation(&self) -> anyhow::Result<Option<Rotation>> {
        let Some(period) = self.rotate else { return Ok(None) };
        let milliseconds = |time: Duration| time.as_millis().try_into().unwrap_or(u64::MAX);
        let mut rotation =
            Rotation { period_ms: milliseconds(period), keep_ms: u64::MAX, keep_bytes: u64::MAX };
        let by_default = self.keep.is_empty().then(|| Limit::Age(KEPT_BY_DEFAULT.max(period)));
        let ages = self.keep.iter().filter(|limit| matches!(limit, Limit::Age(_))).count();
        ensure!(ages <= 1 && self.keep.len() - ages <= 1, "--keep takes one time and one size at most");
        for limit in self.keep.iter().copied().chain(by_default) {
            match limit {
                Limit::Age(age) => rotation.keep_ms = milliseconds(age),
                Limit::Bytes(bytes) => rotation.keep_bytes = bytes,
            }
        }
        ensure!(rotation.keep_ms >= rotation.period_ms, "--keep is less than one period of --rotate");
        Ok(Some(rotation))
    }
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let period = time(text).ok().filter(|period| (SHORTEST_PERIOD..=LONGEST_PERIOD).contains(period));
    period.ok_or("expected a time from 10ms to 7d, as in 30s, 1m or 1h")
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    if text.trim().parse::<f64>().is_ok() {
        return Err("a bare number could be a time or a size; add a unit, as in 24h or 2GB");
    }
    let size =
        || text.trim().parse::<ByteSize>().ok().filter(|size| size.0 > 0).map(|size| Limit::Bytes(size.0));
    time(text).ok().map(Limit::Age).or_else(size).ok_or("expected a time or a size, as in 24h, 7d or 2GB")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_time_or_a_size_by_its_unit() {
        let hours = |hours: u64| Limit::Age(Duration::from_secs(hours * 3600));
        for (text, expected) in [
            ("24h", hours(24)),
            ("120m", hours(2)),
            ("7d", hours(168)),
            ("2GB", Limit::Bytes(2_000_000_000)),
            ("1.5 gb", Limit::Bytes(1_500_000_000)),
            ("120M", Limit::Bytes(120_000_000)),
            ("2GiB", Limit::Bytes(2 << 30)),
        ] {
            assert_eq!(limit(text), Ok(expected), "{text}");
        }
        for text in ["", "1440", "0GB", "-1h", "all"] {
            assert!(limit(text).is_err(), "{text}");
        }
    }
}
