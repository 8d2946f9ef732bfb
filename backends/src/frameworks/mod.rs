//! One folder for each framework that adds to the paths of its launches, under any vendor.

pub(crate) mod cupy;
pub(crate) mod nccl;
pub(crate) mod openmp;
mod pools;
mod sources;
pub(crate) mod torch;
pub(crate) mod xla;
