//! Counters and instruction samples without a GPU: the real runtime and NVIDIA's own knowledge of its chips, over a
//! simulated device or a recording of a real one. `program.cpp` has the planted figures.

mod counters;
#[allow(dead_code, unused_imports, reason = "the end-to-end tests use the rest")]
#[path = "../e2e/harness/mod.rs"]
mod harness;
mod instructions;
mod outputs;
mod recorded;
mod refusals;
mod stage;
