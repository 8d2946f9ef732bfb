//! Folded stacks: a line for each stack, with its weight.

use std::collections::BTreeMap;
use std::io;

use super::destination::Output;
use super::source::Source;
use super::stack::{self, Speller};
use crate::model::{Grow, Metric};

pub(super) fn write(source: &mut Source, metric: Metric, out: Output) -> io::Result<u64> {
    let mut weights = BTreeMap::<_, u64>::new();
    let catalog = source.read(|part| {
        let holders = (metric == Metric::Peak).then(|| part.holders());
        for operation in holders.as_ref().unwrap_or(&part.operations) {
            let (cell, weight) = (operation.cell, metric.of(operation.cell.kind, &operation.metrics));
            if weight > 0 {
                weights.entry((part.path(cell), cell.kind, cell.name)).or_default().grow(weight);
            }
        }
        Ok(())
    })?;
    let mut speller = Speller::default();
    for (&(path, kind, name), weight) in &weights {
        let mut line = speller.spell(&catalog, path);
        stack::push(&mut line, &stack::operation(kind, catalog.name(name)));
        stack::guard(&mut line);
        writeln!(out, "{line} {weight}")?;
    }
    Ok(weights.len() as u64)
}
