//! Lengths of time, which every flag spells in the same ways.

use std::sync::LazyLock;
use std::time::Duration;

use regex_lite::Regex;

/// Each unit in seconds, from the smallest.
const UNITS: [(&[&str], f64); 8] = [
    (&["ns"], 1e-9),
    (&["us", "µs", "μs"], 1e-6),
    (&["ms"], 1e-3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["m", "min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hrs", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86400.0),
    (&["w", "week", "weeks"], 604_800.0),
];

/// Parses a time. A bare number counts in `bare`.
fn parse(text: &str, bare: Duration) -> Option<Duration> {
    let text = text.trim();
    match text.parse::<f64>() {
        Ok(number) => Duration::try_from_secs_f64(number * bare.as_secs_f64()).ok(),
        Err(_) => with_units(text, &UNITS),
    }
}

/// Parses numbers with some of these units, the largest unit first, as in `1h30m`.
fn with_units(text: &str, units: &[(&[&str], f64)]) -> Option<Duration> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9.]+(?:e[+-]?[0-9]+)?)\s*([a-zA-Zµμ]+)[\s,]*(.*)$").expect("the pattern is valid")
    });
    let (_, [number, unit, rest]) = PART.captures(text)?.extract();
    // A capital M is for megabytes, which `--keep` also takes.
    let is_unit = |name: &&str| name.eq_ignore_ascii_case(unit) && unit != "M";
    let at = units.iter().position(|(names, _)| names.iter().any(is_unit))?;
    let part = Duration::try_from_secs_f64(number.parse::<f64>().ok()? * units[at].1).ok()?;
    if rest.is_empty() { Some(part) } else { part.checked_add(with_units(rest, &units[..at])?) }
}

/// Parses a time, where a bare number is seconds.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    parse(text, Duration::from_secs(1)).ok_or("expected a time, as in 1.5s, 200ms or 2min")
}

/// The same, for a time that cannot be 0.
pub fn positive_time(text: &str) -> Result<Duration, &'static str> {
    time(text).ok().filter(|time| !time.is_zero()).ok_or("expected a time above 0, as in 1.5s, 200ms or 2min")
}

/// A parser of times from `least` to `most`, where a bare number counts in `bare`.
pub fn time_between(
    least: Duration,
    most: Duration,
    bare: Duration,
) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| {
        let time = parse(text, bare).filter(|time| (least..=most).contains(time));
        time.ok_or_else(|| format!("expected a time from {least:?} to {most:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_gives_its_exact_time() {
        for (text, ns) in [
            ("7ns", 7),
            ("10us", 10_000),
            ("2.5µs", 2_500),
            ("200 ms", 200_000_000),
            ("1.5s", 1_500_000_000),
            ("0.1", 100_000_000),
            ("2min", 120_000_000_000),
            ("2m", 120_000_000_000),
            ("1d", 86_400_000_000_000),
            ("2 days", 172_800_000_000_000),
            ("1w", 604_800_000_000_000),
            ("1h", 3_600_000_000_000),
            ("1e-3s", 1_000_000),
            (" 24H ", 86_400_000_000_000),
            ("1h30m", 5_400_000_000_000),
            ("1 hr, 30 Min", 5_400_000_000_000),
            ("1d 2h 0.5s", 93_600_500_000_000),
        ] {
            assert_eq!(time(text), Ok(Duration::from_nanos(ns)), "{text}");
        }
        for text in ["", "s", "-1s", "inf", "nan", "1e30", "2 years", "1h30", "30m1h", "1s1s", "1M", "1,5s"] {
            assert!(time(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_bare_number_counts_in_the_flags_own_unit() {
        let micros = Duration::from_micros;
        let interval = time_between(micros(10), micros(100_000), micros(1));
        assert_eq!(["10", "100000", "2ms"].map(&interval), [10, 100_000, 2_000].map(|us| Ok(micros(us))));
        assert_eq!(interval("1s").unwrap_err(), "expected a time from 10µs to 100ms");
    }
}
