//! One memory space in the JSON.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::path::Path;
use crate::analysis::{DeviceUse, Holding, MemoryUse};
use crate::known::Category;
use crate::model::{Catalog, Phase};

/// A memory space. Its lists are written an entry at a time, since each entry spells out a path.
#[derive(Serialize)]
pub(super) struct Memory<'a> {
    #[serde(flatten)]
    figures: Value,
    at_peak: Holdings<'a>,
    leaks: Holdings<'a>,
    cached: Holdings<'a>,
    live: Holdings<'a>,
    failures: Vec<Failure<'a>>,
}

#[derive(Serialize)]
struct Failure<'a> {
    path: Path<'a>,
    bytes: u64,
    name: &'a str,
    time_ns: u64,
    process: usize,
    device: Option<&'a str>,
    allocated_bytes: Option<u64>,
    reserved_bytes: Option<u64>,
    trial: bool,
    holders: Holdings<'a>,
}

struct Holdings<'a>(&'a Catalog, &'a MemoryUse, &'a [Holding]);

impl Serialize for Holdings<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.2.iter().map(|held| {
            let attributes = self.1.attributes(held);
            json!({
                "path": Path(self.0, held.path), "bytes": held.bytes, "count": held.count,
                "name": self.0.name(held.name), "cache": held.cache.map(|framework| framework.name),
                "pool": held.is_pool, "category": held.category.map(Category::name), "operator": attributes.operator,
                "layer": attributes.layer.as_ref().map(|layer| &layer.name), "phase": attributes.phase.map(Phase::name),
            })
        }))
    }
}

pub(super) fn memory<'a>(catalog: &'a Catalog, memory: &'a MemoryUse) -> Memory<'a> {
    let failures = memory.failures.iter().map(|failure| Failure {
        path: Path(catalog, failure.request.path),
        bytes: failure.request.bytes,
        name: catalog.name(failure.request.name),
        time_ns: failure.time_ns,
        process: failure.process,
        device: failure.device.as_deref(),
        allocated_bytes: failure.live_bytes,
        reserved_bytes: failure.reserved_bytes,
        trial: failure.is_trial,
        holders: Holdings(catalog, memory, &failure.holders),
    });
    let device = |used: &DeviceUse| {
        json!({
            "process": used.process, "device": used.device, "peak_bytes": used.peak_bytes, "peak_ns": used.peak_ns,
            "reserved_peak_bytes": used.reserved_peak_bytes,
        })
    };
    let figures = json!({
        "allocations": memory.allocations, "frees": memory.frees, "unmatched_frees": memory.unmatched_frees,
        "peak_bytes": memory.peak_bytes, "peak_ns": memory.peak_ns, "peak_process": memory.peak_process,
        "failed": memory.failed, "lost_records": memory.lost_records, "reserved_peak_bytes": memory.reserved_peak_bytes,
        "devices": memory.devices.as_ref().map(|devices| Value::from_iter(devices.iter().map(device))),
    });
    let [at_peak, leaks, cached, live] = [&memory.at_peak, &memory.leaks, &memory.cached, &memory.live]
        .map(|list| Holdings(catalog, memory, list));
    Memory { figures, at_peak, leaks, cached, live, failures: failures.collect() }
}
