//! The JSON report. Scripts rely on it: fields may be added, and none may change.
//!
//! Operations are written as their processes are read, one a line, so that no size of job has to fit in memory.

mod memory;
mod operation;
mod path;

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};
use warpath_format::{Accounting, Kind, Space};

use self::memory::memory;
use self::operation::{Operation, counters};
use self::path::Path;
use super::Report;
use super::analysed::CLOCK_CAVEAT;
use crate::analysis::{Finding, Group, ProcessTotal, Query, Stage, Usage};
use crate::known::Cause;
use crate::model::{Catalog, Metrics, Phase, Process, Selector};
use crate::read::{Error, Reader};

const OPENING: &str = "{\"schema\":1,\n\"operations\":[";

impl Report {
    /// Reads a profile as [`Report::read`] does, and writes it as JSON on the way.
    pub fn read_as_json<E: From<Error> + From<io::Error>>(
        reader: Reader,
        query: Query,
        progress: &dyn Fn(usize, usize),
        out: &mut dyn Write,
    ) -> Result<Report, E> {
        let selector = Selector::new(&query.filter);
        let mut json = JsonWriter { out, selector, devices: Vec::new(), opened: false };
        let visit = |catalog: &Catalog, process: &Process| json.add(catalog, process).map_err(E::from);
        let report = Report::read_visiting(reader, query, progress, visit)?;
        json.finish(&report)?;
        Ok(report)
    }
}

struct JsonWriter<'a> {
    out: &'a mut dyn Write,
    selector: Selector,
    /// The devices of each process so far.
    devices: Vec<Value>,
    /// The start of the document has been written.
    opened: bool,
}

impl JsonWriter<'_> {
    /// Writes a process's operations.
    fn add(&mut self, catalog: &Catalog, process: &Process) -> io::Result<()> {
        let mut line = Vec::new();
        for cell in process.cells.iter().filter(|cell| cell.kind.is_operation()) {
            let Some(selected) = self.selector.select(catalog, process, cell) else { continue };
            let operation = Operation::of(catalog, selected, self.devices.len(), self.selector.filter());
            line.clear();
            line.extend(if std::mem::replace(&mut self.opened, true) { "," } else { OPENING }.as_bytes());
            line.push(b'\n');
            serde_json::to_writer(&mut line, &operation)?;
            self.out.write_all(&line)?;
        }
        let devices = process.devices.iter().map(|device| json!({"id": device.label(), "name": device.name}));
        self.devices.push(devices.collect());
        Ok(())
    }

    /// Writes everything else.
    fn finish(mut self, report: &Report) -> io::Result<()> {
        let Report { analysis, catalog, .. } = report;
        write!(self.out, "{}]", if self.opened { "" } else { OPENING })?;
        let devices = std::mem::take(&mut self.devices);
        self.list(
            "processes",
            analysis.processes.iter().zip(devices).map(|(total, devices)| process(total, devices)),
        )?;
        if let Some(stretch) = &report.stretch {
            self.field("history", &stretch.json())?;
        }
        self.field("accounting", &accounting(&analysis.accounting))?;
        let spaces =
            Space::ALL.map(|space| (space.name(), analysis.memory(space).map(|of| memory(catalog, of))));
        self.field("memory", &BTreeMap::from(spaces))?;
        self.field("warnings", &analysis.missing.warnings())?;
        self.list("missing", analysis.missing.json())?;
        if let Some(check) = analysis.unwind_check {
            self.field(
                "unwind_check",
                &json!({"checked": check.checked, "disagreements": check.disagreements}),
            )?;
        }
        self.field("usage", &usage(analysis.usage(Stage::Whole)))?;
        let phases = analysis.steady_from_ns().map(|from| {
            let [startup, steady, teardown] =
                [Stage::Startup, Stage::Steady, Stage::Teardown].map(|stage| usage(analysis.usage(stage)));
            let loops = analysis.loops().iter().map(|it| {
                json!({"from_ns": it.period_ns.start, "to_ns": it.period_ns.end, "usage": usage(it.usage)})
            });
            json!({
                "steady_from_ns": from, "steady_to_ns": analysis.steady_to_ns(), "startup": startup, "steady": steady,
                "teardown": teardown, "loops": Value::from_iter(loops),
            })
        });
        self.field("phases", &phases)?;
        self.field("tracing_idle_ns", &analysis.tracing_idle_ns())?;
        let steps = analysis.steps.as_ref().map(|steps| {
            json!({
                "name": steps.name, "count": steps.count,
                "wall_ns": steps.wall_ns, "host_ns": steps.host_ns, "gpu_ns": steps.gpu_ns,
            })
        });
        self.field("steps", &steps)?;
        self.list("findings", analysis.findings.iter().map(|found| finding(catalog, found)))?;
        let ranges = analysis.ranges(catalog, Stage::Whole).into_iter().map(|range| {
            json!({"name": range.name, "count": range.count, "host_ns": range.host_ns, "gpu_ns": range.gpu_ns})
        });
        self.list("ranges", ranges)?;
        self.list("frame_marks", entries(report, &[Kind::FrameMark]))?;
        self.list("builds", entries(report, &[Kind::Build]))?;
        self.list("allocations", entries(report, &Space::ALL.map(Space::allocation)))?;
        if analysis.sampled() {
            self.list("samples", entries(report, &[Kind::HostSample]))?;
        } else {
            self.field("samples", &Value::Null)?;
        }
        self.inside_kernels(report)?;
        self.across_processes(report)?;
        self.out.write_all(b"}\n")
    }

    fn inside_kernels(&mut self, report: &Report) -> io::Result<()> {
        let kernels = report.analysis.kernels(false).into_iter().filter_map(|total| {
            Some(json!({
                "name": report.catalog.name(total.name), "serialised": total.serialised,
                "count": total.metrics.count, "gpu_ns": total.metrics.gpu_ns, "counters": counters(&total.counters)?,
            }))
        });
        self.list_or_null("counted_kernels", kernels)?;
        self.list_or_null("instruction_samples", entries(report, &[Kind::Instruction]))
    }

    fn list_or_null(&mut self, name: &str, items: impl Iterator<Item = Value>) -> io::Result<()> {
        let mut items = items.peekable();
        if items.peek().is_some() { self.list(name, items) } else { self.field(name, &Value::Null) }
    }

    fn across_processes(&mut self, Report { analysis, catalog, .. }: &Report) -> io::Result<()> {
        let straggler = analysis.straggler.map(|found| {
            json!({
                "process": found.process, "rank": analysis.processes[found.process].rank,
                "late_on": found.lateness.name(), "late_ns": found.late_ns,
                "wait_ns": found.wait_ns, "others_wait_ns": found.others_wait_ns,
                "others_wait_range_ns": found.others_wait_range_ns,
            })
        });
        self.field("straggler", &straggler)?;
        let caveat = (analysis.hosts() > 1).then_some(CLOCK_CAVEAT);
        self.field("clock", &json!({"hosts": analysis.hosts(), "uncertainty": caveat}))?;
        let paths = (analysis.processes.len() > 1).then(|| analysis.paths(catalog)).into_iter().flatten();
        let spreads = paths.filter_map(|(path, kind, name)| {
            let spread = analysis.spread(Group::At(path, kind, name))?;
            Some(json!({
                "path": Path(catalog, path), "kind": kind.name(), "name": catalog.name(name),
                "metric": analysis.query.metric.name(),
                "min": spread.min, "mean": spread.mean, "max": spread.max, "max_process": spread.max_process,
            }))
        });
        self.list("spread", spreads)
    }

    fn field(&mut self, name: &str, value: &impl Serialize) -> io::Result<()> {
        write!(self.out, ",\n\"{name}\":")?;
        Ok(serde_json::to_writer(&mut *self.out, value)?)
    }

    fn list(&mut self, name: &str, items: impl Iterator<Item = Value>) -> io::Result<()> {
        write!(self.out, ",\n\"{name}\":[")?;
        for (index, item) in items.enumerate() {
            write!(self.out, "{}\n{}", if index > 0 { "," } else { "" }, serde_json::to_string(&item)?)?;
        }
        self.out.write_all(b"]")
    }
}

fn entries<'a>(
    Report { analysis, catalog, .. }: &'a Report,
    kinds: &'a [Kind],
) -> impl Iterator<Item = Value> + 'a {
    analysis.entries.iter().filter(|entry| kinds.contains(&entry.kind)).map(|entry| {
        let Metrics { count, host_ns, bytes, .. } = entry.metrics(Stage::Whole);
        let mut fields = json!({
            "path": Path(catalog, entry.path), "kind": entry.kind.name(), "name": catalog.name(entry.name),
            "count": count, "host_ns": host_ns, "bytes": bytes,
            "layer": entry.attributes.layer.as_ref().map(|layer| &layer.name), "phase": entry.attributes.phase.map(Phase::name),
        });
        if entry.kind == Kind::HostSample {
            fields["callee"] = entry.lead.callee.map(|callee| catalog.name(callee)).into();
            fields["cause"] = entry.cause().map(Cause::name).into();
            fields["parked"] = entry.parked.into();
        }
        fields
    })
}

fn process(process: &ProcessTotal, devices: Value) -> Value {
    let Usage { busy_ns, idle_ns } = process.usage(Stage::Whole);
    json!({
        "pid": process.pid, "rank": process.rank, "command": process.command, "complete": process.complete,
        "running": process.running, "window": process.window,
        "host": process.host, "devices": devices, "sampled": process.sampled,
        "start_ns": process.start_ns, "elapsed_ns": process.elapsed_ns, "steady_from_ns": process.steady_from_ns,
        "accounting": accounting(&process.accounting), "busy_ns": busy_ns, "idle_ns": idle_ns,
        "compute_ns": process.compute_ns(), "exposed_communication_ns": process.exposed_communication_ns(),
        "peer_wait_ns": process.sampled.then_some(process.peer_wait_ns),
    })
}

pub(super) fn accounting(calls: &Accounting) -> Value {
    json!({
        "submitted": calls.submitted, "attributed": calls.attributed, "failed": calls.failed,
        "unfinished": calls.unfinished, "lost": (!calls.lost_unknown).then_some(calls.lost),
        "unmatched": calls.unmatched, "untimed": calls.untimed,
    })
}

fn usage(usage: Usage) -> Value {
    json!({"busy_ns": usage.busy_ns, "idle_ns": usage.idle_ns, "span_ns": usage.span_ns()})
}

fn finding(catalog: &Catalog, finding: &Finding) -> Value {
    json!({
        "kind": finding.kind.name(), "stake_ns": (finding.stake_ns > 0).then_some(finding.stake_ns),
        "cause": finding.cause.map(Cause::name),
        "title": finding.title, "line": finding.line, "evidence": finding.evidence, "advice": finding.advice,
        "path": Path(catalog, finding.path),
    })
}
