//! Extends what was seen of operators' inputs and FLOPs to the launches for which they were not seen.
//!
//! By default the runtime sees the inputs of a small share of the launches, and counts those in cells of their own. Each
//! other cell is compared with the seen ones that are most like it. If those always had the same inputs, it gets them too.
//! Otherwise its inputs stay unknown, and its FLOPs are an estimate.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{FlopSum, FrameKind, Kind, Recording, Shape};

use crate::known::Class;
use crate::model::{
    Attributes, Catalog, Cell, Flops, FrameId, Layer, Missing, MissingKind, NameId, PathId, Phase, total,
};
use crate::text;

/// Where shapes are known to vary, a launch's inputs count as constant only once they were the same this often.
const SIGHTINGS_TO_TRUST: u64 = 4;
/// With fewer random samples than this, their mean says little, and FLOPs are scaled by time and not by count.
const SAMPLES_FOR_A_MEAN: u64 = 16;

/// One use of an operator in the program: a path without its native frames, and that path's layer, operator and phase.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Use(u32);

/// A set of cells that are alike. Each is larger than the one before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness {
    Launch(Use, PathId, NameId, Option<Shape>),
    Size(Use, NameId, Option<Shape>),
    Kernel(Use, NameId),
    Class(Use, Option<Class>),
}

/// What was seen of some cells.
#[derive(Default)]
struct Seen {
    /// The attributes of the first of them, and whether any other had different inputs.
    attributes: Arc<Attributes>,
    varies: bool,
    count: u64,
    all: FlopSum,
    samples: FlopSum,
}

impl Seen {
    fn add(&mut self, attributes: &Arc<Attributes>, count: u64, sums: &[FlopSum]) {
        if self.count == 0 {
            self.attributes = attributes.clone();
        }
        self.varies |= attributes.inputs.is_none() || attributes.inputs != self.attributes.inputs;
        // A window has cells that were seen only before it opened.
        self.count = self.count.saturating_add(count.max(1));
        sums.iter().for_each(|sum| self.all.add(sum));
        sums.iter().filter(|sum| sum.is_sample).for_each(|sum| self.samples.add(sum));
    }
}

/// Gives inputs and FLOPs to a process's cells, and says what could not be given. `is_seen` has an entry for each cell.
pub(super) fn extend(
    cells: &mut [Cell],
    is_seen: &[bool],
    recording: &Recording,
    catalog: &Catalog,
) -> Option<Missing> {
    let sum = |cell: &Cell, field: fn(&warpath_format::Row) -> u64| {
        total(recording.rows[cell.rows.clone()].iter().map(field))
    };
    let mut uses = Uses::default();
    let likenesses: Vec<_> = (cells.iter())
        .map(|cell| {
            let (&Cell { path, name, shape, .. }, used) = (cell, uses.of(cell, catalog));
            let class = Likeness::Class(used, cell.attributes.class);
            (
                used,
                [
                    Likeness::Launch(used, path, name, shape),
                    Likeness::Size(used, name, shape),
                    Likeness::Kernel(used, name),
                    class,
                ],
            )
        })
        .collect();

    let mut seen = FxHashMap::<Likeness, Seen>::default();
    // The inputs of a use vary if one of its native paths was seen with several, whatever the kernel or the launch size.
    let mut by_path = FxHashMap::<(Use, PathId), Seen>::default();
    for ((cell, id), (used, likenesses)) in
        cells.iter_mut().zip(0..).zip(&likenesses).filter(|((_, id), _)| is_seen[*id as usize])
    {
        let later = &recording.flop_sums[recording.flop_sums.partition_point(|sum| sum.cell < id)..];
        let (sums, count) =
            (&later[..later.partition_point(|sum| sum.cell == id)], sum(cell, |row| row.count));
        likenesses
            .iter()
            .for_each(|&likeness| seen.entry(likeness).or_default().add(&cell.attributes, count, sums));
        by_path.entry((*used, cell.path)).or_default().add(&cell.attributes, count, sums);
        let mut own = Seen::default();
        own.add(&cell.attributes, count, sums);
        cell.flops = scaled(own.all.flops, count, own.all.count, own.varies && count != own.all.count);
    }

    let unseen = || (0..is_seen.len()).filter(|&index| !is_seen[index]);
    let mut varying: FxHashSet<_> =
        by_path.iter().filter(|(_, seen)| seen.varies).map(|(&(used, _), _)| used).collect();
    // They also vary if a launch had a kernel or a size that was never seen.
    let is_new =
        |&index: &usize| cells[index].kind == Kind::Kernel && !seen.contains_key(&likenesses[index].1[1]);
    varying.extend(unseen().filter(is_new).map(|index| likenesses[index].0));
    // Few sightings may all fall into one step, so if any product's sizes change, those of all others are in doubt.
    let is_any_varying =
        by_path.iter().any(|((used, _), seen)| seen.all.flops > 0.0 && varying.contains(used));

    let mut uncounted = 0;
    for index in unseen() {
        let (cell, (used, likenesses)) = (&mut cells[index], &likenesses[index]);
        let (count, has_operator) = (sum(cell, |row| row.count), cell.attributes.operator.is_some());
        let steps = if cell.kind == Kind::Kernel && has_operator {
            4
        } else {
            2 * usize::from(cell.kind.is_device_work())
        };
        let Some((step, like)) = (0..steps).find_map(|step| Some((step, seen.get(&likenesses[step])?)))
        else {
            let has_flops =
                matches!(cell.attributes.class, Some(Class::Matmul | Class::Convolution | Class::Attention));
            let is_aten =
                cell.attributes.operator.as_ref().is_some_and(|operator| operator.starts_with("aten::"));
            uncounted = total([uncounted, if has_flops && is_aten { count } else { 0 }]);
            continue;
        };
        let (is_same_size, varies) = (step < 2, varying.contains(used));
        let is_constant =
            is_same_size && !like.varies && (like.count >= SIGHTINGS_TO_TRUST || !varies && !is_any_varying);
        // The first launches of a run are all seen, and may be unlike the rest, so random samples serve better.
        let basis = if like.samples.count != 0 && !is_constant { like.samples } else { like.all };
        if is_constant {
            cell.attributes = like.attributes.clone();
        }
        let by_count = is_constant
            || is_same_size && (!varies && !like.varies || like.samples.count >= SAMPLES_FOR_A_MEAN);
        cell.flops = match by_count || basis.gpu_ns == 0 {
            true => scaled(basis.flops, count, basis.count, !is_constant),
            false => scaled(basis.flops, sum(cell, |row| row.gpu_ns), basis.gpu_ns, true),
        };
    }
    (uncounted != 0).then(|| {
        let sentence = format!(
            "Products, convolutions and attention whose inputs were never seen have no FLOPs: {} kernels. Run with -e shapes to see them all.",
            text::count(uncounted)
        );
        Missing::new(MissingKind::Inputs, sentence)
    })
}

/// The FLOPs of `amount`, where `basis` had `flops`.
fn scaled(flops: f64, amount: u64, basis: u64, estimated: bool) -> Option<Flops> {
    let total = flops / basis as f64 * amount as f64;
    (total > 0.0 && total.is_finite()).then_some(Flops { total, estimated })
}

#[derive(Default)]
struct Uses {
    /// Numbers for paths without their native frames, from 1: by the recorded path, and by parent and frame.
    by_path: FxHashMap<PathId, u32>,
    children: FxHashMap<(u32, FrameId), u32>,
    all: FxHashMap<UseKey, Use>,
}

/// A path's number, with its layer, operator and phase.
type UseKey = (u32, Option<Layer>, Option<Arc<str>>, Option<Phase>);

impl Uses {
    fn of(&mut self, cell: &Cell, catalog: &Catalog) -> Use {
        let (mut path, mut unnumbered) = (cell.path, Vec::new());
        while let Some((parent, frame)) = catalog.split(path).filter(|_| !self.by_path.contains_key(&path)) {
            unnumbered.push((path, frame));
            path = parent;
        }
        let mut number = self.by_path.get(&path).copied().unwrap_or(0);
        for (path, frame) in unnumbered.into_iter().rev() {
            if catalog.frame(frame).kind != FrameKind::Native {
                let next = self.children.len() as u32 + 1;
                number = *self.children.entry((number, frame)).or_insert(next);
            }
            self.by_path.insert(path, number);
        }
        let (Attributes { layer, operator, phase, .. }, next) =
            (&*cell.attributes, Use(self.all.len() as u32));
        *self.all.entry((number, layer.clone(), operator.clone(), *phase)).or_insert(next)
    }
}

/// Moves the figures of cells that are now alike in every way into the first of them. The others stay, with no figures,
/// since the timeline names them.
pub(super) fn merge_equal(cells: &mut [Cell], recording: &mut Recording) {
    let mut firsts = FxHashMap::default();
    let mut targets = Vec::with_capacity(cells.len());
    for index in 0..cells.len() {
        let Cell { path, kind, name, thread, device, shape, pageable, ref attributes, .. } = cells[index];
        let key = (path, kind, name, thread, device, shape, pageable, Arc::as_ptr(attributes));
        let first = if kind.is_operation() { *firsts.entry(key).or_insert(index) } else { index };
        targets.push(first as u32);
        if let Some(more) = cells[index].flops.take_if(|_| first != index) {
            let sum = cells[first].flops.get_or_insert(Flops { total: 0.0, estimated: false });
            (sum.total, sum.estimated) = (sum.total + more.total, sum.estimated || more.estimated);
        }
        if let Some(more) = cells[index].estimate.take_if(|_| first != index) {
            cells[first].estimate.get_or_insert_default().add(&more);
        }
    }
    let rows = recording.rows.iter_mut().map(|row| &mut row.cell);
    let bins = recording.bins.iter_mut().map(|bin| &mut bin.cell);
    let sums = recording.counter_sums.iter_mut().map(|sum| &mut sum.cell);
    rows.chain(bins).chain(sums).for_each(|cell| *cell = targets[*cell as usize]);
    recording.compact();
}
