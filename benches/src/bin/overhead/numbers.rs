//! The figures that workloads and floors print.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

/// The `NAME=NUMBER` pairs of a line.
pub struct Numbers(BTreeMap<String, f64>);

impl Numbers {
    pub fn parse(line: &str) -> Numbers {
        let pairs = line.split_whitespace().filter_map(|word| word.split_once('='));
        Numbers(pairs.filter_map(|(name, number)| Some((name.to_owned(), number.parse().ok()?))).collect())
    }

    pub fn get(&self, name: &str) -> Result<f64> {
        self.0.get(name).copied().with_context(|| format!("no {name} among {:?}", self.0))
    }
}
