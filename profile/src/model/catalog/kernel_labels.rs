//! Telling apart the kernels that have one short name, by the first words in which their whole names differ.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::NameId;
use crate::model::NumberedMap;
use crate::text::short_kernel_name;

/// Kernels that this many words do not tell apart are numbered.
const MOST_WORDS: usize = 3;
const LONGEST_WORD: usize = 32;

/// A kernel and its whole name.
type Named<'a> = (NameId, &'a str);

/// The profile's kernels, and once it has been asked for, a label for each that no other has.
#[derive(Debug, Default)]
pub(super) struct KernelLabels {
    kernels: BTreeSet<NameId>,
    labels: OnceLock<FxHashMap<NameId, String>>,
}

impl KernelLabels {
    pub(super) fn add(&mut self, kernel: NameId) {
        if self.kernels.insert(kernel) {
            self.labels.take();
        }
    }

    /// `None` for a name that is no kernel's.
    pub(super) fn of<'a>(&self, kernel: NameId, name: impl Fn(NameId) -> &'a str) -> Option<&str> {
        let labels = self.labels.get_or_init(|| {
            let mut kernels = Vec::from_iter(self.kernels.iter().map(|&id| (id, name(id))));
            // Their numbers must not depend on which ran first.
            kernels.sort_by_key(|&(_, whole)| whole);
            let mut labels = FxHashMap::default();
            for (short, namesakes) in split(&kernels, short_kernel_name) {
                label(&namesakes, (&short, &[]), &mut labels);
            }
            labels
        });
        labels.get(&kernel).map(String::as_str)
    }
}

fn split<'a, K: Eq + std::hash::Hash>(
    kernels: &[Named<'a>],
    key: impl Fn(&'a str) -> K,
) -> NumberedMap<K, Vec<Named<'a>>> {
    let mut sets = NumberedMap::<K, Vec<_>>::default();
    kernels.iter().for_each(|&kernel| sets.entry(key(kernel.1)).or_default().push(kernel));
    sets
}

/// Splits kernels by the first word of each that some of the others lack. `None` if no word tells any of them apart.
fn split_by_word<'a>(kernels: &[Named<'a>]) -> Option<NumberedMap<Option<&'a str>, Vec<Named<'a>>>> {
    let mut holders = FxHashMap::<&str, usize>::default();
    for word in kernels.iter().flat_map(|(_, whole)| FxHashSet::from_iter(words(whole))) {
        *holders.entry(word).or_default() += 1;
    }
    let by = |is_wanted: fn(&str) -> bool| {
        let sets = split(kernels, |whole| {
            words(whole).find(|word| is_wanted(word) && holders[word] < kernels.len())
        });
        (sets.len() > 1).then_some(sets)
    };
    // A name of a type or a function says more than a number or a namespace.
    by(|word| word.starts_with(char::is_alphabetic) && !word.ends_with(':')).or_else(|| by(|_| true))
}

/// Labels the kernels that have this short name and these words so far.
fn label(kernels: &[Named], (short, said): (&str, &[&str]), labels: &mut FxHashMap<NameId, String>) {
    if kernels.len() > 1
        && said.len() < MOST_WORDS
        && let Some(sets) = split_by_word(kernels)
    {
        for (word, set) in sets {
            let said = Vec::from_iter(said.iter().copied().chain(word));
            label(&set, (short, &said), labels);
        }
        return;
    }
    for (&(id, _), number) in kernels.iter().zip(1..) {
        let number = (kernels.len() > 1).then(|| format!("#{number}"));
        let said = Vec::from_iter(said.iter().copied().chain(number.as_deref())).join(", ");
        labels.insert(id, if said.is_empty() { short.to_owned() } else { format!("{short} ({said})") });
    }
}

/// A namespace keeps a colon at its end. Long identifiers, as those of CUTLASS, differ in one of their parts.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let identifiers = name.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let parts = identifiers.flat_map(|piece| piece.split(move |c| c == '_' && !piece.ends_with(':')));
    let words = parts.map(|part| part.trim_end_matches(|c: char| !c.is_alphanumeric() && c != ':'));
    words.filter(|word| (1..=LONGEST_WORD).contains(&word.trim_end_matches(':').len()))
}
