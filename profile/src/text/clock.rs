//! Times on the wall clock, in the local zone. `--from` and `--to` read them as they are written here.

use std::ops::Range;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// A stretch shorter than this is given to the millisecond.
const BRIEF_NS: u64 = 10_000_000_000;

fn local(unix_ns: u64) -> ZonedDateTime {
    Timestamp::from_nanosecond(unix_ns.into()).unwrap_or_default().to_zoned_datetime(TimeZone::system())
}

/// As in `2026-12-31 03:12:00 +01:00`.
pub fn clock_time(unix_ns: u64) -> String {
    local(unix_ns).strftime("%F %T %:z").to_string()
}

/// As in `from 2026-12-31 03:12:00 to 03:15:00 +01:00`. What both ends share is said once.
pub fn clock_times(unix_ns: Range<u64>) -> String {
    let (start, end) = (local(unix_ns.start), local(unix_ns.end));
    let time = if unix_ns.end.saturating_sub(unix_ns.start) < BRIEF_NS { "%T%.3f" } else { "%T" };
    let zone = if start.offset() == end.offset() { "" } else { " %:z" };
    let date = if start.date() == end.date() { "" } else { "%F " };
    let formats = [format!("%F {time}{zone}"), format!("{date}{time} %:z")];
    format!("from {} to {}", start.strftime(&formats[0]), end.strftime(&formats[1]))
}

/// How far the local clock was ahead of UTC at that time.
pub(crate) fn zone_offset_seconds(unix_ns: u64) -> i32 {
    local(unix_ns).offset().seconds()
}
