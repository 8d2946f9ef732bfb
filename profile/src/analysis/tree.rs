//! The heaviest branches of the call tree, from the top down or from the bottom up.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use warpath_format::Kind;

use super::{Analysis, Doubt, Group, Stage, operation_label};
use crate::model::{Catalog, FrameId, Grow, NameId, PathId};

/// What a row of a tree stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    /// A frame.
    Frame(FrameId),
    /// A kernel, copy or call.
    Operation(Kind, NameId),
    /// The branches beside it that are left out.
    Rest,
}

impl Subject {
    /// A short form for people.
    pub fn label(self, catalog: &Catalog) -> String {
        match self {
            Subject::Frame(frame) => catalog.frame(frame).label(),
            Subject::Operation(kind, name) => operation_label(kind, name, catalog),
            Subject::Rest => "… other paths".to_owned(),
        }
    }
}

/// One row of a tree. Rows come in reading order: each is followed by its branches, heaviest first.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TreeRow {
    /// How many rows it lies below.
    pub depth: usize,
    /// What it stands for.
    pub subject: Subject,
    /// The query's metric, over all that lies at or below it, shown or not.
    pub value: u64,
    /// The operations or calls that count towards that.
    pub count: u64,
    /// It is the first of its siblings.
    pub first: bool,
    /// It is the last of its siblings.
    pub last: bool,
    /// The key of its [`super::Spread`], if it has one.
    pub group: Option<Group>,
    pub(crate) doubt: Doubt,
}

/// What was done of one kind and name from one shown path.
#[derive(Clone, Copy)]
struct Leaf {
    path: PathId,
    kind: Kind,
    name: NameId,
    weight: Weight,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    value: u64,
    count: u64,
    doubt: Doubt,
}

impl Weight {
    fn add(&mut self, more: Weight) {
        self.value.grow(more.value);
        self.count.grow(more.count);
        self.doubt.add(more.doubt);
    }

    /// A key that sorts the heaviest first.
    fn rank(&self) -> Reverse<(u64, u64)> {
        Reverse((self.value, self.count))
    }
}

struct Branch {
    subject: Subject,
    group: Option<Group>,
    weight: Weight,
    /// What goes on below it into branches that are not shown.
    rest: Weight,
    children: Vec<usize>,
}

type Route = Vec<(Subject, Option<Group>)>;

impl Analysis {
    /// The tree of the heaviest `paths` paths, from the outermost frames to the operations.
    pub fn top_down(&self, catalog: &Catalog, paths: usize) -> Vec<TreeRow> {
        let leaves = self.leaves(catalog);
        grow(&leaves, leaves.iter().take(paths), |leaf, route| {
            route.push((
                Subject::Operation(leaf.kind, leaf.name),
                Some(Group::At(leaf.path, leaf.kind, leaf.name)),
            ));
            let mut path = leaf.path;
            while let Some((parent, frame)) = catalog.split(path) {
                route.push((Subject::Frame(frame), Some(Group::Below(path))));
                path = parent;
            }
            route.reverse();
        })
    }

    /// The heaviest `operations` kernels, copies or calls, each with its heaviest `paths` paths, innermost first.
    pub fn bottom_up(&self, catalog: &Catalog, operations: usize, paths: usize) -> Vec<TreeRow> {
        let leaves = self.leaves(catalog);
        let mut totals = FxHashMap::<_, Weight>::default();
        leaves.iter().for_each(|leaf| totals.entry((leaf.kind, leaf.name)).or_default().add(leaf.weight));
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_unstable_by_key(|&(key, weight)| (weight.rank(), key));
        let mut room: FxHashMap<_, _> =
            totals.into_iter().take(operations).map(|(key, _)| (key, paths)).collect();
        let shown = leaves.iter().filter(|leaf| {
            room.get_mut(&(leaf.kind, leaf.name)).filter(|room| **room > 0).map(|room| *room -= 1).is_some()
        });
        grow(&leaves, shown, |leaf, route| {
            route.push((Subject::Operation(leaf.kind, leaf.name), Some(Group::Name(leaf.kind, leaf.name))));
            route.extend(catalog.outwards(leaf.path).map(|frame| (Subject::Frame(frame), None)));
        })
    }

    /// Every shown path with the operation that it ends in, heaviest first.
    pub fn paths(&self, catalog: &Catalog) -> impl Iterator<Item = (PathId, Kind, NameId)> + use<> {
        self.leaves(catalog).into_iter().map(|leaf| (leaf.path, leaf.kind, leaf.name))
    }

    fn leaves(&self, catalog: &Catalog) -> Vec<Leaf> {
        let mut weights = FxHashMap::<_, Weight>::default();
        for entry in &self.entries {
            let metrics = entry.metrics(Stage::Whole);
            let weight = Weight {
                value: self.query.metric.of(entry.kind, &metrics),
                count: metrics.count,
                doubt: Doubt::of(entry),
            };
            if weight.value > 0 {
                let path = if self.query.all_frames { entry.path } else { catalog.readable(entry.path) };
                weights.entry((path, entry.kind, entry.name)).or_default().add(weight);
            }
        }
        let leaves =
            weights.into_iter().map(|((path, kind, name), weight)| Leaf { path, kind, name, weight });
        let mut leaves: Vec<_> = leaves.collect();
        leaves.sort_unstable_by_key(|leaf| (leaf.weight.rank(), leaf.path, leaf.kind, leaf.name));
        leaves
    }
}

/// Builds the tree of the `shown` leaves only, then weighs it with all of them.
fn grow<'a>(
    all: &[Leaf],
    shown: impl Iterator<Item = &'a Leaf>,
    trace: impl Fn(&Leaf, &mut Route),
) -> Vec<TreeRow> {
    let none = Weight::default();
    let branch = |subject, group| Branch { subject, group, weight: none, rest: none, children: Vec::new() };
    let mut branches = vec![branch(Subject::Rest, None)];
    let mut edges = FxHashMap::default();
    let mut route = Route::new();
    for leaf in shown {
        trace(leaf, &mut route);
        route.drain(..).fold(0, |parent, (subject, group)| {
            *edges.entry((parent, subject)).or_insert_with(|| {
                let child = branches.len();
                branches.push(branch(subject, group));
                branches[parent].children.push(child);
                child
            })
        });
    }
    for leaf in all {
        trace(leaf, &mut route);
        let (mut at, mut left) = (0, route.len());
        for (subject, _) in route.drain(..) {
            let Some(&child) = edges.get(&(at, subject)) else { break };
            branches[child].weight.add(leaf.weight);
            (at, left) = (child, left - 1);
        }
        // A path that ends where others go on is a branch beside them too.
        if left > 0 || !branches[at].children.is_empty() {
            branches[at].rest.add(leaf.weight);
        }
    }
    flatten(&branches)
}

fn flatten(branches: &[Branch]) -> Vec<TreeRow> {
    let mut rows = Vec::new();
    let mut pending: Vec<(Option<usize>, TreeRow)> = Vec::new();
    let (mut open, mut depth) = (Some(0), 0);
    loop {
        if let Some(parent) = open.map(|index| &branches[index]) {
            let mut children = parent.children.clone();
            children.sort_by_key(|&child| branches[child].weight.rank());
            let shown = children.into_iter().map(|child| {
                (Some(child), branches[child].subject, branches[child].group, branches[child].weight)
            });
            let rest = (parent.rest.value > 0).then_some((None, Subject::Rest, None, parent.rest));
            let siblings: Vec<_> = shown.chain(rest).collect();
            for (at, &(index, subject, group, Weight { value, count, doubt })) in
                siblings.iter().enumerate().rev()
            {
                let (first, last) = (at == 0, at + 1 == siblings.len());
                pending.push((index, TreeRow { depth, subject, value, count, first, last, group, doubt }));
            }
        }
        let Some((index, row)) = pending.pop() else { return rows };
        (open, depth) = (index, row.depth + 1);
        rows.push(row);
    }
}
