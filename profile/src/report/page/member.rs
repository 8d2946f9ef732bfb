//! An entry of the page's list of processes. It is one process or, in a large job, the sum of all after the first few.

use std::collections::BTreeMap;

use warpath_format::{Bin, Row, Space};

use super::cell::{CellKey, MergedCell, MergedCells};
use super::memory::{Ledger, Placing};
use crate::analysis::{Analyser, Query};
use crate::model::{Catalog, Cell, Device, Filter, Process, Selector, Thread, total};

/// The sums of one or more processes, on the time buckets of the first.
pub(super) struct Member {
    pub analyser: Analyser,
    /// Present if the filter chooses among paths. A choice of paths must not hide that something else has leaked.
    pub on_all_paths: Option<Analyser>,
    pub start_ns: u64,
    pub start_unix_ns: u64,
    /// The width of the buckets of `usage`, as a power of two.
    pub bucket_shift: u32,
    /// The width of the buckets of the cells' rows, which may be greater, as a power of two.
    pub row_shift: u32,
    pub threads: Vec<Thread>,
    /// Each device, and in how many of the processes it ran work.
    pub devices: Vec<(Device, u64)>,
    pub cells: MergedCells,
    /// Busy and idle time, by device and bucket.
    pub usage: BTreeMap<(usize, u64), [u64; 2]>,
    /// By space.
    pub memory: [Ledger; Space::ALL.len()],
    rows: usize,
    processes: usize,
}

impl Member {
    pub(super) fn new(first: &Process, filter: &Filter) -> Member {
        Member {
            analyser: Analyser::new(Query::of(filter), 1),
            on_all_paths: filter.limits_paths().then(|| Analyser::new(Query::of(&filter.on_all_paths()), 1)),
            start_ns: first.start_ns,
            start_unix_ns: first.start_unix_ns,
            bucket_shift: first.bucket_shift,
            row_shift: first.bucket_shift,
            threads: Vec::new(),
            devices: Vec::new(),
            cells: MergedCells::default(),
            usage: BTreeMap::new(),
            memory: Default::default(),
            rows: 0,
            processes: 0,
        }
    }

    pub(super) fn cells(&self) -> usize {
        self.cells.len()
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn absorb(&mut self, catalog: &Catalog, process: &Process, selector: &mut Selector) {
        self.analyser.add(catalog, process);
        if let Some(analyser) = &mut self.on_all_paths {
            analyser.add(catalog, process);
        }
        self.processes += 1;
        let threads: Vec<_> = process.threads.iter().map(|thread| self.thread(thread)).collect();
        let devices: Vec<_> = process.devices.iter().map(|device| self.device(device)).collect();
        let key = |cell: &Cell| CellKey {
            path: cell.path,
            kind: cell.kind,
            name: cell.name,
            shape: cell.shape,
            thread: threads[cell.thread],
            device: cell.device.map(|device| devices[device]),
            attributes: cell.attributes.clone(),
        };

        for cell in &process.cells {
            let rows = selector.rows(process, cell);
            if !rows.is_empty() && selector.has_cell(catalog, process, cell) {
                let bins = if selector.filter().limits_time() { &[] } else { process.bins(cell) };
                let merged = self.add_cell(process, key(cell), rows, bins);
                merged.add_flops(process, cell, total(rows.iter().map(|row| row.count)));
                merged.add_estimate(process, cell, rows);
            }
        }

        let filter = selector.filter();
        for usage in process.usage.chunk_by(|a, b| a.device == b.device) {
            let device = usage[0].device as usize;
            if !filter.has_device(&process.devices[device]) {
                continue;
            }
            self.devices[devices[device]].1 += 1;
            for usage in usage.iter().filter(|usage| filter.has_bucket(process, usage.bucket)) {
                let bucket = offset(self.start_ns, process, usage.bucket) >> self.bucket_shift;
                let [busy, idle] = self.usage.entry((devices[device], bucket)).or_default();
                (*busy, *idle) = (busy.saturating_add(usage.busy_ns), idle.saturating_add(usage.idle_ns));
            }
        }

        let filter = filter.clone();
        let mut placer = Placer { catalog, process, selector, cells: &mut self.cells, key };
        for memory in &process.memory {
            self.memory[memory.space() as usize].absorb(catalog, process, memory, &filter, &mut placer);
        }
    }

    /// Doubles the width of the cells' time buckets.
    pub(super) fn widen_rows(&mut self) {
        self.row_shift += 1;
        for cell in self.cells.values_mut() {
            cell.rows.iter_mut().for_each(|row| row.bucket >>= 1);
            merge_rows(&mut cell.rows);
        }
        self.rows = self.cells.values().map(|cell| cell.rows.len()).sum();
    }

    fn add_cell(&mut self, process: &Process, key: CellKey, rows: &[Row], bins: &[Bin]) -> &mut MergedCell {
        let cell = self.cells.entry(key).or_default();
        self.rows -= cell.rows.len();
        let bucket = |row: &Row| offset(self.start_ns, process, row.bucket).unbounded_shr(self.row_shift);
        cell.rows.extend(rows.iter().map(|row| Row { bucket: bucket(row), ..*row }));
        merge_rows(&mut cell.rows);
        self.rows += cell.rows.len();
        cell.bins.extend(bins);
        cell.bins.sort_by_key(|bin| bin.bin);
        cell.bins.dedup_by(|next, kept| {
            (next.bin == kept.bin).then(|| kept.count = kept.count.saturating_add(next.count)).is_some()
        });
        cell
    }

    /// The threads of merged processes are told apart by name alone.
    fn thread(&mut self, thread: &Thread) -> usize {
        if self.processes > 1
            && let Some(known) = self.threads.iter().position(|known| known.name == thread.name)
        {
            self.threads[known].tid = 0;
            return known;
        }
        self.threads.push(thread.clone());
        self.threads.len() - 1
    }

    fn device(&mut self, device: &Device) -> usize {
        self.devices.iter().position(|(known, _)| known == device).unwrap_or_else(|| {
            self.devices.push((device.clone(), 0));
            self.devices.len() - 1
        })
    }
}

/// Places the cells of one process that hold memory among a member's.
struct Placer<'a, K> {
    catalog: &'a Catalog,
    process: &'a Process,
    selector: &'a mut Selector,
    cells: &'a mut MergedCells,
    key: K,
}

impl<K: Fn(&Cell) -> CellKey> Placing for Placer<'_, K> {
    fn is_chosen(&mut self, cell: u32) -> bool {
        self.selector.has_cell(self.catalog, self.process, &self.process.cells[cell as usize])
    }

    fn place(&mut self, cell: u32) -> usize {
        let entry = self.cells.entry((self.key)(&self.process.cells[cell as usize]));
        let index = entry.index();
        entry.or_default();
        index
    }
}

/// How long after `start_ns` the middle of a process's bucket lies.
fn offset(start_ns: u64, process: &Process, bucket: u64) -> u64 {
    let span = process.bucket_span(bucket);
    span.start.midpoint(span.end).saturating_sub(start_ns)
}

fn merge_rows(rows: &mut Vec<Row>) {
    rows.sort_by_key(|row| row.bucket);
    rows.dedup_by(|next, kept| (next.bucket == kept.bucket).then(|| kept.add(next)).is_some());
}

#[cfg(test)]
mod tests {
    use crate::Profile;
    use crate::testing::Recorder;

    use warpath_format::Kind;

    use super::*;

    #[test]
    fn wider_buckets_keep_every_sum() {
        let dir = tempfile::tempdir().unwrap();
        let mut recorder = Recorder::new(1);
        let cell = recorder.cell(&["a.py:1 f"], Kind::Kernel, "k");
        [(0, 1), (1, 20), (5, 300)].into_iter().for_each(|(bucket, ns)| recorder.run(cell, bucket << 22, ns));
        recorder.write(dir.path()).unwrap();
        let (profile, filter) = (Profile::open(dir.path()).unwrap(), Filter::default());
        let mut member = Member::new(&profile.processes[0], &filter);
        member.absorb(&profile.catalog, &profile.processes[0], &mut Selector::new(&filter));
        member.widen_rows();
        let rows: Vec<_> =
            member.cells[0].rows.iter().map(|row| (row.bucket, row.count, row.gpu_ns)).collect();
        // The middle row holds only idle time.
        assert_eq!(
            (member.row_shift, member.rows(), rows),
            (23, 3, vec![(0, 2, 21), (1, 0, 0), (2, 1, 300)])
        );
    }
}
