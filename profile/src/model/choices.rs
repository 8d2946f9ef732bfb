//! Saying that a filter matches nothing, and what would match instead.

use std::collections::BTreeSet;
use std::ops::Range;

use warpath_format::FrameKind;

use super::{Catalog, Filter, Missing, MissingKind, Process, Role, Selector};
use crate::text::{duration, list, named_ranks, short_name};

/// One of the ways in which a filter chooses among a process's cells.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Criterion {
    Thread,
    Device,
    Range,
    Focus,
    Layer,
    Phase,
    Period,
}

/// A filter that is being tried on each process, and whether it has matched anything yet.
struct Trial {
    selector: Selector,
    matched: bool,
}

/// Tries a filter on each process and, until it matches, each of its criteria alone.
pub(super) struct Choices {
    whole: Trial,
    /// Each criterion that is set, with the choices that the processes so far offer for it.
    parts: Vec<(Criterion, Trial, BTreeSet<String>)>,
    /// When anything was recorded, on the profile's clock.
    period: Option<Range<u64>>,
    /// Only a stretch of a history was read, so nothing is known of the records outside it.
    is_cut: bool,
    /// The width of the widest time bucket.
    bucket_ns: u64,
}

impl Trial {
    fn new(filter: &Filter) -> Trial {
        Trial { selector: Selector::new(filter), matched: false }
    }

    fn add(&mut self, catalog: &Catalog, process: &Process) {
        // A choice of device keeps what happened on the host, which alone is no match.
        let filter = self.selector.filter();
        let has_device =
            filter.device.is_none() || process.devices.iter().any(|device| filter.has_device(device));
        self.matched = self.matched
            || has_device
                && process.cells.iter().any(|cell| self.selector.select(catalog, process, cell).is_some());
    }
}

impl Choices {
    pub(super) fn new(filter: &Filter) -> Choices {
        // No field is skipped, so that a new one cannot be forgotten here. The reader applies the first two.
        let Filter { pids: _, ranks: _, thread, device, range, focus, layer, phase, from_ns, to_ns } =
            filter.clone();
        let all = Filter::default;
        let parts = [
            (Criterion::Thread, thread.is_some(), Filter { thread, ..all() }),
            (Criterion::Device, device.is_some(), Filter { device, ..all() }),
            (Criterion::Range, range.is_some(), Filter { range, ..all() }),
            (Criterion::Focus, focus.is_some(), Filter { focus, ..all() }),
            (Criterion::Layer, layer.is_some(), Filter { layer, ..all() }),
            (Criterion::Phase, phase.is_some(), Filter { phase, ..all() }),
            (Criterion::Period, filter.limits_time(), Filter { from_ns, to_ns, ..all() }),
        ];
        let parts = parts.into_iter().filter(|&(_, is_set, _)| is_set);
        let parts = parts.map(|(criterion, _, alone)| (criterion, Trial::new(&alone), BTreeSet::new()));
        Choices {
            whole: Trial::new(filter),
            parts: parts.collect(),
            period: None,
            is_cut: false,
            bucket_ns: 0,
        }
    }

    pub(super) fn add(&mut self, catalog: &Catalog, process: &Process) {
        if self.parts.is_empty() {
            return;
        }
        self.whole.add(catalog, process);
        if self.whole.matched {
            return;
        }
        for (criterion, trial, choices) in &mut self.parts {
            trial.add(catalog, process);
            match criterion {
                _ if trial.matched => {}
                Criterion::Thread => choices
                    .extend(process.threads.iter().map(|thread| format!("{} ({})", thread.tid, thread.name))),
                Criterion::Device => choices.extend(process.devices.iter().map(|device| device.label())),
                Criterion::Focus => {
                    let work = process.cells.iter().filter(|cell| cell.kind.is_device_work());
                    let names: BTreeSet<_> = work.map(|cell| cell.name).collect();
                    choices.extend(names.into_iter().map(|name| short_name(catalog.name(name)).into_owned()));
                }
                Criterion::Layer => {
                    let layers = process.cells.iter().filter_map(|cell| cell.attributes.layer.as_ref());
                    // The last part of each name is enough to choose by, and there are few of those.
                    let parts = layers
                        .filter_map(|layer| layer.name.rsplit('.').next())
                        .filter(|part| !part.is_empty());
                    choices.extend(parts.map(String::from));
                }
                Criterion::Phase => choices.extend(
                    process.cells.iter().filter_map(|cell| Some(cell.attributes.phase?.name().into())),
                ),
                Criterion::Range => {}
                Criterion::Period => {
                    self.is_cut |= process.cut.is_some();
                    for row in process.cells.iter().flat_map(|cell| process.rows(cell)) {
                        let span = process.bucket_span(row.bucket);
                        self.bucket_ns = self.bucket_ns.max(span.end - span.start);
                        let Range { start, end } = self.period.clone().unwrap_or(span.clone());
                        self.period = Some(start.min(span.start)..end.max(span.end));
                    }
                }
            }
        }
    }

    /// An entry for each criterion that matches nothing, or one for all if they only fail together.
    pub(super) fn finish(self, catalog: &Catalog) -> Vec<Missing> {
        if self.whole.matched || self.parts.is_empty() {
            return Vec::new();
        }
        let filter = self.whole.selector.filter();
        let functions = |wanted: fn(&crate::model::Frame) -> bool| -> BTreeSet<String> {
            catalog
                .frames()
                .iter()
                .filter(|frame| wanted(frame))
                .map(|frame| frame.function.to_string())
                .collect()
        };
        let failed = self.parts.iter().filter(|(_, trial, _)| !trial.matched);
        let sentences = failed.map(|(criterion, _, choices)| {
            let offer = match criterion {
                Criterion::Thread => offer("threads", choices),
                Criterion::Device => offer("devices", choices),
                Criterion::Layer => offer("layers", choices),
                Criterion::Phase => offer("phases", choices),
                Criterion::Range => offer("ranges", &functions(|frame| frame.kind == FrameKind::Range)),
                Criterion::Focus => {
                    let own = functions(|frame| frame.role == Role::Own && frame.kind != FrameKind::Range);
                    format!("{} {}", offer("operations", choices), offer("functions of your own", &own))
                }
                Criterion::Period if self.is_cut => return "Nothing happened in this stretch of the history.".to_owned(),
                Criterion::Period => match &self.period {
                    Some(Range { start, end }) if filter.to_ns.is_some_and(|to| to.saturating_sub(filter.from_ns.unwrap_or(0)) < self.bucket_ns) => {
                        let (start, end, width) = (duration(*start), duration(*end), duration(self.bucket_ns));
                        format!("The records lie between {start} and {end}, in steps of {width}: choose a longer period.")
                    }
                    Some(Range { start, end }) => {
                        format!("The records lie between {} and {}.", duration(*start), duration(*end))
                    }
                    None => "There are no records.".to_owned(),
                },
            };
            format!("{} matches nothing. {offer}", criterion.as_given(filter))
        });
        let mut sentences: Vec<_> = sentences.collect();
        if sentences.is_empty() {
            let given: Vec<_> = self.parts.iter().map(|(criterion, ..)| criterion.as_given(filter)).collect();
            sentences.push(format!(
                "Together, the filters match nothing. Each of these matches alone: {}.",
                given.join(", ")
            ));
        }
        sentences.into_iter().map(|sentence| Missing::new(MissingKind::NoMatch, sentence)).collect()
    }
}

impl Criterion {
    /// This criterion of `filter`, as the user wrote it on the command line.
    fn as_given(self, filter: &Filter) -> String {
        let flag = |name: &str, value: Option<&str>| format!("--{name} {}", value.unwrap_or_default());
        match self {
            Criterion::Thread => flag("thread", filter.thread.as_deref()),
            Criterion::Device => flag("device", filter.device.as_deref()),
            Criterion::Range => flag("range", filter.range.as_deref()),
            Criterion::Focus => flag("focus", filter.focus.as_ref().map(|focus| focus.as_str())),
            Criterion::Layer => flag("layer", filter.layer.as_deref()),
            Criterion::Phase => flag("phase", filter.phase.map(|phase| phase.name())),
            Criterion::Period => {
                let to = filter.to_ns.map_or_else(|| "on".to_owned(), |to| format!("to {}", duration(to)));
                format!("The period from {} {to}", duration(filter.from_ns.unwrap_or(0)))
            }
        }
    }
}

/// The entry for a filter that chooses no process, from [`processes_to_choose`].
pub(crate) fn no_process(choices: String) -> Missing {
    Missing::new(MissingKind::NoMatch, format!("No process matches that pid or rank. {choices}"))
}

/// If the filter chooses none of these processes, given by pid and rank, sentences that list them.
pub(crate) fn processes_to_choose(
    filter: &Filter,
    processes: impl Iterator<Item = (u32, Option<u32>)> + Clone,
) -> Option<String> {
    let pids: BTreeSet<_> = processes.clone().map(|(pid, _)| pid).collect();
    if pids.is_empty() || processes.clone().any(|(pid, rank)| filter.has_process(pid, rank)) {
        return None;
    }
    let ranks: BTreeSet<_> = processes.filter_map(|(_, rank)| rank).collect();
    let ranks = if ranks.is_empty() {
        "No process has a rank.".to_owned()
    } else {
        format!("The profile has {}.", named_ranks(&Vec::from_iter(ranks)))
    };
    let pids = list(pids.iter().map(u32::to_string));
    Some(format!("{ranks} The pids are: {pids}."))
}

fn offer(plural: &str, choices: &BTreeSet<String>) -> String {
    if choices.is_empty() {
        return format!("There are no {plural}.");
    }
    format!("The {plural} are: {}.", list(choices.iter()))
}
