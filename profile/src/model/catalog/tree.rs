//! The catalog itself: one tree that holds the call paths of all processes, and a readable form of each.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpath_format::{FrameKind, Kind, marker};

use super::kernel_labels::KernelLabels;
use super::lead::Trail;
use super::named::Named;
use super::namesakes::Namesakes;
use super::ownership::Ownership;
use super::size::Size;
use super::{Frame, FrameId, FrameKey, Lead, NameId, PathFlags, PathId, Role};
use crate::known::is_interpreter;
use crate::model::numbered::Numbered;
use crate::text::short_name;

#[derive(Clone, Copy, Debug, Default)]
struct PathNode {
    parent: PathId,
    frame: FrameId,
    /// The same path without its attribute nodes.
    bare: PathId,
    readable: PathId,
    trail: Trail,
    flags: PathFlags,
    /// The bytes of all the path's frames, written out in full.
    spelled_bytes: u32,
}

/// The names, frames and call paths of all processes.
///
/// The tree holds each path as it was recorded, without its attribute nodes, and in its readable form. So a node may have no
/// cell at or below it.
#[derive(Debug)]
pub struct Catalog {
    names: Numbered<Arc<str>>,
    frames: Vec<Frame>,
    /// One for each frame.
    frame_flags: Vec<PathFlags>,
    frame_ids: FxHashMap<FrameKey, FrameId>,
    namesakes: Namesakes,
    kernel_labels: KernelLabels,
    nodes: Vec<PathNode>,
    children: FxHashMap<(PathId, FrameId), PathId>,
    pub(crate) size: Size,
    pub(crate) ownership: Ownership,
}

impl Catalog {
    pub(crate) fn new(named: Named) -> Catalog {
        let (names, frames, frame_flags, frame_ids, namesakes, kernel_labels, children, size) =
            Default::default();
        let (nodes, ownership) =
            (vec![PathNode::default()], Ownership { named, entry_package: None, has_script: false });
        let mut catalog = Catalog {
            names,
            frames,
            frame_flags,
            frame_ids,
            namesakes,
            kernel_labels,
            nodes,
            children,
            size,
            ownership,
        };
        catalog.intern_name("");
        catalog
    }

    /// The text of a name, demangled if it is a kernel's.
    pub fn name(&self, id: NameId) -> &str {
        &self.names[id.index()]
    }

    /// A kernel's short name, and where other kernels have that too, the words that tell it from them.
    pub(crate) fn kernel_label(&self, id: NameId) -> Option<&str> {
        self.kernel_labels.of(id, |id| self.name(id))
    }

    pub(crate) fn add_kernel(&mut self, id: NameId) {
        self.kernel_labels.add(id);
    }

    /// A frame.
    pub fn frame(&self, id: FrameId) -> &Frame {
        &self.frames[id.index()]
    }

    /// Every frame, in the order of their ids.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Every node of the tree, the root first and parents before their children.
    pub fn paths(&self) -> impl DoubleEndedIterator<Item = PathId> + ExactSizeIterator + use<> {
        (0..self.nodes.len() as u32).map(PathId)
    }

    /// A path's parent and its innermost frame; `None` for the root.
    pub fn split(&self, path: PathId) -> Option<(PathId, FrameId)> {
        let node = &self.nodes[path.index()];
        (path != PathId::ROOT).then_some((node.parent, node.frame))
    }

    /// A path's frames, from the innermost outwards.
    pub fn outwards(&self, path: PathId) -> impl Iterator<Item = FrameId> + '_ {
        std::iter::successors(self.split(path), |&(parent, _)| self.split(parent)).map(|(_, frame)| frame)
    }

    /// A path, and then each of its beginnings, down to the empty one.
    pub(crate) fn beginnings(&self, path: PathId) -> impl Iterator<Item = PathId> + '_ {
        std::iter::successors(Some(path), |&path| Some(self.split(path)?.0))
    }

    /// A path's frames, from the outermost inwards.
    pub fn path(&self, path: PathId) -> Vec<FrameId> {
        let mut frames: Vec<_> = self.outwards(path).collect();
        frames.reverse();
        frames
    }

    /// The path without its folded frames, and with only the first frame of each call into a native library.
    pub fn readable(&self, path: PathId) -> PathId {
        self.nodes[path.index()].readable
    }

    /// A recorded path without its attribute nodes, such as its layer.
    pub(crate) fn bare(&self, path: PathId) -> PathId {
        self.nodes[path.index()].bare
    }

    /// Where in the user's code a path comes from.
    pub fn lead(&self, path: PathId) -> Lead {
        self.nodes[path.index()].trail.lead
    }

    pub(crate) fn flags(&self, path: PathId) -> PathFlags {
        self.nodes[path.index()].flags
    }

    pub(super) fn is_glue(&self, frame: FrameId) -> bool {
        self.frame_flags[frame.index()].glue
    }

    /// The lead of a cell of this kind, which for a sample of the host has its callee too.
    pub(crate) fn lead_of(&self, path: PathId, kind: Kind) -> Lead {
        let callee = (kind == Kind::HostSample).then(|| self.callee(path)).flatten();
        Lead { callee: callee.and_then(|id| self.name_id(&self.frame(id).function)), ..self.lead(path) }
    }

    /// Whether a path's kernels were run alone to be counted exactly, so that their times stand apart.
    pub(crate) fn is_serialised(&self, path: PathId) -> bool {
        self.split(path).is_some_and(|(_, frame)| self.frame(frame).is_marker(marker::SERIALISED))
    }

    /// The bytes that a path and the operation at its end take when their frames and names are written out in full.
    pub(crate) fn spelled_bytes(&self, path: PathId, name: NameId) -> u64 {
        u64::from(self.nodes[path.index()].spelled_bytes) + self.size.of_name(name)
    }

    /// The library function that the innermost line of a path was in, such as `read` or `MPI_Wait`.
    fn callee(&self, path: PathId) -> Option<FrameId> {
        let below = self.outwards(path).map(|id| (id, self.frame(id)));
        below
            .take_while(|(_, frame)| frame.role != Role::Own && frame.kind != FrameKind::Python)
            .filter(|(_, frame)| frame.module.as_deref().is_some_and(|module| !is_interpreter(module)))
            .filter(|&(id, frame)| !frame.is_unnamed() && !self.is_glue(id))
            .last()
            .map(|(id, _)| id)
    }

    fn name_id(&self, text: &str) -> Option<NameId> {
        self.names.get_index_of(text).map(|index| NameId(index as u32))
    }

    pub(crate) fn intern_name(&mut self, text: &str) -> NameId {
        self.name_id(text).unwrap_or_else(|| {
            self.size.add_name(text);
            NameId(self.names.insert_full(text.into()).0 as u32)
        })
    }

    pub(crate) fn intern_frame(&mut self, key: FrameKey) -> FrameId {
        *self.frame_ids.entry(key).or_insert_with(|| {
            let text = |id: NameId| (id != NameId::default()).then(|| self.names[id.index()].clone());
            let mut frame = Frame {
                function: self.names[key.function.index()].clone(),
                file: text(key.file),
                line: (key.line != 0).then_some(key.line),
                module: text(key.module),
                kind: key.kind,
                role: Role::Library,
                shown_folder_bytes: 0,
            };
            frame.role = self.ownership.classify(&frame);
            self.size.add_frame(key);
            self.frame_flags.push(PathFlags::of(&frame));
            self.frames.push(frame);
            let id = FrameId(self.frames.len() as u32 - 1);
            self.namesakes.add(id, &mut self.frames);
            id
        })
    }

    pub(crate) fn intern_path(&mut self, parent: PathId, frame: FrameId) -> PathId {
        if let Some(&id) = self.children.get(&(parent, frame)) {
            return id;
        }
        let bare = self.bare(parent);
        if bare != parent || self.frame(frame).kind.is_attribute() {
            let bare =
                if self.frame(frame).kind.is_attribute() { bare } else { self.intern_path(bare, frame) };
            let spelled_bytes = self.size.add_path(self.nodes[parent.index()].spelled_bytes, frame);
            self.nodes.push(PathNode { parent, frame, spelled_bytes, ..self.nodes[bare.index()] });
            return *self.children.entry((parent, frame)).or_insert(PathId(self.nodes.len() as u32 - 1));
        }
        let above = self.nodes[self.launcher(parent, frame).index()];
        let id = PathId(self.nodes.len() as u32);
        let linked_in = self.is_linked_in(above.trail.lead, frame);
        let stays = linked_in || self.is_on_same_line(above.trail.lead, frame);
        let trail = if stays { above.trail } else { above.trail.follow(frame, self.frame(frame)) };
        let spelled_bytes = self.size.add_path(self.nodes[parent.index()].spelled_bytes, frame);
        let flags = self.flags(parent).then(self.frame_flags[frame.index()]);
        self.nodes.push(PathNode { parent, frame, bare: id, readable: id, trail, flags, spelled_bytes });
        self.children.insert((parent, frame), id);
        if !self.is_shown_below(above.readable, frame, linked_in) {
            self.nodes[id.index()].readable = above.readable;
        } else if above.readable != parent {
            self.nodes[id.index()].readable = self.intern_path(above.readable, frame);
        }
        id
    }

    /// A compiled kernel's path, ended with the first of its lines that is the user's own, or else the first that is worth showing.
    pub(crate) fn compiled_from(&mut self, path: PathId, sources: &[Frame]) -> PathId {
        let mut frame_of = |kind, function: &str, file: &str, line| {
            let (function, file) = (self.intern_name(function), self.intern_name(file));
            self.intern_frame(FrameKey { kind, function, file, line, module: NameId::default() })
        };
        let lines = sources.iter().map(|it| {
            frame_of(FrameKind::Python, &it.function, it.file.as_deref().unwrap_or(""), it.line.unwrap_or(0))
        });
        let (lines, joint): (Vec<_>, _) =
            (lines.collect(), frame_of(FrameKind::Marker, marker::COMPILED, "", 0));
        let with = |role| lines.iter().copied().find(|&line| self.frame(line).role == role);
        let line = with(Role::Own).or(with(Role::Library));
        line.map_or(path, |line| {
            [joint, line].into_iter().fold(path, |path, frame| self.intern_path(path, frame))
        })
    }

    /// Whether a frame has no source although the user's line above it, in the same module, has. It then belongs
    /// to a library that was linked in.
    fn is_linked_in(&self, above: Lead, frame: FrameId) -> bool {
        let frame = self.frame(frame);
        let has_source =
            |line: &Frame| line.role == Role::Own && line.file.is_some() && line.module == frame.module;
        frame.kind == FrameKind::Native
            && frame.file.is_none()
            && above.line.is_some_and(|id| has_source(self.frame(id)))
    }

    /// Whether a frame is a lambda or a comprehension on the line that already leads.
    pub(super) fn is_on_same_line(&self, above: Lead, frame: FrameId) -> bool {
        let frame = self.frame(frame);
        let is_same = |line: &Frame| (&line.file, line.line) == (&frame.file, frame.line);
        frame.kind == FrameKind::Python
            && frame.function.ends_with('>')
            && above.line.is_some_and(|id| is_same(self.frame(id)))
    }

    fn is_shown_below(&self, readable: PathId, frame: FrameId, linked_in: bool) -> bool {
        let frame = self.frame(frame);
        let above = self.split(readable).map(|(_, id)| self.frame(id));
        match frame.role {
            Role::Own if linked_in => above.is_none_or(|above| above.file.is_some()),
            Role::Library if frame.kind == FrameKind::Native => {
                above.is_none_or(|above| above.role == Role::Own || above.module != frame.module)
            }
            class => class != Role::Folded,
        }
    }

    /// `parent`, less its last frame if that is the host function which nvcc makes of a kernel. That function
    /// has the kernel's own name and line, and would otherwise hide the line that launched it.
    fn launcher(&self, parent: PathId, frame: FrameId) -> PathId {
        let Some((_, stub)) = self.frame(frame).function.split_once("__device_stub_") else { return parent };
        let Some((above, caller)) = self.split(parent) else { return parent };
        let caller = short_name(&self.frame(caller).function);
        let kernel = caller.split('<').next().and_then(|name| name.rsplit("::").next()).unwrap_or("");
        let wraps =
            stub.strip_prefix(kernel).is_some_and(|rest| rest.is_empty() || rest.starts_with(['<', '(']));
        if wraps || stub.contains(&format!("{}{kernel}", kernel.len())) { above } else { parent }
    }
}

impl Lead {
    /// What a row has before its leading line: the caller and a `>`, or nothing.
    pub(crate) fn caller_prefix(&self, catalog: &Catalog) -> String {
        self.caller.map(|caller| catalog.frame(caller).label() + " > ").unwrap_or_default()
    }

    /// The leading line and its tags, as in `model.py:88 forward [backward]`.
    pub fn label(&self, catalog: &Catalog) -> String {
        let mut label = self.line.map_or_else(|| "<library code>".to_owned(), |id| catalog.frame(id).label());
        if self.backward {
            label.push_str(" [backward]");
        }
        match self.replay.map(|id| catalog.frame(id)) {
            Some(_) if self.replay == self.line => label.push_str(" [graph]"),
            Some(frame) => {
                label += &format!(" [replayed at {}]", frame.location().unwrap_or_else(|| frame.label()));
            }
            None => {}
        }
        label
    }
}
