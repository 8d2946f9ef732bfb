//! A thread's open ranges, and their places on its call paths.
//!
//! A range becomes a frame just inside the function that holds it: the innermost one that is on both the path
//! that opened the range and the path of the call. So `main > [step] > forward > launch` reads as it was written,
//! whatever helper did the opening. A started range belongs to the whole process. On the other threads no function
//! holds it, so there it is the outermost frame.

use rustc_hash::FxHashMap;
use warpath_callpath::{Frame, NodeId, Paths};

use crate::channel::StartedRanges;
use crate::model::{HostTime, Name, Names};
use crate::name;

/// The most ranges that are frames at once. Deeper ones are only counted, so that their pops match.
const MAX_OPEN: usize = 256;
/// The most distinct range names on a thread. Names that count steps would otherwise fill the profile.
const MAX_NAMES: usize = 4096;
/// The caches below are emptied at this size.
const MAX_CACHED: usize = 1 << 17;

/// A stack of ranges that is pushed and popped apart from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain(pub u64);

/// What closes a range.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Closer {
    /// A pop of this domain, on the same thread. `holds` says that the range keeps recording on.
    Pop { domain: Domain, holds: bool },
    /// The end of the started range with this id, on any thread.
    End(u64),
}

impl Closer {
    fn pops(self, wanted: Domain) -> bool {
        matches!(self, Closer::Pop { domain, .. } if domain == wanted)
    }
}

pub(super) struct Open {
    pub(super) closer: Closer,
    pub(super) name: Name,
    /// The path that opened it, without ranges.
    site: NodeId,
    /// The path that its own time is charged to.
    pub(super) node: NodeId,
    pub(super) start: HostTime,
    /// A number from [`Stacks`], which identifies this range together with all that were open before it.
    stack: u64,
}

#[derive(Default)]
pub(crate) struct OpenRanges {
    open: Vec<Open>,
    /// How many of them wait for an end rather than a pop.
    started: usize,
    /// How many more ranges have been pushed without being kept, for each domain that has any.
    too_deep: Vec<(Domain, u32)>,
    /// The ids and names of the ranges that other threads have started, oldest first and each name once.
    foreign: Vec<(u64, Name)>,
    /// The number from [`Stacks`] that identifies `foreign`, or 0 if that is empty.
    foreign_stack: u64,
    /// What [`StartedRanges::changes`] was when the started ranges were last read.
    changes_seen: u64,
    names: Names,
    stacks: Stacks,
    /// Caches a path with its ranges put in, by the stack of ranges and the bare path.
    spliced: FxHashMap<(u64, NodeId), NodeId>,
}

impl OpenRanges {
    pub(crate) fn name(&mut self, text: &[u8]) -> Name {
        self.names.get_within(text, MAX_NAMES).unwrap_or(name!("<other ranges>"))
    }

    pub(crate) fn depth(&self, domain: Domain) -> u32 {
        let unkept = self.too_deep_at(domain).map_or(0, |at| self.too_deep[at].1);
        self.open.iter().filter(|open| open.closer.pops(domain)).count() as u32 + unkept
    }

    fn too_deep_at(&self, domain: Domain) -> Option<usize> {
        self.too_deep.iter().position(|&(known, _)| known == domain)
    }

    /// How many ranges wait for a pop.
    pub(super) fn pushed(&self) -> u64 {
        (self.open.len() - self.started) as u64
            + self.too_deep.iter().map(|&(_, count)| u64::from(count)).sum::<u64>()
    }

    /// Forgets the ranges of a thread that has ended, and says how many of those that it pushed kept recording on.
    pub(super) fn clear(&mut self) -> usize {
        (self.started, self.changes_seen) = (0, 0);
        self.too_deep.clear();
        self.open.drain(..).filter(|open| matches!(open.closer, Closer::Pop { holds: true, .. })).count()
    }

    /// Opens a range at the path `site`, and gives its node, name and start. A range that lies too deep or has no site is
    /// only counted, and so are all ranges inside it.
    pub(super) fn open(
        &mut self,
        closer: Closer,
        text: &[u8],
        site: Option<NodeId>,
        paths: &mut Paths,
        started: &StartedRanges,
    ) -> Option<(NodeId, Name, HostTime)> {
        let outer = site.map(|site| self.apply(site, paths, started));
        let Some((site, outer)) =
            site.zip(outer).filter(|_| self.open.len() < MAX_OPEN && self.too_deep.is_empty())
        else {
            if let Closer::Pop { domain, .. } = closer {
                match self.too_deep_at(domain) {
                    Some(at) => self.too_deep[at].1 += 1,
                    None => self.too_deep.push((domain, 1)),
                }
            }
            return None;
        };
        let name = self.name(text);
        let node = paths.child(outer, Frame::Label(name.text()));
        let start = HostTime::now();
        self.started += usize::from(matches!(closer, Closer::End(_)));
        self.open.push(Open { closer, name, site, node, start, stack: 0 });
        self.renumber_from(self.open.len() - 1);
        Some((node, name, start))
    }

    /// `None` if no range of the domain is open; `Some(None)` if the newest was too deep to be kept.
    pub(super) fn pop(&mut self, domain: Domain) -> Option<Option<Open>> {
        if let Some(at) = self.too_deep_at(domain) {
            self.too_deep[at].1 -= 1;
            self.too_deep.retain(|&(_, count)| count > 0);
            return Some(None);
        }
        let index = self.open.iter().rposition(|open| open.closer.pops(domain))?;
        let open = self.open.remove(index);
        self.renumber_from(index);
        Some(Some(open))
    }

    /// The path `node`, with the open ranges in their places.
    #[inline(always)]
    pub(super) fn apply(&mut self, node: NodeId, paths: &mut Paths, started: &StartedRanges) -> NodeId {
        if started.changes() != self.changes_seen {
            self.follow(started);
        }
        match self.open.last().map_or(self.foreign_stack, |open| open.stack) {
            0 => node,
            stack => self.apply_stack(stack, node, paths),
        }
    }

    #[inline(never)]
    fn apply_stack(&mut self, stack: u64, node: NodeId, paths: &mut Paths) -> NodeId {
        if let Some(&spliced) = self.spliced.get(&(stack, node)) {
            return spliced;
        }
        if self.spliced.len() >= MAX_CACHED {
            self.spliced.clear();
        }
        let spliced = splice(&self.foreign, &self.open, node, paths);
        self.spliced.insert((stack, node), spliced);
        spliced
    }

    /// Catches up with the ranges that have been started and ended.
    #[inline(never)]
    fn follow(&mut self, started: &StartedRanges) {
        self.changes_seen = started.changes();
        let before = self.open.len();
        self.open.retain(|open| !matches!(open.closer, Closer::End(id) if !started.is_open(id)));
        self.started -= before - self.open.len();

        self.foreign.clear();
        for (id, name) in started.open() {
            if self.open.iter().any(|open| open.name == name && matches!(open.closer, Closer::End(_))) {
                continue;
            }
            match self.foreign.iter_mut().find(|(_, known)| *known == name) {
                Some((oldest, _)) => *oldest = id.min(*oldest),
                None => self.foreign.push((id, name)),
            }
        }
        self.foreign.sort_unstable_by_key(|&(id, _)| id);
        self.foreign_stack =
            self.foreign.iter().fold(0, |below, &(_, name)| self.stacks.number(below, name, NodeId::ROOT));
        self.renumber_from(0);
    }

    fn renumber_from(&mut self, first: usize) {
        let mut below = first.checked_sub(1).map_or(self.foreign_stack, |index| self.open[index].stack);
        for open in &mut self.open[first..] {
            open.stack = self.stacks.number(below, open.name, open.site);
            below = open.stack;
        }
    }
}

/// Numbers for stacks of ranges, from 1. No number ever stands for two different stacks.
#[derive(Default)]
struct Stacks {
    numbers: FxHashMap<(u64, Name, NodeId), u64>,
    count: u64,
}

impl Stacks {
    /// The number of the stack `below` with one more range on it.
    fn number(&mut self, below: u64, name: Name, site: NodeId) -> u64 {
        // `entry` would make room even for a key that is there.
        self.numbers.get(&(below, name, site)).copied().unwrap_or_else(|| {
            if self.numbers.len() >= MAX_CACHED {
                self.numbers.clear();
            }
            self.count += 1;
            self.numbers.insert((below, name, site), self.count);
            self.count
        })
    }
}

/// Builds the path that `node` has once the ranges are put in as frames.
#[cold]
fn splice(foreign: &[(u64, Name)], ranges: &[Open], node: NodeId, paths: &mut Paths) -> NodeId {
    let path = frames(node, paths);
    let mut places: Vec<usize> = ranges.iter().map(|open| place(&frames(open.site, paths), &path)).collect();
    // An inner range that outlives the function that opened it pulls the outer ones up with it.
    for index in (1..places.len()).rev() {
        places[index - 1] = places[index - 1].min(places[index]);
    }
    let mut labels = places.into_iter().zip(ranges).peekable();
    let mut frames = path.into_iter();
    let mut node =
        foreign.iter().fold(NodeId::ROOT, |node, (_, name)| paths.child(node, Frame::Label(name.text())));
    for depth in 0.. {
        while let Some((_, open)) = labels.next_if(|&(place, _)| place == depth) {
            node = paths.child(node, Frame::Label(open.name.text()));
        }
        let Some(frame) = frames.next() else { break };
        node = paths.child(node, frame);
    }
    node
}

/// How many frames of `path` lie outside a range that was opened at `site`.
fn place(site: &[Frame], path: &[Frame]) -> usize {
    let shared = site.iter().zip(path).take_while(|(one, other)| one == other).count();
    let on_one_python_line = matches!(path[..shared].last(), Some(Frame::Python { .. }));
    // Two frames with the same callers are, but for the cases below, two places in one function.
    let one_function = match (site.get(shared), path.get(shared)) {
        (Some(Frame::Python { function: one, .. }), Some(Frame::Python { function: other, .. })) => {
            one == other
        }
        (Some(Frame::Native { module: one, .. }), Some(Frame::Native { module: other, .. })) => {
            one == other && !on_one_python_line
        }
        _ => false,
    };
    shared + usize::from(one_function)
}

/// The frames of a path, outermost first.
fn frames(node: NodeId, paths: &Paths) -> Vec<Frame> {
    let mut frames = Vec::from_iter(node.outwards(paths.nodes()).map(|(_, node)| node.frame.clone()));
    frames.reverse();
    frames
}
