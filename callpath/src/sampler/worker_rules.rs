//! How the caller tells the sampler which processes work for a thread that waits.

use crate::frame::FunctionName;

/// The Python functions by which a pool of worker processes is known.
#[derive(Clone, Copy, Debug)]
pub struct WorkerRules {
    /// The parent is inside this function while it waits for a worker's result.
    pub waits_in: FunctionName,
    /// A worker is inside this function all its life.
    pub lives_in: FunctionName,
    /// A worker is inside this function while it has a task.
    pub works_in: FunctionName,
}
