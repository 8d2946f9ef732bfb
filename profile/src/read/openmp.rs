//! Joining OpenMP workers to the line that opened their parallel region, where the runtime could not.
//!
//! The runtime misses a region that was already open when the process first used a GPU, as when each thread sets up a device
//! of its own. But the thread that opened the region runs it too, and its paths have the callers that the workers' lack.

use rustc_hash::{FxHashMap, FxHashSet};
use warpath_format::{FrameKind, marker};

use crate::known::{is_openmp, is_runtime};
use crate::model::{Catalog, Frame, FrameId, Missing, MissingKind, PathId, Process, total};

/// How a path enters a parallel region.
struct Entry {
    /// The line that opened the region; `None` on a worker that does not know it.
    opener: Option<PathId>,
    /// The frames inside the region, outermost first. There is at least one.
    inside: Vec<FrameId>,
}

/// Gives a worker's cell the callers of the thread that was seen at the same line of the region, if that came there by only
/// one path. It returns a warning about the operations that are left without callers.
pub(super) fn join_workers(catalog: &mut Catalog, process: &mut Process) -> Option<Missing> {
    let paths: FxHashSet<_> = process.cells.iter().map(|cell| cell.path).collect();
    let entries: FxHashMap<_, _> =
        paths.into_iter().filter_map(|path| Some((path, entry(catalog, path)?))).collect();
    let mut openers = FxHashMap::<FrameId, FxHashSet<PathId>>::default();
    for Entry { opener, inside } in entries.values() {
        openers.entry(inside[0]).or_default().extend(opener);
    }
    let mut orphans = Vec::new();
    for (index, cell) in process.cells.iter_mut().enumerate() {
        let Some(Entry { opener: None, inside }) = entries.get(&cell.path) else { continue };
        let candidates = &openers[&inside[0]];
        match candidates.iter().next() {
            Some(&only) if candidates.len() == 1 => {
                cell.path = inside.iter().fold(only, |path, &frame| catalog.intern_path(path, frame))
            }
            _ if cell.kind.is_device_work() => orphans.push(index),
            _ => {}
        }
    }
    Missing::counted(
        MissingKind::Paths,
        total(orphans.iter().flat_map(|&index| process.rows(&process.cells[index])).map(|row| row.count)),
        "operation",
        "OpenMP workers launched {} in parallel regions whose callers are not known, so those paths start at the region.",
    )
}

fn entry(catalog: &Catalog, path: PathId) -> Option<Entry> {
    let module_is = |test: fn(&str) -> bool, frame: &Frame| frame.module.as_deref().is_some_and(test);
    let frames = catalog.path(path);
    let first = frames.iter().position(|&id| module_is(is_openmp, catalog.frame(id)))?;
    let inside = first + frames[first..].iter().position(|&id| !module_is(is_openmp, catalog.frame(id)))?;
    // A thread that only waits in the run time is in no region's code.
    if module_is(is_runtime, catalog.frame(frames[inside])) {
        return None;
    }
    let starts_a_thread = |frame: &Frame| {
        module_is(is_runtime, frame) || frame.kind == FrameKind::Range || frame.is_marker(marker::WORKER)
    };
    let line = frames[..first].iter().rposition(|&id| !starts_a_thread(catalog.frame(id)));
    let opener = line.and_then(|line| catalog.beginnings(path).nth(frames.len() - 1 - line));
    Some(Entry { opener, inside: frames[inside..].to_vec() })
}
