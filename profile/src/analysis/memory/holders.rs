//! Turns the cells that hold memory into [`Holding`]s, and works out what each one's memory is.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{Holder, Memory, Space};

use super::pools::Pools;
use super::uses::Holding;
use crate::known::{Category, Framework};
use crate::model::{Attributes, Catalog, Cell, Numbered, Phase, Process};

/// Describes the holders of one memory space of one process.
pub(super) struct Describer<'a> {
    catalog: &'a Catalog,
    process: &'a Process,
    space: Space,
    lasting: FxHashSet<u32>,
    pools: &'a Pools,
    attributes: &'a mut Numbered<Arc<Attributes>>,
    categories: FxHashMap<u32, Category>,
}

impl<'a> Describer<'a> {
    pub(super) fn new(
        catalog: &'a Catalog,
        process: &'a Process,
        memory: &Memory,
        pools: &'a Pools,
        attributes: &'a mut Numbered<Arc<Attributes>>,
    ) -> Self {
        let (space, lasting) = (memory.space(), memory.lasting.iter().copied().collect());
        Describer { catalog, process, space, lasting, pools, attributes, categories: FxHashMap::default() }
    }

    pub(super) fn holding(&mut self, &Holder { cell: id, bytes, count }: &Holder) -> Holding {
        let cell = &self.process.cells[id as usize];
        let flags = self.catalog.flags(cell.path);
        let cache = flags.framework.filter(|_| matches!(self.space, Space::Device | Space::Pinned));
        let has_category = self.space == Space::Tensors && flags.framework.is_some_and(Framework::is_pytorch);
        Holding {
            path: cell.path,
            name: cell.name,
            bytes,
            count,
            cache,
            is_pool: self.pools.at(self.catalog, cell.path).is_some(),
            category: has_category.then(|| self.category(id, cell)),
            growing: false,
            attributes: self.attributes.insert_full(cell.attributes.clone()).0,
        }
    }

    fn category(&mut self, id: u32, cell: &Cell) -> Category {
        let (catalog, is_lasting) = (self.catalog, self.lasting.contains(&id));
        // Until a first pass has ended, nothing can have outlasted one.
        let may_last = is_lasting || self.lasting.is_empty();
        *self.categories.entry(id).or_insert_with(|| {
            let mut frames = catalog.outwards(cell.path).map(|frame| catalog.frame(frame));
            let named =
                frames.find_map(|it| Category::beneath(&it.function, it.file.as_deref().unwrap_or("")));
            named.unwrap_or(match cell.attributes.phase {
                Some(Phase::Optimizer) if is_lasting => Category::OptimizerState,
                Some(Phase::Backward) if may_last => Category::Gradients,
                Some(Phase::Backward | Phase::Recompute) => Category::Activations,
                // Outside all layers, what lasts is data. What does not is on its way to a loss.
                Some(Phase::Forward) if cell.attributes.layer.is_some() || !may_last => Category::Activations,
                _ => Category::Other,
            })
        })
    }
}
