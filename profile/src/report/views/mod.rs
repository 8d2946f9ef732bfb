//! The views of `warpath report`. Each file adds the methods of one to the report.

mod branches;
mod by_rank;
mod counters;
mod holders;
mod idle;
mod kernels;
mod layers;
mod lines;
mod memory;
mod operators;
mod ranks;
mod remarks;
mod stages;
mod summary;
mod trees;
