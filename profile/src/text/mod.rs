//! Text for people: names made safe and short, and quantities with units.

mod clock;
mod names;

use std::borrow::Cow;

pub(crate) use self::clock::zone_offset_seconds;
pub use self::clock::{clock_time, clock_times};
pub use self::names::{short_kernel_name, short_name};

/// Escapes whatever could move a terminal's cursor, change its state or reorder the text around it.
pub fn printable(text: &str) -> Cow<'_, str> {
    fn steers(c: char) -> bool {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if steers(c) { safe.extend(c.escape_default()) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

/// [`printable`], as a text of its own.
pub(crate) fn shown(text: &str) -> String {
    printable(text).into_owned()
}

/// The text or, if it has more than this many bytes, its start and `…`.
pub(crate) fn clipped(text: &str, most_bytes: usize) -> Cow<'_, str> {
    if text.len() <= most_bytes {
        text.into()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(most_bytes)]).into()
    }
}

/// What follows a path's last slash.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A function's own name, without its parameters and the namespaces, classes or functions around it.
pub(crate) fn plain_name(function: &str) -> &str {
    let before_parameters = function.split('(').next().unwrap_or(function);
    before_parameters.rsplit(['.', ':']).next().unwrap_or(function)
}

/// A duration to three figures, such as `912 ms`.
pub fn duration(ns: u64) -> String {
    match ns {
        0 => "0".to_owned(),
        1..1000 => format!("{ns} ns"),
        1000..999_500 => scaled(ns as f64 / 1e3, "µs"),
        999_500..999_500_000 => scaled(ns as f64 / 1e6, "ms"),
        999_500_000..999_500_000_000 => scaled(ns as f64 / 1e9, "s"),
        999_500_000_000..7_200_000_000_000 => scaled(ns as f64 / 60e9, "min"),
        _ => scaled(ns as f64 / 3600e9, "h"),
    }
}

/// A size to three figures, such as `12.0 KiB`.
pub fn bytes(bytes: u64) -> String {
    if bytes < 1024 {
        return format!("{bytes} B");
    }
    let power = bytes.ilog2() / 10;
    let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
    scaled(bytes as f64 / (1u64 << (10 * power)) as f64, unit)
}

/// A transfer rate, such as `24.1 GB/s`; empty if there is none.
pub(crate) fn bandwidth(bytes: u64, ns: u64) -> String {
    match bytes as f64 / ns as f64 {
        _ if bytes == 0 || ns == 0 => String::new(),
        rate if rate < 0.1 => scaled(rate * 1e3, "MB/s"),
        rate => scaled(rate, "GB/s"),
    }
}

/// A count with its thousands set apart, such as `81,204`.
pub fn count(count: u64) -> String {
    let mut digits = count.to_string();
    for at in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(at, ',');
    }
    digits
}

/// A count and its noun, such as `1 copy` or `2 copies`.
pub fn counted(number: u64, noun: &str) -> String {
    let number_text = count(number);
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number_text} {stem}ies"),
        None if noun.ends_with('s') || noun.ends_with("ch") => format!("{number_text} {noun}es"),
        None => format!("{number_text} {noun}s"),
    }
}

/// A share in whole percent. It says `0%` and `100%` only where that is exact.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 0.5 => "<1%".to_owned(),
        share if part < whole && share >= 99.5 => ">99%".to_owned(),
        share => format!("{share:.0}%"),
    }
}

/// A relative error, rounded up, as in `±2%`. That of a mere guess is `±?`.
pub(crate) fn plus_or_minus(error: f64) -> String {
    if error >= 1.0 { "±?".to_owned() } else { format!("±{}%", (100.0 * error).ceil().max(1.0)) }
}

fn scaled(value: f64, unit: &str) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// The first few of some names, and how many others there are.
pub(crate) fn list(names: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    const MAX_LISTED: usize = 12;
    /// A longer name is cut.
    const MAX_CHARS: usize = 60;
    let others = names.len().saturating_sub(MAX_LISTED) as u64;
    let cut = |name: &str| match name.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.to_owned(),
    };
    let listed = names.take(MAX_LISTED).map(|name| cut(name.as_ref())).collect::<Vec<_>>().join(", ");
    if others > 0 { format!("{listed} and {} more", count(others)) } else { listed }
}

/// `rank 3`, or `ranks 0, 4-7`. They are given in rising order.
pub(crate) fn named_ranks(ranks: &[u32]) -> String {
    let runs = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, list(runs.collect::<Vec<_>>().into_iter()))
}

/// A path as one argument of a command to paste. It can neither add to the command nor pass for an option.
pub(crate) fn shell_word(path: &str) -> String {
    let prefix = if path.starts_with('-') { "./" } else { "" };
    if path.chars().all(|c| c.is_alphanumeric() || "/._-+=:,@%".contains(c)) {
        format!("{prefix}{path}")
    } else {
        format!("'{prefix}{}'", path.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use super::shell_word;

    #[test]
    fn a_folder_s_name_stays_one_word() {
        assert_eq!(shell_word("warpath-train.py-1"), "warpath-train.py-1");
        assert_eq!(shell_word("-o"), "./-o");
        assert_eq!(shell_word("it's; $(date)"), r"'it'\''s; $(date)'");
    }
}
