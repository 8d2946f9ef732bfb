//! The tables that the cells of all processes point into.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};
use warpath_format::{FrameKind, Kind, Row, Shape};

use super::Sources;
use super::attributes::AttributeTables;
use super::source::Excerpt;
use crate::analysis::operation_label;
use crate::known::{self, Framework};
use crate::model::{Attributes, Catalog, Frame, Lead, Metric, NameId, Numbered, PathId, Role};
use crate::text::{clipped, short_name, shown};

/// A lead's label names two frames, so there can be far more labels than frames. Each is cut to this length.
const MAX_LABEL_BYTES: usize = 1024;

#[derive(Serialize)]
pub(super) struct Tables {
    metrics: Vec<Value>,
    paths: Paths,
    frames: Vec<FrameData>,
    files: Vec<File>,
    operations: Vec<Operation>,
    leads: Vec<LeadData>,
    holders: Vec<HolderData>,
    shapes: Vec<Value>,
    #[serde(flatten)]
    attributes: AttributeTables,
}

/// The catalog's tree. A parent, and a path's readable form, are given as distances, which are small.
#[derive(Default, Serialize)]
struct Paths {
    parent: Vec<usize>,
    readable: Vec<i64>,
    frame: Vec<usize>,
}

#[derive(Serialize)]
struct FrameData {
    name: String,
    /// Present where `name` is shortened.
    #[serde(skip_serializing_if = "Option::is_none")]
    full: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    module: Option<String>,
    role: &'static str,
}

#[derive(Serialize)]
struct File {
    path: String,
    own: bool,
    #[serde(flatten)]
    excerpt: Excerpt,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Operation {
    kind: &'static str,
    name: String,
    full: String,
    on_device: bool,
    serialised: bool,
}

#[derive(Serialize)]
struct LeadData {
    label: String,
    frame: Option<usize>,
}

/// What the memory view gives a row to.
#[derive(PartialEq, Eq, Hash)]
enum Holder {
    /// The line that happened to make a pool grow need not be the one that uses the memory, so a pool has no line.
    Pool(&'static str),
    /// A line, and the call by which it allocated.
    Line(Lead, NameId),
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct HolderData {
    label: String,
    frame: Option<usize>,
    /// The user's frame that led to the line.
    caller: Option<usize>,
    call: String,
    is_pool: bool,
}

impl Tables {
    pub(super) fn quoted_files(&self) -> usize {
        self.files.iter().filter(|file| !file.excerpt.lines.is_empty()).count()
    }
}

/// Collects what cells refer to.
pub(super) struct Interner<'a> {
    catalog: &'a Catalog,
    used: Vec<bool>,
    /// Each operation's kind and name, and whether it is a kernel that was run alone.
    operations: Numbered<(Kind, NameId, bool)>,
    leads: Numbered<Lead>,
    holders: Numbered<Holder>,
    shapes: Numbered<Shape>,
    attributes: Numbered<Arc<Attributes>>,
}

impl<'a> Interner<'a> {
    pub(super) fn new(catalog: &'a Catalog) -> Self {
        let used = vec![false; catalog.paths().len()];
        let (operations, leads, holders, shapes, attributes) = Default::default();
        Interner { catalog, used, operations, leads, holders, shapes, attributes }
    }

    pub(super) fn catalog(&self) -> &'a Catalog {
        self.catalog
    }

    pub(super) fn path(&mut self, path: PathId) -> usize {
        self.used[path.index()] = true;
        path.index()
    }

    /// A sample has no name, so it goes by the call that the host was in.
    pub(super) fn operation(&mut self, path: PathId, kind: Kind, name: NameId) -> usize {
        let name = self.catalog.lead_of(path, kind).callee.unwrap_or(name);
        self.operations.insert_full((kind, name, self.catalog.is_serialised(path))).0
    }

    pub(super) fn lead(&mut self, path: PathId, kind: Kind) -> usize {
        let mut lead = self.catalog.lead_of(path, kind);
        lead.caller = None;
        self.leads.insert_full(lead).0
    }

    /// The holder of what a call allocated from a path, where `pool` is the framework whose pool that is, if any.
    pub(super) fn holder(&mut self, path: PathId, call: NameId, pool: Option<&'static Framework>) -> usize {
        let holder = pool.map_or(Holder::Line(self.catalog.lead(path), call), |pool| Holder::Pool(pool.name));
        self.holders.insert_full(holder).0
    }

    pub(super) fn attributes(&mut self, attributes: &Arc<Attributes>) -> usize {
        self.attributes.insert_full(attributes.clone()).0
    }

    pub(super) fn shape(&mut self, shape: Shape) -> usize {
        self.shapes.insert_full(shape).0
    }

    /// `began_unix_ns` is when the run began, after which a source file may have changed.
    pub(super) fn finish(mut self, sources: &Sources, began_unix_ns: u64) -> Tables {
        let catalog = self.catalog;
        let mut paths = Paths::default();
        for path in catalog.paths() {
            let (parent, frame) = catalog.split(path).unwrap_or_default();
            paths.parent.push(path.index() - parent.index());
            paths.readable.push(path.index() as i64 - catalog.readable(path).index() as i64);
            paths.frame.push(frame.index());
        }

        let mut names = Numbered::default();
        let frames = catalog
            .frames()
            .iter()
            .map(|frame| describe(frame, frame.file.as_deref().map(|file| names.insert_full(file).0)));
        let frames: Vec<_> = frames.collect();
        let mut wanted = vec![(false, BTreeSet::new()); names.len()];
        for path in catalog.paths().rev() {
            let Some((parent, id)) = catalog.split(path).filter(|_| self.used[path.index()]) else {
                continue;
            };
            self.used[parent.index()] = true;
            let frame = catalog.frame(id);
            if let Some(file) = frames[id.index()].file {
                wanted[file].0 |= frame.role == Role::Own;
                wanted[file].1.extend(frame.line);
            }
        }
        let mut quoter = sources.quoter(began_unix_ns);
        let files = names.iter().zip(wanted).map(|(path, (own, lines))| File {
            path: shown(path),
            own,
            excerpt: quoter.quote(path, &lines),
        });

        let leads = self.leads.iter().map(|lead| LeadData {
            label: label(lead, catalog),
            frame: lead.line.map(|frame| frame.index()),
        });
        let shapes = self.shapes.iter().map(|shape| {
            json!({
                "grid": [shape.grid_x, shape.grid_y, shape.grid_z], "block": [shape.block_x, shape.block_y, shape.block_z],
                "registers": shape.registers, "shared": shape.shared_bytes, "occupancy": shape.occupancy_permille,
            })
        });
        Tables {
            metrics: Metric::ALL.iter().copied().filter_map(describe_metric).collect(),
            paths,
            files: files.collect(),
            frames,
            operations: self
                .operations
                .iter()
                .map(|&(kind, name, serialised)| describe_operation(kind, name, serialised, catalog))
                .collect(),
            leads: leads.collect(),
            holders: self.holders.iter().map(|holder| describe_holder(holder, catalog)).collect(),
            shapes: shapes.collect(),
            attributes: AttributeTables::of(&self.attributes),
        }
    }
}

fn label(lead: &Lead, catalog: &Catalog) -> String {
    shown(&clipped(&lead.label(catalog), MAX_LABEL_BYTES))
}

fn describe_holder(holder: &Holder, catalog: &Catalog) -> HolderData {
    match holder {
        Holder::Pool(name) => {
            HolderData { label: format!("{name}'s pool"), is_pool: true, ..HolderData::default() }
        }
        Holder::Line(lead, call) => HolderData {
            label: label(lead, catalog),
            frame: lead.line.map(|frame| frame.index()),
            caller: lead.caller.map(|frame| frame.index()),
            call: shown(&clipped(known::allocating_call(catalog.name(*call)), MAX_LABEL_BYTES)),
            is_pool: false,
        },
    }
}

fn describe(frame: &Frame, file: Option<usize>) -> FrameData {
    let name = if matches!(frame.kind, FrameKind::Native | FrameKind::Device) {
        short_name(&frame.function)
    } else {
        (*frame.function).into()
    };
    FrameData {
        full: (*name != *frame.function).then(|| shown(&frame.function)),
        name: shown(&name),
        file,
        line: frame.line,
        module: frame.module_name().filter(|_| !frame.is_unnamed()).map(shown),
        role: match (frame.kind, frame.role) {
            (FrameKind::Range, _) => "range",
            (FrameKind::Marker, _) => "marker",
            (_, Role::Own) => "own",
            (_, Role::Library) => "library",
            (_, Role::Folded) => "folded",
        },
    }
}

pub(super) fn kernel_name(name: NameId, serialised: bool, catalog: &Catalog) -> String {
    shown(&operation_label(Kind::Kernel, name, catalog)) + if serialised { " (serialised)" } else { "" }
}

fn describe_operation(kind: Kind, id: NameId, serialised: bool, catalog: &Catalog) -> Operation {
    let full = catalog.name(id);
    let name = match kind {
        Kind::Range | Kind::FrameMark => shown(full),
        Kind::HostSample if full.is_empty() => "running".to_owned(),
        Kind::HostSample => shown(&short_name(full)),
        Kind::Kernel => kernel_name(id, serialised, catalog),
        _ => shown(&operation_label(kind, id, catalog)),
    };
    Operation { kind: kind.name(), name, full: shown(full), on_device: kind.is_device_work(), serialised }
}

/// A metric is one field of the rows, over some kinds of cell.
///
/// This works out which field a metric reads, and for which kinds, by calling [`Metric::of`] with each. That function thus
/// stays the only definition.
fn describe_metric(metric: Metric) -> Option<Value> {
    FIELDS.into_iter().find_map(|(name, field)| {
        let mut row = Row::default();
        *field(&mut row) = 1;
        let kinds = (0..).map_while(|number| Kind::try_from(number).ok());
        let kinds: Vec<_> =
            kinds.filter(|&kind| metric.of(kind, &(&row).into()) == 1).map(Kind::name).collect();
        let (title, unit) = (metric.title(), metric.unit().name());
        (!kinds.is_empty()).then(
            || json!({"name": metric.name(), "title": title, "unit": unit, "field": name, "kinds": kinds}),
        )
    })
}

/// A field of a [`Row`]: its name in the page, and the way to it.
pub(super) type Field = (&'static str, fn(&mut Row) -> &mut u64);

/// The fields that the page gets.
pub(super) const FIELDS: [Field; 10] = [
    ("bucket", |row| &mut row.bucket),
    ("count", |row| &mut row.count),
    ("gpu", |row| &mut row.gpu_ns),
    ("bytes", |row| &mut row.bytes),
    ("idle", |row| &mut row.idle_before_ns),
    ("wait", |row| &mut row.wait_ns),
    ("queued", |row| &mut row.queued_ns),
    ("host", |row| &mut row.host_ns),
    ("min", |row| &mut row.min_ns),
    ("max", |row| &mut row.max_ns),
];
