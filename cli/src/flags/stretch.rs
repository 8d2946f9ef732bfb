//! Finding the stretch of a profile's time that two moments mean.

use std::path::Path;

use anyhow::{Context, bail, ensure};
use warpath_format::PERIODS_FOLDER;
use warpath_profile::Extent;
use warpath_profile::text::clock_time;

use super::moment::{Meaning, Moment};

/// An end with no date may lie this long after its start, even if that is past the profile's end.
const HALF_A_DAY_NS: u64 = 12 * 3600 * 1_000_000_000;
const EMPTY: &str = "the period is empty: --from must come before --to";

/// A start and an end on the clock of the profile in `dir`. Either may be open.
pub fn stretch(dir: &Path, ends: [Option<&Moment>; 2]) -> anyhow::Result<[Option<u64>; 2]> {
    let after_start = |moment: Option<&Moment>| match moment?.meaning {
        Meaning::AfterStart { ns } => Some(ns),
        Meaning::Clock { .. } => None,
    };
    let is_on_the_clock = ends.into_iter().any(|end| end.is_some() && after_start(end).is_none());
    let is_in_history = ends.iter().any(Option::is_some) && dir.join(PERIODS_FOLDER).is_dir();
    if !is_on_the_clock && !is_in_history {
        let [from, to] = ends.map(after_start);
        ensure!(from.zip(to).is_none_or(|(from, to)| from < to), EMPTY);
        return Ok([from, to]);
    }
    let name = dir.display().to_string();
    let extent = Extent::of(dir)?.with_context(|| format!("{name} holds no time: no process used a GPU"))?;
    Ok(within(&extent, &name, ends)?.map(|end| end.map(|unix_ns| unix_ns.saturating_sub(extent.origin))))
}

/// The same, as nanoseconds since the Unix epoch.
fn within(extent: &Extent, name: &str, [from, to]: [Option<&Moment>; 2]) -> anyhow::Result<[Option<u64>; 2]> {
    let start = from.map(|from| only(extent, name, from)).transpose()?;
    let end =
        to.map(|to| following(extent, start, to).map_or_else(|| only(extent, name, to), Ok)).transpose()?;
    ensure!(start.zip(end).is_none_or(|(start, end)| start < end), EMPTY);
    if let Some(start) = start.filter(|&start| start >= extent.held.end) {
        bail!("nothing was recorded from {} on: {name} {extent}", clock_time(start));
    }
    if let Some(end) = end.filter(|&end| end <= extent.held.start) {
        bail!("nothing is left from before {}: {name} {extent}", clock_time(end));
    }
    Ok([start, end])
}

/// The one instant in the profile that a moment means or, if there is none, the nearest outside it.
fn only(extent: &Extent, name: &str, moment: &Moment) -> anyhow::Result<u64> {
    let distance = |instant: &u64| instant.abs_diff(*instant.clamp(&extent.held.start, &extent.held.end));
    let (text, instants) = (&moment.text, moment.instants(extent));
    let inside: Vec<_> = instants.iter().copied().filter(|instant| distance(instant) == 0).collect();
    if let [first, .., last] = inside[..] {
        let (times, first, last) = (inside.len(), clock_time(first), clock_time(last));
        bail!("{text} comes {times} times: {name} {extent}; say which, as in \"{first}\" or \"{last}\"");
    }
    instants
        .into_iter()
        .min_by_key(distance)
        .with_context(|| format!("{text} is out of the calendar's range"))
}

/// The first instant after the start that the end can mean, unless that is far outside the profile.
fn following(extent: &Extent, start: Option<u64>, end: &Moment) -> Option<u64> {
    let start = start?;
    let next = end.instants(extent).into_iter().find(|&instant| instant > start)?;
    (next <= extent.held.end || next - start < HALF_A_DAY_NS).then_some(next)
}

#[cfg(test)]
mod tests {
    use jiff::tz::TimeZone;
    use jiff::{Timestamp, ZonedDateTime};

    use super::*;

    fn unix_ns(text: &str) -> u64 {
        text.parse::<Timestamp>().unwrap().as_nanosecond() as u64
    }

    /// At 08:00 on the last day of 2026, in Paris.
    fn parsed(text: &str) -> Option<Moment> {
        let paris = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        Moment::parse(text, &ZonedDateTime::new("2026-12-31T07:00Z".parse().unwrap(), paris))
    }

    /// What `--from` and `--to` mean in a history that holds this time. An empty text is no flag.
    fn resolved(held: [&str; 2], ends: [&str; 2]) -> Result<[Option<u64>; 2], String> {
        let extent =
            Extent { origin: unix_ns(held[0]), held: unix_ns(held[0])..unix_ns(held[1]), has_deleted: true };
        let [from, to] = ends.map(|text| (!text.is_empty()).then(|| parsed(text).expect(text)));
        within(&extent, "out", [from.as_ref(), to.as_ref()]).map_err(|error| error.to_string())
    }

    const NIGHT: [&str; 2] = ["2026-12-30T20:00Z", "2026-12-31T06:00Z"];
    const DAYS: [&str; 2] = ["2026-12-28T20:00Z", "2026-12-31T06:00Z"];

    #[test]
    fn every_way_to_type_a_time_means_the_same_instant() {
        for text in [
            "03:12",
            "3:12",
            " 03:12:00 ",
            "03:12:00.000",
            "3:12am",
            "3:12 AM",
            "02:12Z",
            "02:12 UTC",
            "04:12+02",
            "2026-12-31 03:12",
            "2026-12-31  3:12",
            "2026/12/31 03:12:00",
            "2026-12-31T03:12",
            "2026-12-31T02:12:00Z",
            "20261231T021200Z",
            "2026-12-30T21:12:00-05:00",
            "2026-12-31T07:42+0530",
            "2026-12-31 03:12:00 +01:00",
            "2026-12-31T03:12:00+01:00[Europe/Paris]",
            "22:12 America/La_Paz",
            "02:12 Etc/UTC",
            "yesterday 20:12 America/Chicago",
            "372m",
            "6h12m",
            "4h48m ago",
            "288 minutes ago",
            "Today 3:12am",
        ] {
            assert_eq!(resolved(NIGHT, [text, ""]), Ok([Some(unix_ns("2026-12-31T02:12Z")), None]), "{text}");
        }
        assert_eq!(resolved(NIGHT, ["2026-12-31", "11pm"]), Err(EMPTY.to_owned()));
        for text in [
            "25:00",
            "03:61",
            "31/12/2026 03:12",
            "26-12-31",
            "2026-02-30 03:12",
            "03:12 Mars/Base",
            "noon",
            "ago",
            "yesterdays",
            "",
        ] {
            assert!(parsed(text).is_none(), "{text}");
        }
    }

    #[test]
    fn an_end_with_no_date_follows_its_start() {
        for (held, ends, expected) in [
            (NIGHT, ["23:50", "00:10"], ["2026-12-30T22:50Z", "2026-12-30T23:10Z"]),
            (NIGHT, ["20:00", "08:00"], ["2026-12-30T19:00Z", "2026-12-31T07:00Z"]),
            (DAYS, ["yesterday", "now"], ["2026-12-29T23:00Z", "2026-12-31T07:00Z"]),
            (DAYS, ["yesterday 03:12", "03:15"], ["2026-12-30T02:12Z", "2026-12-30T02:15Z"]),
            (DAYS, ["2026-12-30 03:12", "03:15"], ["2026-12-30T02:12Z", "2026-12-30T02:15Z"]),
        ] {
            assert_eq!(resolved(held, ends), Ok(expected.map(|time| Some(unix_ns(time)))));
        }
    }

    #[test]
    fn an_ambiguous_or_uncovered_time_is_refused_with_what_is_held() {
        let autumn = ["2026-10-24T22:00Z", "2026-10-25T06:00Z"];
        for (held, ends, cause) in [
            (DAYS, ["03:12", ""], "03:12 comes 3 times"),
            (autumn, ["2026-10-25 02:30", ""], "2026-10-25 02:30 comes 2 times"),
            (NIGHT, ["09:00", ""], "nothing was recorded from"),
            (NIGHT, ["", "2026-12-29"], "nothing is left from before"),
            (NIGHT, ["2025-01-01", "2025-02-01"], "nothing is left from before"),
        ] {
            let error = resolved(held, ends).unwrap_err();
            assert!(error.contains(cause) && error.contains("out holds the time from 2026-1"), "{error}");
        }
        assert_eq!(resolved(NIGHT, ["03:20", "03:10"]), Err(EMPTY.to_owned()));
    }
}
