//! Finding the same operation on the same path in two profiles.

use warpath_format::{FrameKind, Kind};

use super::{Settings, Side};
use crate::analysis::Entry;
use crate::export::stack;
use crate::known::uncloned;
use crate::model::{Frame, Grow, Numbered, NumberedMap, Role};
use crate::text::file_name;

/// The paths of both profiles, in one tree.
pub(super) struct Matched {
    /// Each node's parent and frame. Node 0 is the root.
    nodes: Numbered<(usize, usize)>,
    /// How each frame is written.
    frames: Vec<String>,
    pub pairs: Vec<Pair>,
}

/// One operation on one path. Each array is for the first profile, then the second.
#[derive(Default)]
pub(super) struct Pair {
    node: usize,
    pub costs: [u64; 2],
    pub counts: [u64; 2],
    /// The cost and index of the costliest entry that it stands for.
    pub heaviest: [Option<(u64, usize)>; 2],
}

/// What of a frame survives a rebuild.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'a> {
    Named {
        is_range: bool,
        function: &'a str,
        file: Option<&'a str>,
    },
    /// Code with no symbol, by its library. The user's own program may have another name by now.
    Unnamed(Option<&'a str>),
}

impl Matched {
    pub(super) fn new(sides: [&Side; 2], settings: &Settings) -> Matched {
        let (mut tree, mut frames) = (Numbered::from_iter([(0, usize::MAX)]), Numbered::default());
        let mut pairs = NumberedMap::<(usize, Kind, _), Pair>::default();
        for (which, side) in sides.into_iter().enumerate() {
            let catalog = &side.catalog;
            let ids: Vec<_> =
                catalog.frames().iter().map(|frame| frames.insert_full(Identity::of(frame)).0).collect();
            let mut nodes = vec![0; catalog.paths().len()];
            for path in catalog.paths().filter(|&path| catalog.readable(path) == path) {
                let Some((parent, frame)) = catalog.split(path) else { continue };
                let (parent, id) = (nodes[parent.index()], ids[frame.index()]);
                // How many frames a stretch of unnamed code has depends on what was inlined.
                let continues = catalog.frame(frame).is_unnamed() && tree[parent].1 == id;
                nodes[path.index()] = if continues { parent } else { tree.insert_full((parent, id)).0 };
            }
            for (index, entry) in side.analysis.entries.iter().enumerate() {
                let sums = entry.metrics(settings.stage());
                let cost = settings.metric().of(entry.kind, &sums);
                if sums.count == 0 && cost == 0 {
                    continue;
                }
                let node = nodes[catalog.readable(entry.path).index()];
                let name = stack::operation(entry.kind, catalog.name(entry.name));
                // A line's samples are compared for each function that it was in, which may be folded out of the path.
                let callee = entry.lead.callee.map(|callee| catalog.name(callee));
                let pair = pairs
                    .entry((node, entry.kind, (name, callee)))
                    .or_insert(Pair { node, ..Pair::default() });
                pair.costs[which].grow(cost);
                pair.counts[which].grow(sums.count);
                pair.heaviest[which] = pair.heaviest[which].max(Some((cost, index)));
            }
        }
        let frames = frames.into_iter().map(Identity::label).collect();
        Matched { nodes: tree, frames, pairs: pairs.into_values().collect() }
    }

    /// A pair's path as a folded stack, which ends in its operation.
    pub(super) fn stack(&self, pair: &Pair, sides: [&Side; 2]) -> String {
        let outwards = std::iter::successors(Some(pair.node), |&node| Some(self.nodes[node].0));
        let nodes: Vec<_> = outwards.take_while(|&node| node != 0).collect();
        let mut text = String::new();
        nodes.iter().rev().for_each(|&node| stack::push(&mut text, &self.frames[self.nodes[node].1]));
        let (side, entry) = pair.example(sides);
        stack::push(&mut text, &stack::operation(entry.kind, side.catalog.name(entry.name)));
        stack::guard(&mut text);
        text
    }
}

impl Pair {
    /// Its costliest entry in the second profile or, if it went, in the first.
    pub(super) fn example<'a>(&self, sides: [&'a Side; 2]) -> (&'a Side, &'a Entry) {
        let which = usize::from(self.heaviest[1].is_some());
        let (_, index) = self.heaviest[which].expect("a pair is made for an entry");
        (sides[which], &sides[which].analysis.entries[index])
    }
}

impl<'a> Identity<'a> {
    fn of(frame: &'a Frame) -> Identity<'a> {
        if frame.is_unnamed() {
            return Identity::Unnamed(frame.module_name().filter(|_| frame.role != Role::Own));
        }
        let function =
            if frame.kind == FrameKind::Native { uncloned(&frame.function) } else { &frame.function };
        let file = frame.file.as_deref().map(file_name);
        Identity::Named { is_range: frame.kind == FrameKind::Range, function, file }
    }

    fn label(self) -> String {
        match self {
            Identity::Named { is_range: true, function, .. } => format!("[{function}]"),
            Identity::Named { function, file: Some(file), .. } => format!("{function} ({file})"),
            Identity::Named { function, .. } => function.to_owned(),
            Identity::Unnamed(module) => module.unwrap_or("<unnamed>").to_owned(),
        }
    }
}
