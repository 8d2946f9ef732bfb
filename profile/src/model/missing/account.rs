//! The entries that say what a profile lacks, and the account that gathers them.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{Figure, MissingKind};
use crate::model::Grow;
use crate::text::{count, counted};

/// The most warnings that are given one by one.
const MAX_WARNINGS: usize = 100;
/// The most reasons that a gate gives.
const MAX_REASONS: usize = 3;

/// One thing that a profile lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Missing {
    /// What it is.
    pub kind: MissingKind,
    /// In an [`Account`], the place among the chosen processes of the one that lacks it.
    pub process: Option<usize>,
    /// How many calls, ranks or the like it stands for, where that is known.
    pub count: Option<u64>,
    /// The user asked for it to be left out, so it is no loss.
    pub requested: bool,
    words: Words,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Words {
    Sentence(Cow<'static, str>),
    /// The template's `{}` stands for the count and its noun. The counts of several processes are said as one sum.
    Counted {
        noun: &'static str,
        template: Cow<'static, str>,
    },
}

impl Missing {
    pub(crate) fn new(kind: MissingKind, sentence: impl Into<Cow<'static, str>>) -> Missing {
        let words = Words::Sentence(sentence.into());
        Missing { kind, process: None, count: None, requested: false, words }
    }

    /// None if the count is 0. In the template, `{}` stands for the count and its noun.
    pub(crate) fn counted(
        kind: MissingKind,
        count: u64,
        noun: &'static str,
        template: impl Into<Cow<'static, str>>,
    ) -> Option<Missing> {
        let words = Words::Counted { noun, template: template.into() };
        (count > 0).then_some(Missing { kind, process: None, count: Some(count), requested: false, words })
    }

    pub(crate) fn with_count(self, count: Option<u64>) -> Missing {
        Missing { count, ..self }
    }

    pub(crate) fn of_process(&self, place: usize) -> Missing {
        Missing { process: Some(place), ..self.clone() }
    }

    pub(crate) fn as_requested(&self) -> Missing {
        Missing { requested: true, ..self.clone() }
    }

    /// A whole sentence about it.
    pub fn sentence(&self) -> String {
        self.words.say(self.count.unwrap_or(0))
    }
}

impl Words {
    fn say(&self, count: u64) -> String {
        match self {
            Words::Sentence(sentence) => sentence.to_string(),
            Words::Counted { noun, template } => template.replacen("{}", &counted(count, noun), 1),
        }
    }
}

/// All that the chosen part of a profile lacks.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub(crate) entries: Vec<Missing>,
    /// The label of each chosen process.
    pub(crate) labels: Vec<String>,
    /// The figures that the filter read to make its choice. A loss in these makes every figure of the chosen part doubtful.
    pub(crate) chosen_by: &'static [Figure],
}

impl Account {
    /// Its entries, requested ones and remarks included.
    pub fn entries(&self) -> &[Missing] {
        &self.entries
    }

    /// Whether it has an entry of this kind that the user did not ask for.
    pub fn has(&self, kind: MissingKind) -> bool {
        self.entries.iter().any(|missing| missing.kind == kind && !missing.requested)
    }

    /// Whether no loss affects any of these figures.
    pub fn is_whole(&self, figures: &[Figure]) -> bool {
        !self.entries.iter().any(|missing| !missing.requested && self.spoils(missing.kind, figures))
    }

    /// Why these figures cannot be judged, in a few sentences; `None` if they are whole.
    pub fn why_not_whole(&self, figures: &[Figure]) -> Option<String> {
        self.reasons(|kind| self.spoils(kind, figures))
    }

    /// A few sentences about the losses of the chosen kinds; `None` if there are none.
    pub(crate) fn reasons(&self, chosen: impl Fn(MissingKind) -> bool) -> Option<String> {
        let sentences = self.sentences(MAX_REASONS, chosen);
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }

    /// Whole sentences about all that the user did not ask for. What many processes lack is said once.
    pub fn warnings(&self) -> Vec<String> {
        self.warnings_but(&[])
    }

    /// The warnings, less some kinds that the caller shows in another way.
    pub(crate) fn warnings_but(&self, shown: &[MissingKind]) -> Vec<String> {
        self.sentences(MAX_WARNINGS, |kind| !shown.contains(&kind))
    }

    /// The entries of the JSON's `missing`. A remark is only a warning.
    pub(crate) fn json(&self) -> impl Iterator<Item = Value> {
        self.entries.iter().filter(|missing| missing.kind != MissingKind::Remark).map(|missing| {
            json!({
                "kind": missing.kind, "process": missing.process, "count": missing.count,
                "requested": missing.requested, "sentence": missing.sentence(),
            })
        })
    }

    /// Adds what only a later step can know, such as a comparison with another profile.
    pub(crate) fn add(&mut self, missing: Missing) {
        self.entries.push(missing);
    }

    fn spoils(&self, kind: MissingKind, figures: &[Figure]) -> bool {
        figures.iter().chain(self.chosen_by).any(|&figure| kind.affects(figure))
    }

    /// At most `most` sentences, and then one that counts the others.
    pub(crate) fn sentences(&self, most: usize, chosen: impl Fn(MissingKind) -> bool) -> Vec<String> {
        /// The entries that have the same words.
        struct Group {
            first_process: Option<usize>,
            entries: u64,
            count: u64,
        }
        let mut groups = IndexMap::<&Words, Group>::new();
        // Whoever reads an estimate must know that, though it was asked for.
        let is_said = |missing: &&Missing| !missing.requested || missing.kind == MissingKind::Estimated;
        for missing in self.entries.iter().filter(is_said).filter(|missing| chosen(missing.kind)) {
            let group = Group { first_process: missing.process, entries: 0, count: 0 };
            let group = groups.entry(&missing.words).or_insert(group);
            group.entries += 1;
            group.count.grow(missing.count.unwrap_or(0));
        }
        let others = groups.len().saturating_sub(most) as u64;
        let said = groups.into_iter().take(most).map(|(words, group)| {
            let sentence = words.say(group.count);
            let label = group.first_process.filter(|_| self.labels.len() > 1).map(|at| &self.labels[at]);
            match (label, group.entries) {
                (None, _) => sentence,
                (Some(label), 1) => format!("{label}: {sentence}"),
                (Some(label), entries) => format!("{label} and {} more: {sentence}", count(entries - 1)),
            }
        });
        let rest = (others > 0).then(|| format!("Not shown: {}.", counted(others, "further warning")));
        said.chain(rest).collect()
    }
}
