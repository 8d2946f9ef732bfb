//! The named functions that a path passes through below its leading line, by which that line's time can be split.

use warpath_format::FrameKind;

use super::{Catalog, Frame, FrameId, PathId, Role};
use crate::known::causes::waits_on_request;
use crate::known::{self, is_interpreter, is_runtime};
use crate::text::file_name;

impl Catalog {
    /// The libraries' functions below a path's leading line, from the outermost inwards, with no glue among them.
    ///
    /// Drivers, dispatchers and the C library say nothing about a launch. For a sample they say what the host was in, so
    /// the first function of each call into them is kept.
    pub(crate) fn descent(&self, path: PathId, is_sample: bool) -> Vec<&Frame> {
        let mut kept = Vec::new();
        let mut is_inside_system = false;
        for id in self.below_lead(path) {
            let frame = self.frame(id);
            let module = frame.module.as_deref().unwrap_or("");
            match frame.kind {
                _ if self.is_glue(id) || frame.is_unnamed() || is_interpreter(module) => {}
                // A library that calls back into the leading line is not where the time goes.
                FrameKind::Python if self.is_on_same_line(self.lead(path), id) => kept.clear(),
                FrameKind::Python => {
                    kept.extend((frame.role != Role::Folded).then_some(frame));
                    is_inside_system = false;
                }
                FrameKind::Native if frame.role == Role::Folded && !is_extension(frame, module) => {
                    kept.extend((is_sample && !is_inside_system).then_some(frame));
                    is_inside_system = true;
                }
                FrameKind::Native => {
                    kept.push(frame);
                    is_inside_system = false;
                }
                _ => {}
            }
        }
        kept
    }

    /// Whether the user's own line asks for the wait at the end of this path. If a library waits for its own reasons, or
    /// the program has no symbols, there is no line that the user could change.
    pub(crate) fn is_users_wait(&self, path: PathId) -> bool {
        let is_named = self.lead(path).line.is_some_and(|line| !self.frame(line).is_unnamed());
        let mut below = self.below_lead(path).into_iter().map(|id| self.frame(id));
        let library = below.find(|frame| {
            frame.role == Role::Library && matches!(frame.kind, FrameKind::Python | FrameKind::Native)
        });
        self.flags(path).own && is_named && library.is_none_or(|frame| waits_on_request(&frame.function))
    }

    /// The frames below the leading line, from the outermost inwards.
    fn below_lead(&self, path: PathId) -> Vec<FrameId> {
        let line = self.lead(path).line;
        let mut frames: Vec<_> = self.outwards(path).take_while(|&id| Some(id) != line).collect();
        frames.reverse();
        frames
    }
}

/// Whether a folded frame is a Python package's own native code, and no driver, dispatcher or standard header.
fn is_extension(frame: &Frame, module: &str) -> bool {
    let name = file_name(module);
    module.contains("-packages/")
        && !is_runtime(module)
        && !known::starts(name, |code| code.plumbing_modules)
        && !known::starts(name, |code| code.drivers)
        && !super::ownership::is_plumbing_source(&frame.function, frame.file.as_deref().unwrap_or(""))
}
