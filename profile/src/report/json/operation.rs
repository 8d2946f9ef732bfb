//! One operation in the JSON: the sums of a cell, and all that is known of it.

use serde::Serialize;
use serde_json::{Value, json};
use warpath_format::Shape;

use super::path::Path;
use crate::known::Class;
use crate::model::{self, Catalog, Collective, Counters, Filter, Frame, Metrics, Phase, Tensor};

#[derive(Serialize)]
pub(super) struct Operation<'a> {
    path: Path<'a>,
    kind: &'static str,
    name: &'a str,
    #[serde(flatten)]
    metrics: Metrics,
    estimated: bool,
    error: Option<f64>,
    process: usize,
    thread: Thread<'a>,
    device: Option<String>,
    shape: Option<Value>,
    pageable: bool,
    layer: Option<&'a str>,
    operator: Option<&'a str>,
    phase: Option<&'static str>,
    class: Option<&'static str>,
    inputs: Option<Value>,
    flops: Option<Value>,
    flops_estimated: Option<bool>,
    peak_flops: Option<Value>,
    sources: Option<Value>,
    collective: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counters: Option<Value>,
}

#[derive(Serialize)]
struct Thread<'a> {
    tid: u32,
    name: &'a str,
}

impl<'a> Operation<'a> {
    /// `place` is that of its process in the document.
    pub(super) fn of(
        catalog: &'a Catalog,
        selected: model::Operation<'a>,
        place: usize,
        filter: &Filter,
    ) -> Self {
        let model::Operation { process, cell, metrics } = selected;
        let (thread, attributes) = (&process.threads[cell.thread], &cell.attributes);
        Operation {
            path: Path(catalog, cell.path),
            kind: cell.kind.name(),
            name: catalog.name(cell.name),
            metrics,
            estimated: cell.estimate.is_some(),
            error: process.error(cell),
            process: place,
            thread: Thread { tid: thread.tid, name: &thread.name },
            device: cell.device.map(|device| process.devices[device].label()),
            shape: cell.shape.as_ref().map(shape),
            pageable: cell.pageable,
            layer: attributes.layer.as_ref().map(|layer| &*layer.name),
            operator: attributes.operator.as_deref(),
            phase: attributes.phase.map(Phase::name),
            class: attributes.class.map(Class::name),
            inputs: attributes.inputs.as_ref().map(|inputs| inputs.iter().map(tensor).collect()),
            flops: process.flops(cell, metrics.count).map(whole),
            flops_estimated: cell.flops.map(|flops| flops.estimated),
            peak_flops: cell.peak_flops.map(whole),
            sources: (!attributes.sources.is_empty())
                .then(|| attributes.sources.iter().map(source).collect()),
            collective: attributes.collective.as_ref().map(|it| collective(it, &metrics)),
            counters: counters(&filter.counters(process, cell)),
        }
    }
}

pub(super) fn counters(counters: &Counters) -> Option<Value> {
    let values = counters.all().iter().map(|measured| {
        let counter = &measured.counter;
        json!({
            "name": &*counter.name, "label": counter.label(), "unit": &*counter.unit, "additive": counter.additive,
            "value": measured.value(), "covered_ns": measured.covered_ns(),
        })
    });
    (!counters.all().is_empty()).then(|| {
        json!({
            "verdict": counters.bound().map(|bound| bound.name()), "estimate": counters.is_estimate(),
            "values": values.collect::<Value>(),
        })
    })
}

fn tensor(tensor: &Tensor) -> Value {
    json!({"shape": tensor.shape, "dtype": tensor.dtype})
}

fn collective(collective: &Collective, metrics: &Metrics) -> Value {
    let rate =
        collective.bus_bytes().map(|bytes| bytes as f64 * metrics.count as f64 / metrics.gpu_ns as f64 * 1e9);
    json!({"name": collective.name, "bytes": collective.bytes, "ranks": collective.ranks, "bus_bytes_per_second": rate})
}

fn source(line: &Frame) -> Value {
    json!({"file": line.file, "line": line.line, "function": line.function})
}

/// A count that is kept as a real number, as an integer where that can hold it.
fn whole(count: f64) -> Value {
    if count < u64::MAX as f64 { (count.round() as u64).into() } else { count.into() }
}

fn shape(shape: &Shape) -> Value {
    let known = |value: u32| (value > 0).then_some(value);
    json!({
        "grid": [shape.grid_x, shape.grid_y, shape.grid_z],
        "block": known(shape.block_x).map(|x| [x, shape.block_y, shape.block_z]),
        "registers": known(shape.registers), "shared_bytes": shape.shared_bytes,
        "occupancy": known(shape.occupancy_permille).map(|permille| f64::from(permille) / 1000.0),
    })
}
