//! The layers of a model as a tree, by the parts of their dotted names.

use std::sync::Arc;

use crate::analysis::{Analysis, Doubt, Entry, FlopRate, Stage};
use crate::model::{Grow, Metric, NumberedMap, Phase};

/// The node of the outermost module.
pub(crate) const ROOT: usize = 0;
/// A deeper name keeps the rest of its parts as one, so that walking the tree takes a bounded stack.
const MAX_DEPTH: usize = 64;

/// What was done for some layers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct LayerSums {
    /// The metric that was asked for, which is usually GPU time.
    pub value: u64,
    /// Its part in each of [`Phase::ALL`].
    pub phases: [u64; Phase::ALL.len()],
    /// Their floating-point operations.
    pub rate: FlopRate,
    pub(crate) doubt: Doubt,
}

impl LayerSums {
    fn of(entry: &Entry, metric: Metric, stage: Stage) -> LayerSums {
        let metrics = entry.metrics(stage);
        let value = metric.of(entry.kind, &metrics);
        let phases = Phase::ALL.map(|phase| if entry.attributes.phase == Some(phase) { value } else { 0 });
        LayerSums { value, phases, rate: entry.rate, doubt: Doubt::of(entry) }
    }

    pub(crate) fn add(&mut self, more: &LayerSums) {
        self.value.grow(more.value);
        self.phases.iter_mut().zip(more.phases).for_each(|(sum, more)| sum.grow(more));
        self.rate.add(&more.rate);
        self.doubt.add(more.doubt);
    }
}

#[derive(Debug, Default)]
pub(crate) struct Node<'a> {
    /// Its whole dotted name.
    pub name: &'a str,
    /// It is known only if the module launched work itself, and not just through its children.
    pub type_name: Option<&'a Arc<str>>,
    /// By the last part of their names.
    pub children: NumberedMap<&'a str, usize>,
    /// What it did itself, and what it did with all that it holds.
    pub own: LayerSums,
    pub total: LayerSums,
    /// The value of the heaviest entry at or below it, and that entry's place in the analysis.
    pub heaviest: (u64, usize),
}

#[derive(Debug)]
pub(crate) struct LayerTree<'a> {
    pub nodes: Vec<Node<'a>>,
    /// The optimizer's work that belongs to no layer, and all other such work.
    pub optimizer: LayerSums,
    pub outside: LayerSums,
}

impl<'a> LayerTree<'a> {
    pub(crate) fn of(analysis: &'a Analysis, metric: Metric, stage: Stage) -> LayerTree<'a> {
        let mut tree = LayerTree {
            nodes: vec![Node::default()],
            optimizer: LayerSums::default(),
            outside: LayerSums::default(),
        };
        for (index, entry) in analysis.entries.iter().enumerate() {
            let sums = LayerSums::of(entry, metric, stage);
            match &entry.attributes.layer {
                _ if sums.value == 0 => {}
                Some(layer) => {
                    let node = tree.add(&layer.name, &sums, index);
                    node.own.add(&sums);
                    node.type_name = layer.type_name.as_ref();
                }
                None if entry.attributes.phase == Some(Phase::Optimizer) => tree.optimizer.add(&sums),
                None => tree.outside.add(&sums),
            }
        }
        tree
    }

    /// Adds an entry to the totals of a layer and of all those around it.
    fn add(&mut self, name: &'a str, sums: &LayerSums, entry: usize) -> &mut Node<'a> {
        let (mut at, mut end) = (ROOT, 0);
        let mut parts = name.splitn(MAX_DEPTH, '.').filter(|_| !name.is_empty());
        loop {
            let next = self.nodes.len();
            let node = &mut self.nodes[at];
            node.total.add(sums);
            node.heaviest = node.heaviest.max((sums.value, entry));
            let Some(part) = parts.next() else { return &mut self.nodes[at] };
            end += part.len() + usize::from(at != ROOT);
            at = *node.children.entry(part).or_insert(next);
            if at == next {
                self.nodes.push(Node { name: &name[..end], ..Node::default() });
            }
        }
    }

    /// The wrappers around the model: the nodes from the root on that have just one child, which has children in turn.
    /// The last one's name is the prefix that all layers share.
    pub(crate) fn wrappers(&self) -> Vec<usize> {
        let only_child = |&at: &usize| {
            let children = &self.nodes[at].children;
            let (_, &child) = children.first().filter(|_| children.len() == 1)?;
            // A list's own name says more than its members' numbers do.
            let is_named = |part: &&str| !part.starts_with(|letter: char| letter.is_ascii_digit());
            self.nodes[child].children.keys().any(is_named).then_some(child)
        };
        std::iter::successors(Some(ROOT), only_child).collect()
    }
}
