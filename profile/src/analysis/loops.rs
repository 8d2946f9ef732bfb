//! Finding the loops that hold a process's time.
//!
//! A site is a place that launches one kernel or copy. It repeats from where it reaches half of its later rate, so a
//! first iteration that compiles is left out. Sites that repeat at the same time make up one loop.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use warpath_format::Kind;

use super::entry::{MANY_COPIES, SMALL_COPY_BYTES};
use crate::known::Cause;
use crate::model::{Catalog, Cell, Grow, NumberedMap, PathId, Process, Role, total};

/// A site repeats only if it is active in this many time buckets.
const MIN_BUCKETS: usize = 4;
/// A site with fewer operations than this repeats only if they are evenly spaced.
const MANY_OPERATIONS: u64 = 10;
/// The first loop lasts at least this part of the longest, and the last loop that part. Start-up has more that looks like a loop.
const FIRST_SHARE: u64 = 5;
const LAST_SHARE: u64 = 10;

/// A stretch in which some sites repeat.
pub(super) struct Repetition {
    pub buckets: Range<u64>,
    /// Never empty.
    sites: Vec<Site>,
}

struct Site {
    path: PathId,
    /// Its cells, which differ in their launch sizes, threads and devices.
    cells: usize,
    /// From its onset on. Never empty.
    beats: Vec<Beat>,
    gpu_ns: u64,
    /// It copies or fills, and not in the many small pieces that are a problem of their own.
    only_moves: bool,
}

/// A site's operations in one time bucket.
#[derive(Clone, Copy)]
struct Beat {
    bucket: u64,
    count: u64,
}

/// The loops that hold a process's time, in order. They do not overlap.
pub(super) fn find(process: &Process, catalog: &Catalog) -> Vec<Repetition> {
    let mut loops = join(repeating_sites(process, catalog));
    loops.dedup_by(|next, kept| kept.goes_on_as(next, process, catalog).then(|| kept.absorb(next)).is_some());
    // Data that is moved with no kernel between is being loaded or saved.
    if !loops.iter().all(Repetition::only_moves) {
        loops.retain(|it| !it.only_moves());
    }
    loops.iter_mut().for_each(Repetition::skip_slow_start);
    let longest = loops.iter().map(Repetition::length).max().unwrap_or(0);
    let is_major = |it: &Repetition, share| it.length() >= longest.div_ceil(share);
    loops.truncate(loops.iter().rposition(|it| is_major(it, LAST_SHARE)).map_or(0, |last| last + 1));
    let is_rehearsal = |index: usize| {
        let (it, later) = (&loops[index], &loops[index + 1..]);
        later.iter().any(|later| it.tunes_for(later))
            || later.iter().any(|later| later.length() >= it.length() / 2)
                && it.mostly_compiles(process, catalog)
    };
    let first = (0..loops.len()).find(|&index| is_major(&loops[index], FIRST_SHARE) && !is_rehearsal(index));
    loops.drain(..first.unwrap_or(0));
    loops
}

fn repeating_sites(process: &Process, catalog: &Catalog) -> Vec<Site> {
    // Tuning, and loading or saving a model tensor by tensor, are no loops of the program's.
    let is_work = |cell: &&Cell| {
        let doing = catalog.flags(cell.path).doing;
        let is_chore =
            doing.handles_weights || matches!(doing.cause, Some(Cause::Checkpoint | Cause::Compile));
        cell.kind.is_device_work() && !is_chore
    };
    let mut sites = NumberedMap::<_, Vec<&Cell>>::default();
    for cell in process.cells.iter().filter(is_work) {
        let key = (cell.path, cell.kind, cell.name, Arc::as_ptr(&cell.attributes));
        sites.entry(key).or_default().push(cell);
    }
    sites.values().filter_map(|cells| Site::repeating(process, cells)).collect()
}

/// Joins the sites whose stretches overlap. One loop may end in the bucket in which the next begins.
fn join(mut sites: Vec<Site>) -> Vec<Repetition> {
    sites.sort_by_key(|site| site.buckets().start);
    let mut loops = Vec::<Repetition>::new();
    for site in sites {
        let end = loops.last().map_or(0, |last| last.buckets.end);
        match loops.last_mut() {
            Some(last) if site.buckets().start + 1 < end => {
                last.buckets.end = end.max(site.buckets().end);
                last.sites.push(site);
            }
            _ => loops.push(Repetition {
                buckets: site.buckets().start.max(end)..site.buckets().end,
                sites: vec![site],
            }),
        }
    }
    loops
}

impl Repetition {
    fn length(&self) -> u64 {
        self.buckets.end - self.buckets.start
    }

    /// How many cells repeat in it.
    pub(super) fn cells(&self) -> usize {
        self.sites.iter().map(|site| site.cells).sum()
    }

    /// The path of the site with the most GPU time.
    pub(super) fn heaviest(&self) -> PathId {
        self.sites.iter().max_by_key(|site| site.gpu_ns).map_or(PathId::ROOT, |site| site.path)
    }

    fn only_moves(&self) -> bool {
        self.sites.iter().all(|site| site.only_moves)
    }

    /// Whether the next loop is this one again, from the same lines of the user's, with kernels that were compiled anew.
    fn goes_on_as(&self, next: &Repetition, process: &Process, catalog: &Catalog) -> bool {
        let between = self.buckets.end - 1..=next.buckets.start;
        let mut builds =
            process.cells.iter().filter(|cell| cell.kind == Kind::Build).flat_map(|cell| process.rows(cell));
        let own = |it: &Repetition| {
            catalog.outwards(it.heaviest()).filter(|&frame| catalog.frame(frame).role == Role::Own)
        };
        own(self).next().is_some()
            && own(self).eq(own(next))
            && builds.any(|row| between.contains(&row.bucket))
    }

    fn absorb(&mut self, next: &mut Repetition) {
        self.buckets.end = next.buckets.end;
        self.sites.append(&mut next.sites);
    }

    /// Some sites get going while the first iteration still pauses for others, so the regular ones decide together.
    fn skip_slow_start(&mut self) {
        let most = self.sites.iter().map(|site| site.beats.len()).max().unwrap_or(0);
        let is_regular = |site: &&Site| {
            let buckets = site.buckets();
            site.beats.len() >= most / 2 && buckets.end - buckets.start >= self.length() * 3 / 4
        };
        let beats = merged(self.sites.iter().filter(is_regular).flat_map(|site| site.beats.iter().copied()));
        let start = onset(&beats).map_or(0, |index| beats[index].bucket);
        self.buckets.start = self.buckets.start.max(start);
    }

    /// Whether the host spent most of it compiling, as in a warm-up that meets each shape for the first time.
    fn mostly_compiles(&self, process: &Process, catalog: &Catalog) -> bool {
        let compiles = |cell: &&Cell| {
            cell.kind == Kind::HostSample && catalog.flags(cell.path).doing.cause == Some(Cause::Compile)
        };
        let rows = process.cells.iter().filter(compiles).flat_map(|cell| process.rows(cell));
        let compiling_ns =
            total(rows.filter(|row| self.buckets.contains(&row.bucket)).map(|row| row.host_ns));
        compiling_ns >= (self.length() << process.bucket_shift) / 2
    }

    /// Whether it only tries other kernels for the calls of a longer loop, as a library does that tunes itself.
    fn tunes_for(&self, later: &Repetition) -> bool {
        let paths = || FxHashSet::from_iter(later.sites.iter().map(|site| site.path));
        self.length() < later.length()
            && paths().is_superset(&self.sites.iter().map(|site| site.path).collect())
    }
}

impl Site {
    fn buckets(&self) -> Range<u64> {
        self.beats[0].bucket..self.beats[self.beats.len() - 1].bucket + 1
    }

    /// `cells` is not empty.
    fn repeating(process: &Process, cells: &[&Cell]) -> Option<Site> {
        let rows = || cells.iter().flat_map(|cell| process.rows(cell)).filter(|row| row.count > 0);
        let beats = merged(rows().map(|row| Beat { bucket: row.bucket, count: row.count }));
        let (bytes, count) = (total(rows().map(|row| row.bytes)), operations(&beats));
        let beats = &beats[onset(&beats)?..];
        (operations(beats) >= MANY_OPERATIONS || is_even(beats)).then(|| Site {
            path: cells[0].path,
            cells: cells.len(),
            beats: beats.to_vec(),
            gpu_ns: total(rows().map(|row| row.gpu_ns)),
            only_moves: cells[0].kind != Kind::Kernel
                && (bytes / count >= SMALL_COPY_BYTES || count < MANY_COPIES),
        })
    }
}

/// One beat for each bucket, in order.
fn merged(beats: impl Iterator<Item = Beat>) -> Vec<Beat> {
    let mut beats: Vec<_> = beats.collect();
    beats.sort_by_key(|beat| beat.bucket);
    beats.dedup_by(|next, kept| (next.bucket == kept.bucket).then(|| kept.count.grow(next.count)).is_some());
    beats
}

fn operations(beats: &[Beat]) -> u64 {
    total(beats.iter().map(|beat| beat.count))
}

/// Whether no gap is over twice as long as another, give or take a bucket.
fn is_even(beats: &[Beat]) -> bool {
    let gaps = || beats.windows(2).map(|pair| pair[1].bucket - pair[0].bucket);
    gaps().max() <= gaps().min().map(|least| 2 * least + 1)
}

/// The beat at which a site lags furthest behind half the rate of its later half. `None` if it has too few.
fn onset(beats: &[Beat]) -> Option<usize> {
    let candidates = &beats[..=beats.len().checked_sub(MIN_BUCKETS)?];
    let (first, last) = (beats[0].bucket, beats[beats.len() - 1].bucket);
    let middle = first.midpoint(last);
    let late = &beats[beats.partition_point(|beat| beat.bucket < middle)..];
    let half_rate = operations(late) as f64 / (last + 1 - middle) as f64 / 2.0;
    let (all, mut done, mut best) = (operations(beats), 0, (0.0, 0));
    for (index, beat) in candidates.iter().enumerate() {
        let lag = half_rate * (beat.bucket - first) as f64 - done as f64;
        // Once a quarter of the loop has run, a pause is a pause in the loop.
        if lag > best.0 && done < all / 4 {
            best = (lag, index);
        }
        done.grow(beat.count);
    }
    Some(best.1)
}
