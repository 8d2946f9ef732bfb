//! Splitting one line's total until no part holds most of it: by the libraries' named functions, and then by kernel.

use std::cmp::Reverse;

use warpath_format::Kind;

use super::{Entry, Stage};
use crate::model::{Catalog, Frame, Grow, NumberedMap, Role, total};
use crate::text::{duration, short_name};

/// A function is named from this part of its caller's time: one tenth.
const NOTABLE_PART: u64 = 10;

/// An entry, and how much it counts towards a line.
pub(crate) type Weighed<'a> = (&'a Entry, u64);

/// A share of a line.
#[derive(Clone, Debug)]
pub(crate) struct Part {
    /// The function that it lies in, or nothing if that is the line itself.
    pub function: String,
    /// Its kernel, copy or call, if it has only one. A sample has none.
    pub action: String,
    pub value: u64,
    pub count: u64,
}

struct Member<'a> {
    frames: Vec<&'a Frame>,
    action: String,
    value: u64,
    count: u64,
}

/// What a member does next, at some depth below the line.
#[derive(PartialEq, Eq, Hash)]
enum Step<'a> {
    Function(&'a str),
    Action(&'a str),
}

impl Member<'_> {
    fn step(&self, depth: usize) -> Step<'_> {
        self.frames.get(depth).map_or(Step::Action(&self.action), |frame| Step::Function(&frame.function))
    }
}

/// The parts of these entries, heaviest first.
pub(crate) fn split(entries: &[Weighed], stage: Stage, catalog: &Catalog) -> Vec<Part> {
    let members = entries.iter().map(|&(entry, value)| {
        let is_sample = entry.kind == Kind::HostSample;
        let action = if is_sample { String::new() } else { entry.action(catalog) };
        Member {
            frames: catalog.descent(entry.path, is_sample),
            action,
            value,
            count: entry.metrics(stage).count,
        }
    });
    let members: Vec<_> = members.collect();
    let value = |group: &[&Member]| total(group.iter().map(|member| member.value));
    let mut dominant: Vec<_> = members.iter().collect();
    let (half, mut parts) = (value(&dominant) / 2, Vec::new());
    for depth in 0.. {
        let mut groups = NumberedMap::<_, Vec<_>>::default();
        for member in std::mem::take(&mut dominant) {
            groups.entry(member.step(depth)).or_default().push(member);
        }
        for (step, group) in groups {
            if matches!(step, Step::Function(_)) && value(&group) > half {
                dominant = group;
            } else {
                parts.push(describe(&group, depth));
            }
        }
        if dominant.is_empty() {
            break;
        }
    }
    // A function that several callers reach is one part.
    let mut merged = NumberedMap::<_, Part>::default();
    for part in parts {
        let sum = merged.entry(part.label()).or_insert_with(|| Part { value: 0, count: 0, ..part.clone() });
        sum.value.grow(part.value);
        sum.count.grow(part.count);
    }
    let mut parts: Vec<_> = merged.into_values().collect();
    parts.sort_by_key(|part| Reverse(part.value));
    parts
}

/// `group` is not empty, and its members share their frames down to `depth`.
fn describe(group: &[&Member], depth: usize) -> Part {
    let first = group[0];
    let name = |frame: &Frame| match &*frame.function {
        // Below the user's own line, the top level of a Python file runs only as that file is imported.
        "<module>" if frame.file.as_ref().is_some_and(|file| file.ends_with(".py")) => "imports".to_owned(),
        function => short_name(function).into_owned(),
    };
    let function = match &first.frames[..first.frames.len().min(depth + 1)] {
        [] => String::new(),
        // A name such as `memcpy` says little without its caller's.
        [.., caller, last] if last.role == Role::Folded && last.module != caller.module => {
            format!("{} > {}", name(caller), name(last))
        }
        [.., last] => name(last),
    };
    let is_alone = group.iter().all(|member| member.action == first.action);
    Part {
        function,
        action: if is_alone { first.action.clone() } else { String::new() },
        value: total(group.iter().map(|member| member.value)),
        count: total(group.iter().map(|member| member.count)),
    }
}

impl Part {
    /// As in `Split > histogram_kernel`.
    pub(crate) fn label(&self) -> String {
        match (&*self.function, &*self.action) {
            ("", "") => "the line itself".to_owned(),
            (one, "") | ("", one) => one.to_owned(),
            // The host function that nvcc makes of a kernel has the kernel's name.
            (function, action) if function == action => action.to_owned(),
            (function, action) => format!("{function} > {action}"),
        }
    }
}

/// A clause such as `, mostly in read`, or nothing if no function has a notable share of these parts' time.
pub(crate) fn within(parts: &[Part]) -> String {
    let whole = total(parts.iter().map(|part| part.value));
    match parts.iter().find(|part| !part.function.is_empty()) {
        Some(part) if part.value > whole / 2 => format!(", mostly in {}", part.function),
        Some(part) if part.value >= whole / NOTABLE_PART => {
            format!(", {} of that in {}", duration(part.value), part.function)
        }
        _ => String::new(),
    }
}
