//! The moments that `--from` and `--to` take: a time after recording began, or one on the wall clock.

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use warpath_profile::Extent;

use super::time::time;

const DATES: [&str; 3] = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"];
const TIMES: [&str; 6] = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%I %p", "%H%M%S%.f"];
/// Offsets as in `+01`, `+01:00` and `+0100`, and names as in `Europe/Paris`.
const ZONES: [&str; 6] = ["", " %:::z", " %:z", " %z", " %Q", " %:z[%Q]"];
/// A time with no date is looked for on no more days than this. In a longer profile, it is ambiguous anyway.
const MOST_DAYS: usize = 4000;

/// A moment as the user typed it.
#[derive(Clone, Debug)]
pub struct Moment {
    pub(super) text: String,
    pub(super) meaning: Meaning,
}

#[derive(Clone, Debug)]
pub(super) enum Meaning {
    AfterStart { ns: u64 },
    Clock { date: Option<Date>, time: Time, zone: TimeZone },
}

/// Parses a moment. One that names no zone is in the local one.
pub fn moment(text: &str) -> Result<Moment, &'static str> {
    Moment::parse(text, &ZonedDateTime::now()).ok_or(
        "expected a time after recording began, as in 1.5s or 200ms, or on the clock, as in 03:12, \
         \"2026-12-31 03:12\", 2026-12-31T03:12:00Z or \"10m ago\"",
    )
}

impl Moment {
    pub(super) fn parse(text: &str, now: &ZonedDateTime) -> Option<Moment> {
        let after_start = time(text)
            .ok()
            .map(|time| Meaning::AfterStart { ns: time.as_nanos().try_into().unwrap_or(u64::MAX) });
        let absolute = without_reference_to(now, text.trim());
        let meaning = after_start
            .or_else(|| on_the_clock(absolute.as_deref().unwrap_or(text.trim()), now.time_zone()))?;
        Some(Moment { text: text.trim().to_owned(), meaning })
    }

    /// Every instant in or next to a profile that it could mean, in order, as nanoseconds since the Unix epoch.
    pub(super) fn instants(&self, extent: &Extent) -> Vec<u64> {
        let (date, time, zone) = match &self.meaning {
            Meaning::Clock { date, time, zone } => (date, time, zone),
            Meaning::AfterStart { ns } => return vec![extent.origin.saturating_add(*ns)],
        };
        let day =
            |ns: u64| zone.to_datetime(Timestamp::from_nanosecond(ns.into()).unwrap_or_default()).date();
        let (first, last) = (day(extent.held.start).yesterday().ok(), day(extent.held.end).tomorrow().ok());
        let (first, last) = (date.or(first), date.or(last));
        let days =
            std::iter::successors(first, |day| day.tomorrow().ok()).take_while(|&day| Some(day) <= last);
        let instants = days.take(MOST_DAYS).flat_map(|day| {
            // When the clocks go back, an hour comes twice. When they go forward, one is skipped, and counts as the next.
            let both = zone.to_ambiguous_timestamp(day.to_datetime(*time));
            [both.compatible(), both.later()]
        });
        let mut instants: Vec<_> =
            instants.flatten().map(|it| it.as_nanosecond().clamp(0, u64::MAX.into()) as u64).collect();
        instants.dedup();
        instants
    }
}

/// Rewrites `now`, `10m ago`, `today 03:12` or `yesterday` with a date. `None` for any other text.
fn without_reference_to(now: &ZonedDateTime, text: &str) -> Option<String> {
    let lower = text.to_ascii_lowercase();
    let length = lower.strip_suffix("ago").or((lower == "now").then_some("0"));
    if let Some(length) = length.and_then(|length| time(length).ok()) {
        return Some(now.timestamp().checked_sub(length).ok()?.to_string());
    }
    let days = [("today", now.date()), ("yesterday", now.date().yesterday().ok()?)];
    let (word, date) = days.into_iter().find(|(word, _)| lower.starts_with(word))?;
    Some(format!("{date}{}", &text[word.len()..]))
}

fn on_the_clock(text: &str, local: &TimeZone) -> Option<Meaning> {
    let in_utc = ["Z", "z", "UTC", "utc", "GMT"].into_iter().find_map(|name| text.strip_suffix(name));
    // The name of a zone may end in the same way, as `America/La_Paz` does.
    in_any_format(text, local).or_else(|| in_any_format(in_utc?.trim_end(), &TimeZone::UTC))
}

fn in_any_format(text: &str, unnamed: &TimeZone) -> Option<Meaning> {
    let dated = DATES.into_iter().flat_map(|date| ["T", " "].map(|joint| format!("{date}{joint}")));
    let timed = dated.chain([String::new()]).flat_map(|date| TIMES.map(|time| format!("{date}{time}")));
    let formats = timed.flat_map(|start| ZONES.map(|zone| format!("{start}{zone}")));
    DATES.map(String::from).into_iter().chain(formats).find_map(|format| in_format(text, &format, unnamed))
}

/// `unnamed` is the zone if the text names none.
fn in_format(text: &str, format: &str, unnamed: &TimeZone) -> Option<Meaning> {
    let parsed = strtime::parse(format, text).ok()?;
    let zone = match (parsed.offset(), parsed.iana_time_zone()) {
        (Some(offset), _) => TimeZone::fixed(offset),
        (None, Some(name)) => TimeZone::get(name).ok()?,
        (None, None) => unnamed.clone(),
    };
    let date = parsed.year().map(|_| parsed.to_date()).transpose().ok()?;
    let time = parsed.hour().map_or(Ok(Time::midnight()), |_| parsed.to_time()).ok()?;
    // In `26-12-31` or `01/02/03`, any of the numbers could be the year.
    date.is_none_or(|date| date.year() >= 1970).then_some(Meaning::Clock { date, time, zone })
}
