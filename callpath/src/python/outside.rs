//! Reads the Python frames of another process that runs the same interpreter as this one.
//!
//! That process goes on running, so any pointer may be stale. Nothing that is read is followed in this process.

use super::frames::{self, Head, RawStep};
use super::interpreter::Interpreter;
use super::names::Names;
use crate::frame::Frame;
use crate::memory::Memory;

/// Shows `visit` the frames of the thread with this `state`, innermost first, for as long as it returns true.
pub(crate) fn visit_frames(
    Interpreter { layout, .. }: &Interpreter,
    state: u64,
    (names, memory): (&mut Names, &mut impl Memory),
    mut visit: impl FnMut(Frame) -> bool,
) -> Option<()> {
    let mut steps: Vec<RawStep> = Vec::new();
    frames::walk(layout, Head::read(layout, state, memory)?, memory, |step, _| steps.push(step))?;
    for step in steps.into_iter().filter(|step| step.code != 0) {
        // The type may have another address than it has here.
        if layout.is_code_type(layout.type_of(step.code, memory)?, memory)?
            && let Some(frame) = names.frame(layout, step, memory)?
            && !visit(frame)
        {
            break;
        }
    }
    Some(())
}
