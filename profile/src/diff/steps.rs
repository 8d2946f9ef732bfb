//! Counting the steps of both profiles.

use std::collections::BTreeSet;

use warpath_format::Kind;

use super::{Error, Settings, Side};
use crate::analysis::Repeated;
use crate::text::list;

/// The steps of both profiles. Each array is for the first, then the second.
#[derive(Clone, Debug, PartialEq)]
pub struct Steps {
    /// The frame mark or range that marks them.
    pub name: String,
    /// How many there were, in all processes together. Never 0.
    pub counts: [u64; 2],
    /// The wall-clock time that they took.
    pub wall_ns: [u64; 2],
    /// The share by which a figure may be off because work and steps were not counted over quite the same time.
    pub(super) doubt: f64,
}

impl Steps {
    pub(super) fn find(sides: [&Side; 2], settings: &Settings) -> Result<Steps, Error> {
        let lacks = |side: &Side, lack| Error::Lacks { dir: side.dir.clone(), lack };
        let found = sides.iter().filter_map(|side| side.whole().steps.as_ref()).map(|steps| &steps.name);
        let names: Vec<_> = settings.step.as_ref().map_or_else(|| found.collect(), |name| vec![name]);
        let in_both = |name: &&&String| sides.iter().all(|side| count(side, name, settings).is_some());
        let Some(&name) = names.iter().find(in_both).or(names.first()) else {
            let remedy = "mark each with a frame mark or a range, and name that with --step if need be";
            return Err(lacks(sides[0], format!("no steps that stand out; {remedy}")));
        };
        let [before, after] = sides.map(|side| {
            count(side, name, settings).ok_or_else(|| {
                lacks(side, format!("no frame mark or range called {name:?}; {}", choices(side)))
            })
        });
        let (before, after) = (before?, after?);

        let one_step = |side: &Side, sums: &Repeated| {
            let processes = side.analysis.device_users().count();
            processes.max(1) as f64 / sums.count as f64
        };
        let shares = [one_step(sides[0], &before), one_step(sides[1], &after)];
        let doubt = if settings.limits_time() || sides.iter().any(|side| side.doubt > 0.0) {
            // An edge of the period cuts a step in two.
            shares[0].max(shares[1])
        } else if before.kind == Kind::FrameMark {
            // Marks count the intervals between them, which may be one fewer than the steps.
            (shares[0] - shares[1]).abs()
        } else {
            0.0
        };
        let (counts, wall_ns) = ([before.count, after.count], [before.wall_ns, after.wall_ns]);
        Ok(Steps { name: name.clone(), counts, wall_ns, doubt })
    }
}

/// The names that could mark a profile's steps.
fn choices(side: &Side) -> String {
    let marks =
        side.whole().entries.iter().filter(|entry| matches!(entry.kind, Kind::FrameMark | Kind::Range));
    let names: BTreeSet<_> = marks.map(|entry| side.catalog.name(entry.name)).collect();
    if names.is_empty() { "it has none".to_owned() } else { format!("it has {}", list(names.into_iter())) }
}

/// The frame mark of this name or, failing that, the range.
fn count<'a>(side: &'a Side, name: &str, settings: &Settings) -> Option<Repeated<'a>> {
    let repeated = side.whole().repeated(&side.catalog, settings.stage());
    repeated.into_iter().filter(|steps| steps.name == name).max_by_key(|steps| steps.kind == Kind::FrameMark)
}
