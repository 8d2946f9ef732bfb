//! The columns of each table, and the rows that a process gives it.

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpath_format::Usage;

use super::column::Column::{self, Integer, Real, Text};
use super::column::Value;
use crate::export::Table;
use crate::export::source::{Part, Source};
use crate::export::stack::{self, Speller, signed};
use crate::model::{Attributes, Cell, Device, Operation, Process};
use crate::read::Event;

/// The place of `rank`, which leads every table.
pub(super) const RANK: usize = 0;
/// The most text of paths that is kept while a timeline is read.
const MAX_KEPT_BYTES: usize = 32 << 20;

const PROCESS: [Column; 4] = [Integer("rank"), Integer("process"), Text("host"), Integer("pid")];
const CELL: [Column; 9] = [
    Integer("tid"),
    Text("thread"),
    Text("device"),
    Text("kind"),
    Text("name"),
    Text("function"),
    Text("file"),
    Integer("line"),
    Text("path"),
];
const OPERATION: [Column; 14] = [
    Integer("count"),
    Integer("gpu_ns"),
    Integer("bytes"),
    Integer("idle_before_ns"),
    Integer("wait_ns"),
    Integer("queued_ns"),
    Integer("min_ns"),
    Integer("max_ns"),
    Text("grid"),
    Text("block"),
    Real("flops"),
    Integer("flops_estimated"),
    Integer("estimated"),
    Real("error"),
];
const HOST: [Column; 3] = [Integer("count"), Integer("host_ns"), Integer("bytes")];
const COUNTER: [Column; 6] = [
    Text("counter"),
    Text("unit"),
    Real("value"),
    Integer("covered_ns"),
    Integer("estimate"),
    Text("verdict"),
];
const SPAN: [Column; 4] =
    [Integer("queue"), Integer("start_ns"), Integer("duration_ns"), Integer("queued_ns")];
const STATUS: [Column; 13] = [
    Text("command"),
    Integer("complete"),
    Integer("start_ns"),
    Integer("start_unix_ns"),
    Integer("elapsed_ns"),
    Integer("busy_ns"),
    Integer("idle_ns"),
    Integer("submitted"),
    Integer("attributed"),
    Integer("failed"),
    Integer("unfinished"),
    Integer("lost"),
    Integer("unmatched"),
];

pub(super) struct Rows {
    table: Table,
    columns: Vec<Column>,
    speller: Speller,
    count: u64,
}

impl Rows {
    pub(super) fn new(table: Table) -> Rows {
        let mut columns = match table {
            Table::Operations => [&PROCESS[..], &CELL, &OPERATION].concat(),
            Table::Host => [&PROCESS[..], &CELL, &HOST].concat(),
            Table::Timeline => [&PROCESS[..], &CELL, &SPAN].concat(),
            Table::Counters => [&PROCESS[..], &CELL, &COUNTER].concat(),
            Table::Processes => [&PROCESS[..], &STATUS].concat(),
        };
        if table != Table::Processes {
            columns.extend(Attributes::NAMES.map(Text));
        }
        Rows { table, columns, speller: Speller::default(), count: 0 }
    }

    pub(super) fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Gives `push` each row of one process.
    pub(super) fn visit(
        &mut self,
        part: &mut Part,
        mut push: impl FnMut(&[Value]) -> io::Result<()>,
    ) -> io::Result<()> {
        let process = part.process;
        let identity =
            [process.rank.into(), (process.index as u64).into(), (*process.host).into(), process.pid.into()];
        if self.table == Table::Processes {
            self.count += 1;
            return push(&[&identity[..], &status(part)].concat());
        }
        // The texts of each cell's attributes, by their address.
        let mut texts = FxHashMap::default();
        let mut push = |(cell, described): (&Cell, &[Value]), rest: &[Value]| {
            self.count += 1;
            let texts = texts.entry(Arc::as_ptr(&cell.attributes)).or_insert_with(|| cell.attributes.texts());
            push(&[&identity, described, rest, &texts.each_ref().map(|text| text.as_deref().into())].concat())
        };
        let devices: Vec<_> = process.devices.iter().map(Device::label).collect();
        match self.table {
            Table::Counters => part.operations.iter().try_for_each(|&Operation { cell, .. }| {
                let counters = part.filter.counters(process, cell);
                if counters.all().is_empty() {
                    return Ok(());
                }
                let path = self.speller.spell(part.catalog, part.path(cell));
                let described = describe(part, cell, &devices, &path);
                let verdict = counters.bound().map(|bound| bound.name());
                counters.all().iter().try_for_each(|measured| {
                    let figures = [
                        (*measured.counter.name).into(),
                        (*measured.counter.unit).into(),
                        Value::Real(measured.value()),
                        measured.covered_ns().into(),
                        u64::from(measured.is_estimate()).into(),
                        verdict.into(),
                    ];
                    push((cell, &described), &figures)
                })
            }),
            Table::Timeline => {
                let (mut paths, mut kept) = (FxHashMap::<_, String>::default(), 0);
                let visited = part.read_timeline(|part, event| {
                    let Event::Span(span, cell) = event else { return Ok(()) };
                    if kept > MAX_KEPT_BYTES {
                        (paths, kept) = Default::default();
                    }
                    let path = paths.entry(part.path(cell)).or_insert_with_key(|&path| {
                        let path = self.speller.spell(part.catalog, path);
                        kept += path.len();
                        path
                    });
                    let queue = cell.device.map(|_| span.queue).into();
                    let times = [queue, span.start_ns.into(), span.duration_ns.into(), span.queued_ns.into()];
                    push((cell, &describe(part, cell, &devices, path)), &times)
                });
                visited.map(drop)
            }
            table => {
                let listed =
                    |found: &&Operation| found.cell.kind.is_operation() == (table == Table::Operations);
                part.operations.iter().filter(listed).try_for_each(
                    |&Operation { cell, metrics: sums, .. }| {
                        let path = self.speller.spell(part.catalog, part.path(cell));
                        let described = describe(part, cell, &devices, &path);
                        if table == Table::Host {
                            return push(
                                (cell, &described),
                                &[sums.count, sums.host_ns, sums.bytes].map(Value::from),
                            );
                        }
                        let totals = [
                            sums.count,
                            sums.gpu_ns,
                            sums.bytes,
                            sums.idle_before_ns,
                            sums.wait_ns,
                            sums.queued_ns,
                        ];
                        let extremes = [sums.min_ns, sums.max_ns].map(|ns| (ns > 0).then_some(ns).into());
                        let flops = process.flops(cell, sums.count).map_or(Value::Null, Value::Real);
                        let flops = [flops, cell.flops.map(|flops| u64::from(flops.estimated)).into()];
                        let error = process.error(cell);
                        let error =
                            [u64::from(error.is_some()).into(), error.map_or(Value::Null, Value::Real)];
                        let sizes = stack::launch_size(cell);
                        let sizes = sizes.each_ref().map(|size| size.as_deref().into());
                        push(
                            (cell, &described),
                            &[&totals.map(Value::from)[..], &extremes, &sizes, &flops, &error].concat(),
                        )
                    },
                )
            }
        }
    }

    /// The number of rows, once every process has been visited.
    pub(super) fn finish(self, source: &mut Source) -> io::Result<u64> {
        if self.table == Table::Timeline {
            source.require_timeline()?;
        }
        Ok(self.count)
    }
}

fn describe<'a>(
    part: &Part<'a>,
    cell: &Cell,
    devices: &'a [String],
    path: &'a str,
) -> [Value<'a>; CELL.len()] {
    let (catalog, thread) = (part.catalog, &part.process.threads[cell.thread]);
    let line = catalog.lead(cell.path).line.map(|frame| catalog.frame(frame));
    [
        thread.tid.into(),
        (*thread.name).into(),
        cell.device.map(|device| &*devices[device]).into(),
        cell.kind.name().into(),
        catalog.name(cell.name).into(),
        line.map(|frame| &*frame.function).into(),
        line.and_then(|frame| frame.file.as_deref()).into(),
        line.and_then(|frame| frame.line).into(),
        path.into(),
    ]
}

fn status<'a>(part: &Part<'a>) -> [Value<'a>; STATUS.len()] {
    let process: &Process = part.process;
    let usage = |of: fn(&Usage) -> u64| {
        let chosen = process.usage.iter().filter(|usage| {
            part.filter.has_device(&process.devices[usage.device as usize])
                && part.filter.has_bucket(process, usage.bucket)
        });
        (!part.filter.limits_paths()).then(|| chosen.map(of).fold(0, u64::saturating_add)).into()
    };
    let calls = process.accounting;
    [
        (*process.command).into(),
        u64::from(process.complete).into(),
        process.start_ns.into(),
        process.start_unix_ns.into(),
        process.elapsed_ns.into(),
        usage(|usage| usage.busy_ns),
        usage(|usage| usage.idle_ns),
        calls.submitted.into(),
        calls.attributed.into(),
        calls.failed.into(),
        calls.unfinished.into(),
        (!calls.lost_unknown).then_some(calls.lost).into(),
        calls.unmatched.into(),
    ]
}

impl From<u64> for Value<'_> {
    fn from(value: u64) -> Self {
        Value::Integer(signed(value))
    }
}

impl From<u32> for Value<'_> {
    fn from(value: u32) -> Self {
        Value::Integer(value.into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Value::Text(text)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::Null, Into::into)
    }
}
