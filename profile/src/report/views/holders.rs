//! The tables of who holds some memory, which the memory view and the summary share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::analysis::{FailedAllocation, Holding, MemoryUse, stem};
use crate::known::{self, Category};
use crate::model::total;
use crate::report::Report;
use crate::report::memory_sentences::state_at_failure;
use crate::report::terminal::{ALERT, FAINT, OPERATION, PLAIN, Printout, STRONG, Table, Text};
use crate::text::{bytes, count, duration, percent};

const LAYERS: usize = 5;

/// Sums holdings by a key, and passes over those that have none. The largest sum comes first, with its largest part's path.
fn sums_by<K: Ord>(holdings: &[Holding], key: impl Fn(&Holding) -> Option<K>) -> Vec<(K, Holding)> {
    let mut sums = BTreeMap::new();
    for (key, held) in holdings.iter().filter_map(|held| Some((key(held)?, held))) {
        let add = |sum: &mut Holding| {
            (sum.bytes, sum.count) = (total([sum.bytes, held.bytes]), total([sum.count, held.count]))
        };
        sums.entry(key).and_modify(add).or_insert(*held);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, sum)| Reverse(sum.bytes));
    sums
}

pub(super) fn size_of_all<'a>(holdings: impl IntoIterator<Item = &'a Holding>) -> u64 {
    total(holdings.into_iter().map(|held| held.bytes))
}

impl Report {
    pub(super) fn moment(&self, time_ns: u64, process: usize) -> String {
        match &self.analysis.processes[..] {
            [_] => format!("at {}", duration(time_ns)),
            processes => format!("at {} in {}", duration(time_ns), processes[process].label),
        }
    }

    /// The line that happened to make a pool grow need not be the one that uses the memory, so a pool has no line.
    pub(super) fn holder(&self, held: &Holding) -> Text {
        match (held.cache.filter(|_| held.is_pool), known::allocating_call(self.catalog.name(held.name))) {
            (Some(framework), _) => Text::new(STRONG, format!("{}'s pool", framework.name)),
            (_, "") => self.lead(held.path),
            (_, name) => self.lead(held.path).and(FAINT, " > ").and(OPERATION, name),
        }
    }

    /// The holdings of each line, and of each pool.
    pub(super) fn holdings_by_line(&self, holdings: &[Holding]) -> Vec<Holding> {
        let key = |held: &Holding| match held.is_pool {
            true => Some((held.cache, None)),
            false => Some((None, Some((self.catalog.lead(held.path), held.name)))),
        };
        sums_by(holdings, key).into_iter().map(|(_, sum)| sum).collect()
    }

    pub(super) fn print_holdings(&self, out: &mut Printout, holdings: &[Holding], subject: &str, top: usize) {
        let rows = self.holdings_by_line(holdings).into_iter().map(|line| (self.holder(&line), line));
        print_sums(
            out,
            &Vec::from_iter(rows),
            size_of_all(holdings),
            (subject, self.top.unwrap_or(top), "line"),
        );
    }

    /// Prints what tensors are for, and which layers made them. Numbered siblings are one row.
    pub(super) fn print_purposes(&self, out: &mut Printout, memory: &MemoryUse, holdings: &[Holding]) {
        let whole = size_of_all(holdings);
        let categories = sums_by(holdings, |held| held.category);
        if categories.iter().any(|&(category, _)| category != Category::Other) {
            let rows = categories.into_iter().map(|(category, sum)| (Text::from(category.label()), sum));
            print_sums(out, &Vec::from_iter(rows), whole, ("used for", usize::MAX, "use"));
        }
        let layer = |held: &Holding| {
            let layer = memory.attributes(held).layer.as_ref().filter(|layer| !layer.name.is_empty())?;
            let fold = |part| if stem(part) == part { part.to_owned() } else { format!("{}*", stem(part)) };
            let parts = Vec::from_iter(layer.name.split('.').map(fold));
            // Where all of a name is numbers, only the class tells layers apart.
            let class = layer.type_name.as_ref().filter(|_| parts.iter().all(|part| part == "*"));
            Some((parts.join("."), class.map(|class| format!("  ({class})")).unwrap_or_default()))
        };
        let rows = sums_by(holdings, layer).into_iter();
        let rows = rows.map(|((name, class), sum)| (Text::new(STRONG, name).and(FAINT, class), sum));
        print_sums(
            out,
            &Vec::from_iter(rows),
            whole,
            ("made by the layer", self.top.unwrap_or(LAYERS), "layer"),
        );
    }

    /// As in `60% activations, 25% parameters`; empty if no tensor's use is known.
    pub(super) fn purposes(&self, holdings: &[Holding]) -> String {
        let mut categories = sums_by(holdings, |held| held.category);
        // The rest is named only where it is the largest part, as it is when tensors pile up.
        let is_mostly_other = categories.len() > 1 && categories[0].0 == Category::Other;
        categories.retain(|&(category, _)| category != Category::Other || is_mostly_other);
        let whole = size_of_all(holdings);
        let shares = categories.iter().filter(|(_, sum)| sum.bytes >= whole / 100);
        Vec::from_iter(
            shares.map(|(category, sum)| format!("{} {}", percent(sum.bytes, whole), category.label())),
        )
        .join(", ")
    }

    pub(super) fn print_failure(
        &self,
        out: &mut Printout,
        memory: &MemoryUse,
        failure: &FailedAllocation,
        top: usize,
    ) {
        let (size, when) = (bytes(failure.request.bytes), self.moment(failure.time_ns, failure.process));
        let text =
            Text::new(ALERT, format!("An allocation of {size} failed")).and(PLAIN, format!(" {when}: "));
        out.say(2, text.then(self.holder(&failure.request)));
        self.print_state_at(out, memory, failure, top);
    }

    /// Prints what was in memory when an allocation failed.
    pub(super) fn print_state_at(
        &self,
        out: &mut Printout,
        memory: &MemoryUse,
        failure: &FailedAllocation,
        top: usize,
    ) {
        if let Some(state) =
            state_at_failure(failure.request.bytes, failure.live_bytes, failure.reserved_bytes)
        {
            out.say(2, state);
        }
        self.print_holdings(out, &failure.holders, "the largest holders at that moment", top);
        self.print_purposes(out, memory, &failure.holders);
    }
}

fn print_sums(
    out: &mut Printout,
    rows: &[(Text, Holding)],
    whole: u64,
    (subject, top, noun): (&str, usize, &str),
) {
    let figures = |rows: &[(Text, Holding)]| {
        let size = size_of_all(rows.iter().map(|(_, sum)| sum));
        [bytes(size), percent(size, whole), count(total(rows.iter().map(|(_, sum)| sum.count)))]
    };
    let mut table = Table::new(["size", "share", "blocks"], subject);
    table.rows((rows, top, noun), figures, |(text, _)| (vec![], text.clone()));
    table.print(out);
}
