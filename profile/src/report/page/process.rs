//! One of the page's processes, in columns.

use serde::Serialize;
use serde_json::{Value, json};
use warpath_format::{Space, bin_middle};

use super::cell::{MergedCells, MergedEstimate, MergedFlops};
use super::member::Member;
use super::memory::MemoryData;
use super::tables::{FIELDS, Interner};
use super::verdict::Verdict;
use crate::analysis::ProcessTotal;
use crate::model::{Catalog, Missing, MissingKind};
use crate::report::json::accounting;
use crate::text::{count, shown};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ProcessData {
    label: String,
    /// How many processes it stands for.
    merged: usize,
    host: String,
    command: String,
    state: &'static str,
    pub start: u64,
    pub end: u64,
    accounting: Value,
    pub verdict: Verdict,
    threads: Vec<String>,
    devices: Vec<Value>,
    usage: Vec<Usage>,
    usage_width: f64,
    row_width: f64,
    cells: Cells,
    rows: std::collections::BTreeMap<&'static str, Vec<u64>>,
    bins: Bins,
    device_memory: Option<MemoryData>,
    tensor_memory: Option<MemoryData>,
    pinned_memory: Option<MemoryData>,
    host_memory: Option<MemoryData>,
}

#[derive(Serialize)]
struct Usage {
    device: usize,
    bucket: u64,
    busy: u64,
    idle: u64,
}

/// A cell's rows and bins follow those of the cell before it; `rows` and `bins` say how many it has.
#[derive(Default, Serialize)]
struct Cells {
    path: Vec<usize>,
    operation: Vec<usize>,
    lead: Vec<usize>,
    shape: Vec<Option<usize>>,
    thread: Vec<usize>,
    device: Vec<Option<usize>>,
    attributes: Vec<usize>,
    flops: Vec<Option<MergedFlops>>,
    estimate: Vec<Option<Box<MergedEstimate>>>,
    rows: Vec<usize>,
    bins: Vec<usize>,
}

#[derive(Default, Serialize)]
struct Bins {
    middle: Vec<u64>,
    count: Vec<u64>,
}

impl ProcessData {
    pub(super) fn of(
        member: Member,
        catalog: &Catalog,
        interner: &mut Interner,
        missing: Vec<Missing>,
        evident: &[MissingKind],
    ) -> ProcessData {
        let analysis = member.analyser.finish(catalog, missing);
        let totals = &analysis.processes;
        let own = || analysis.missing.entries.iter().filter(|missing| missing.process.is_some());
        let lacks = |kind| own().any(|missing| missing.kind == kind);
        let common = |text: fn(&ProcessTotal) -> &str, otherwise: &str| match totals.split_first() {
            Some((first, rest)) if rest.iter().all(|other| text(other) == text(first)) => shown(text(first)),
            _ => otherwise.to_owned(),
        };
        let (cells, bins) = columns(&member.cells, interner);
        let rows = || member.cells.values().flat_map(|cell| &cell.rows).copied();
        let threads = member.threads.iter().map(|thread| match (thread.name.as_str(), thread.tid) {
            ("", 0) => "unknown thread".to_owned(),
            ("", tid) => format!("thread {tid}"),
            (name, 0) => shown(name),
            (name, tid) => format!("{} ({tid})", shown(name)),
        });
        // `uses` is the number of processes in which the device ran work.
        let devices = member.devices.iter().map(|(device, uses)| json!({"label": shown(&device.label()), "name": shown(&device.name), "uses": uses}));
        let ends = totals.iter().map(|total| total.start_ns.saturating_add(total.elapsed_ns));
        let usage = member.usage.iter();
        let [device_memory, host_memory, pinned_memory, tensor_memory] = member.memory;
        let on_all_paths = member.on_all_paths.map(|analyser| analyser.finish(catalog, Vec::new()));
        let mut memory = |space, ledger| {
            MemoryData::of(space, ledger, on_all_paths.as_ref().unwrap_or(&analysis), &member.cells, interner)
        };
        ProcessData {
            label: match totals.as_slice() {
                [only] => only.label.clone(),
                many => format!("{} other processes", count(many.len() as u64)),
            },
            merged: totals.len(),
            host: common(|total| &total.host, "several hosts"),
            command: common(|total| &total.command, "several commands"),
            state: match (lacks(MissingKind::Running), lacks(MissingKind::CutShort)) {
                (true, _) => "running",
                (_, true) => "cut short",
                _ => "complete",
            },
            start: member.start_ns,
            end: ends.max().unwrap_or(0),
            accounting: accounting(&analysis.accounting),
            verdict: Verdict::of(&analysis, catalog, evident),
            threads: threads.collect(),
            devices: devices.collect(),
            usage: usage
                .map(|(&(device, bucket), &[busy, idle])| Usage { device, bucket, busy, idle })
                .collect(),
            usage_width: f64::from(member.bucket_shift).exp2(),
            row_width: f64::from(member.row_shift).exp2(),
            cells,
            rows: FIELDS.map(|(name, field)| (name, rows().map(|mut row| *field(&mut row)).collect())).into(),
            bins,
            device_memory: memory(Space::Device, device_memory),
            tensor_memory: memory(Space::Tensors, tensor_memory),
            pinned_memory: memory(Space::Pinned, pinned_memory),
            host_memory: memory(Space::Host, host_memory),
        }
    }
}

/// The page chooses a process by its label, which a rank's children, and a program after `exec`, would share.
pub(super) fn tell_apart(processes: &mut [ProcessData]) {
    let mut seen = rustc_hash::FxHashMap::<String, usize>::default();
    for process in processes {
        let times = seen.entry(process.label.clone()).or_default();
        *times += 1;
        if *times > 1 {
            process.label += &format!(" ({times})");
        }
    }
}

fn columns(merged: &MergedCells, interner: &mut Interner) -> (Cells, Bins) {
    let (mut cells, mut bins) = (Cells::default(), Bins::default());
    for (key, cell) in merged {
        cells.path.push(interner.path(key.path));
        cells.operation.push(interner.operation(key.path, key.kind, key.name));
        cells.lead.push(interner.lead(key.path, key.kind));
        cells.shape.push(key.shape.map(|shape| interner.shape(shape)));
        cells.thread.push(key.thread);
        cells.device.push(key.device);
        cells.attributes.push(interner.attributes(&key.attributes));
        cells.flops.push(cell.flops);
        cells.estimate.push(cell.estimate.clone());
        cells.rows.push(cell.rows.len());
        cells.bins.push(cell.bins.len());
        for bin in &cell.bins {
            bins.middle.push(bin_middle(bin.bin));
            bins.count.push(bin.count);
        }
    }
    (cells, bins)
}
