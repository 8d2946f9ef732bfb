//! What the frames on a path say that its thread is doing, when it is not launching.

use warpath_format::{FrameKind, marker};

use super::Frame;
use crate::known::causes::{
    awaits_condition, awaits_event, handles_weights, has_workers, is_parking_place, manages_memory,
};
use crate::known::{Cause, is_interpreter, is_runtime};

/// What one frame or a whole path says.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Doing {
    /// The outermost well-known reason to be here. It holds for the user's code below it too, such as a data set's.
    pub cause: Option<Cause>,
    /// The path enters a data loader that has worker processes.
    pub has_workers: bool,
    /// The path goes on into one of those processes.
    pub in_worker: bool,
    /// The path enters code that initialises, loads or moves a model's weights.
    pub handles_weights: bool,
    /// The path enters a driver's function that allocates or frees.
    pub manages_memory: bool,
    /// The thread waits for another thread, or for an event.
    pub is_blocked: bool,
    /// The thread waits where only a thread with nothing to do does.
    pub is_parked: bool,
    /// The innermost frame is Python, or the interpreter's own code.
    pub in_interpreter: bool,
    /// The innermost frame waits on a condition variable.
    awaits_condition: bool,
}

impl Doing {
    pub(super) fn of(frame: &Frame) -> Doing {
        let (function, module) = (&*frame.function, frame.module.as_deref().unwrap_or(""));
        match frame.kind {
            FrameKind::Python => Doing {
                cause: Cause::of_python(function, frame.file.as_deref().unwrap_or("")),
                handles_weights: handles_weights(function, frame.file.as_deref().unwrap_or("")),
                has_workers: has_workers(function),
                in_interpreter: true,
                ..Doing::default()
            },
            FrameKind::Native => Doing {
                cause: Cause::of_native(function),
                manages_memory: manages_memory(function),
                is_blocked: is_runtime(module) && awaits_event(function),
                is_parked: is_parking_place(function),
                in_interpreter: is_interpreter(module),
                awaits_condition: awaits_condition(function),
                ..Doing::default()
            },
            _ => Doing { in_worker: frame.is_marker(marker::WORKER_PROCESS), ..Doing::default() },
        }
    }

    /// What this path says with one more frame at its end.
    pub(super) fn then(self, frame: Doing) -> Doing {
        let gil = (self.in_interpreter && frame.awaits_condition).then_some(Cause::Gil);
        Doing {
            cause: self.cause.or(frame.cause).or(gil),
            has_workers: self.has_workers || frame.has_workers,
            handles_weights: self.handles_weights || frame.handles_weights,
            manages_memory: self.manages_memory || frame.manages_memory,
            in_worker: self.in_worker || frame.in_worker,
            is_blocked: self.is_blocked || frame.is_blocked,
            is_parked: self.is_parked || frame.is_parked,
            ..frame
        }
    }
}
