//! Merges the layers that repeat, and picks out those that are far dearer than their siblings.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tree::{LayerSums, LayerTree, Node};
use crate::analysis::median::lower_median;
use crate::analysis::{Analysis, Stage};
use crate::model::{Metric, NumberedMap};

/// A layer stands out from this many times the median of its siblings,
const DEAR_RATIO: u64 = 2;
/// if its excess is at least this part of the whole: one fiftieth.
const EXCESS_SHARE: u64 = 50;

/// A model's layers, with their repetitions folded.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Layers {
    /// The start of their names that all layers share, with its dot. The groups' names leave it out.
    pub prefix: String,
    /// The outermost module, whose name is empty.
    pub model: LayerGroup,
    /// The optimizer's work that belongs to no layer.
    pub optimizer: LayerSums,
    /// All other work that belongs to no layer.
    pub outside: LayerSums,
}

/// One layer, or several that have the same place in the members of a list.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LayerGroup {
    /// A `*` stands for the numbers in which the members' names differ.
    pub name: String,
    /// The members' class, if that is known.
    pub type_name: Option<String>,
    /// The members' whole names.
    pub members: Vec<String>,
    /// What the members did themselves.
    pub own: LayerSums,
    /// What they did with all that they hold.
    pub total: LayerSums,
    /// The place in [`Analysis::entries`] of the heaviest entry in that.
    pub heaviest: usize,
    /// It is one layer that was picked out from its siblings.
    pub excess: Option<Excess>,
    /// The heaviest first.
    pub children: Vec<LayerGroup>,
}

/// How a layer compares with its siblings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excess {
    /// How many of them are not picked out too.
    pub siblings: usize,
    /// The median of their values. It is never 0.
    pub usual: u64,
}

impl Analysis {
    /// A metric by layer; `None` if nothing belongs to a layer.
    pub fn layers(&self, metric: Metric, stage: Stage) -> Option<Layers> {
        let tree = LayerTree::of(self, metric, stage);
        let wrappers = tree.wrappers();
        let innermost = &tree.nodes[*wrappers.last()?];
        let prefix = if innermost.name.is_empty() { String::new() } else { format!("{}.", innermost.name) };
        let least_excess = self.total(metric, stage) / EXCESS_SHARE;
        // Only some of a layer's children may hold memory or wait, so its looks are those of its GPU time, if it has any.
        let timed = (metric != Metric::GpuTime).then(|| LayerTree::of(self, Metric::GpuTime, stage));
        let nodes = tree.nodes.iter().chain(timed.iter().flat_map(|timed| &timed.nodes));
        let looks = nodes.map(|node| (node.name, looks(node))).collect();
        let mut folder = Folder {
            tree: &tree,
            looks,
            prefix_bytes: prefix.len(),
            least_excess,
            picked: FxHashMap::default(),
        };
        let model = folder.fold(&wrappers[wrappers.len() - 1..]);
        let mut model = LayerGroup { total: tree.nodes[wrappers[0]].total, ..model };
        for node in wrappers[..wrappers.len() - 1].iter().map(|&at| &tree.nodes[at]) {
            model.own.add(&node.own);
            model.members.push(node.name.into());
        }
        (model.total.value > 0).then_some(Layers {
            prefix,
            model,
            optimizer: tree.optimizer,
            outside: tree.outside,
        })
    }
}

impl LayerGroup {
    /// Itself and all groups below it, each before its children, with their depths.
    pub fn walk(&self) -> Vec<(usize, &LayerGroup)> {
        let below = self.children.iter().flat_map(LayerGroup::walk).map(|(depth, group)| (depth + 1, group));
        [(0, self)].into_iter().chain(below).collect()
    }
}

/// What tells the members of a list apart: the class of one that has no children, or else its first child's name.
type Looks<'a> = (Option<&'a Arc<str>>, Option<&'a str>);

/// Which children launch work may differ a little, as in a first layer that needs no gradient. The first tells enough.
fn looks<'a>(node: &Node<'a>) -> Looks<'a> {
    (node.type_name.filter(|_| node.children.is_empty()), node.children.keys().map(|it| stem(it)).min())
}

struct Folder<'a> {
    tree: &'a LayerTree<'a>,
    /// By the layers' whole names.
    looks: FxHashMap<&'a str, Looks<'a>>,
    prefix_bytes: usize,
    least_excess: u64,
    picked: FxHashMap<usize, Excess>,
}

impl Folder<'_> {
    fn fold(&mut self, members: &[usize]) -> LayerGroup {
        let nodes = || members.iter().map(|&at| &self.tree.nodes[at]);
        let mut group = LayerGroup {
            name: pattern(nodes().map(|node| node.name.get(self.prefix_bytes..).unwrap_or(""))),
            type_name: nodes().find_map(|node| node.type_name).map(ToString::to_string),
            members: nodes().map(|node| node.name.into()).collect(),
            heaviest: nodes().map(|node| node.heaviest).max().unwrap_or_default().1,
            excess: members.first().and_then(|only| self.picked.get(only)).copied(),
            ..LayerGroup::default()
        };
        for node in nodes() {
            group.own.add(&node.own);
            group.total.add(&node.total);
        }
        for siblings in self.children_of(members) {
            self.pick_out(&siblings);
            let (picked, others): (Vec<_>, Vec<_>) =
                siblings.into_iter().partition(|at| self.picked.contains_key(at));
            group.children.extend(
                picked.chunks(1).chain([&others[..]]).filter(|it| !it.is_empty()).map(|it| self.fold(it)),
            );
        }
        group.children.sort_by_key(|child| Reverse(child.total.value));
        group
    }

    /// The members' children, in sets of those that are alike: the same name but for a final number, the same class, and
    /// children of the same names.
    fn children_of(&self, members: &[usize]) -> Vec<Vec<usize>> {
        let mut sets = NumberedMap::<_, Vec<usize>>::default();
        for (part, &child) in members.iter().flat_map(|&at| &self.tree.nodes[at].children) {
            let looks = self.looks.get(self.tree.nodes[child].name).filter(|_| stem(part) != *part);
            sets.entry((stem(part), looks)).or_default().push(child);
        }
        sets.into_values().collect()
    }

    /// Notes the siblings that stand out. Where one child holds nearly all of a sibling's excess, that child is noted instead.
    fn pick_out(&mut self, siblings: &[usize]) {
        let value = |at: usize| self.tree.nodes[at].total.value;
        let Some(usual) = usual(siblings.iter().map(|&at| value(at))) else { return };
        let (dear, others): (Vec<_>, Vec<_>) = siblings
            .iter()
            .partition(|&&at| value(at) / DEAR_RATIO >= usual && value(at) - usual >= self.least_excess);
        for at in dear {
            let (at, excess) = self.narrow(at, &others, usual);
            self.picked.entry(at).or_insert(excess);
        }
    }

    fn narrow(&self, at: usize, siblings: &[usize], usual_value: u64) -> (usize, Excess) {
        let nodes = &self.tree.nodes;
        let excess = nodes[at].total.value - usual_value;
        let culprit = nodes[at].children.iter().find_map(|(part, &child)| {
            let cousins: Vec<_> =
                siblings.iter().filter_map(|&other| nodes[other].children.get(part)).copied().collect();
            let usual = lower_median(cousins.iter().map(|&cousin| nodes[cousin].total.value));
            let own =
                nodes[child].total.value.checked_sub(usual).filter(|_| cousins.len() == siblings.len())?;
            (own >= excess - excess / 5).then(|| self.narrow(child, &cousins, usual))
        });
        culprit.unwrap_or((at, Excess { siblings: siblings.len(), usual: usual_value }))
    }
}

/// A part of a name without the number that places it in a list, as `3` and `Dense_3` have.
pub(crate) fn stem(part: &str) -> &str {
    let stem = part.trim_end_matches(|letter: char| letter.is_ascii_digit());
    if stem.is_empty() || stem.ends_with('_') { stem } else { part }
}

/// The names as one, with a `*` for each number in which they differ.
fn pattern<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let mut parts: Vec<_> = names.next().unwrap_or("").split('.').map(|part| (part, false)).collect();
    names.for_each(|name| {
        parts.iter_mut().zip(name.split('.')).for_each(|((first, differs), part)| *differs |= *first != part)
    });
    let parts = parts
        .into_iter()
        .map(|(part, differs)| if differs { format!("{}*", stem(part)) } else { part.into() });
    parts.collect::<Vec<_>>().join(".")
}

/// The median of three or more values, if two thirds of them lie within a third of it. Otherwise none is usual.
fn usual(values: impl ExactSizeIterator<Item = u64> + Clone) -> Option<u64> {
    let (all, median) = (values.len(), lower_median(values.clone()));
    let near = values.filter(|value| value.abs_diff(median) <= median / 3).count();
    (all >= 3 && 3 * near >= 2 * all).then_some(median)
}
