//! pprof's `profile.proto`, gzipped.
//!
//! Messages that follow one another merge, so each process's samples are written as a profile of their own, and
//! the tables that they refer to come last.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use rustc_hash::FxHashMap;
use warpath_format::Kind;

use super::destination::Output;
use super::source::{Part, Source};
use super::stack::{self, signed};
use crate::model::{Attributes, Frame, FrameId, Metric, NameId, Numbered, Operation};
use crate::text::shown;

pub(super) fn write(source: &mut Source, default: Metric, out: Output) -> io::Result<u64> {
    let mut out = GzEncoder::new(out, Compression::fast());
    let mut tables = Tables::default();
    tables.string("");
    let (mut samples, mut start_ns, mut end_ns) = (0, u64::MAX, 0);
    source.read(|part| {
        start_ns = start_ns.min(part.process.start_unix_ns);
        end_ns = end_ns.max(part.process.start_unix_ns.saturating_add(part.process.elapsed_ns));
        for sample in part.operations.iter().filter_map(|operation| tables.sample(part, operation)) {
            out.write_all(&Profile { samples: vec![sample], ..Profile::default() }.encode_to_vec())?;
            samples += 1;
        }
        Ok(())
    })?;
    let sample_type = |metric: &Metric| ValueType {
        name: tables.string(metric.name()),
        unit: tables.string(metric.unit().name()),
    };
    let sample_types = Metric::ALL.iter().map(sample_type).collect();
    let comments = source.notes(None).iter().map(|note| tables.string(note)).collect();
    let profile = Profile {
        default_sample_type: tables.string(default.name()),
        sample_types,
        comments,
        time_nanos: signed(start_ns.min(end_ns)),
        duration_nanos: signed(end_ns.saturating_sub(start_ns)),
        // The flags keep pprof from looking for the binary to symbolise it again.
        mappings: (1..)
            .zip(tables.mappings)
            .map(|(id, file)| Mapping { id, file, has_functions: true, has_files: true, has_lines: true })
            .collect(),
        functions: (1..)
            .zip(tables.functions)
            .map(|(id, (name, file))| Function { id, name, file })
            .collect(),
        // pprof prints names as they are, so they are made safe for a terminal here.
        strings: tables.strings.iter().map(|text| shown(text)).collect(),
        locations: tables.locations,
        samples: Vec::new(),
    };
    out.write_all(&profile.encode_to_vec())?;
    out.finish()?;
    Ok(samples)
}

/// The profile's tables, with an index of each.
#[derive(Default)]
struct Tables {
    locations: Vec<Location>,
    strings: Numbered<String>,
    /// The string of each mapping's file. An id is a place plus one, here and for functions.
    mappings: Numbered<i64>,
    /// The strings of each function's name and file.
    functions: Numbered<(i64, i64)>,
    frames: FxHashMap<FrameId, u64>,
    operations: FxHashMap<(Kind, NameId), u64>,
}

impl Tables {
    fn sample(&mut self, part: &Part, &Operation { process, cell, metrics }: &Operation) -> Option<Sample> {
        let values: Vec<_> =
            Metric::ALL.iter().map(|metric| signed(metric.of(cell.kind, &metrics))).collect();
        if values.iter().all(|&value| value == 0) {
            return None;
        }
        let mut locations = vec![self.operation(cell.kind, cell.name, part.catalog.name(cell.name))];
        locations
            .extend(part.catalog.outwards(part.path(cell)).map(|id| self.frame(id, part.catalog.frame(id))));
        let thread = &process.threads[cell.thread];
        let labels = [
            ("kind", Some(cell.kind.name().to_owned())),
            ("pid", Some(process.pid.to_string())),
            ("rank", process.rank.map(|rank| rank.to_string())),
            ("thread", Some(format!("{} {}", thread.name, thread.tid))),
            ("device", cell.device.map(|device| process.devices[device].label())),
            ("verdict", part.filter.counters(process, cell).verdict()),
        ];
        let attributes = Attributes::NAMES.into_iter().zip(cell.attributes.texts());
        let label = |(key, text): (_, Option<String>)| {
            Some(Label { text: self.string(&text?), key: self.string(key) })
        };
        Some(Sample {
            locations,
            values,
            labels: labels.into_iter().chain(attributes).filter_map(label).collect(),
        })
    }

    fn operation(&mut self, kind: Kind, id: NameId, name: &str) -> u64 {
        if let Some(&known) = self.operations.get(&(kind, id)) {
            return known;
        }
        let location = self.location(&stack::operation(kind, name), "", 0, 0);
        self.operations.insert((kind, id), location);
        location
    }

    fn frame(&mut self, id: FrameId, frame: &Frame) -> u64 {
        if let Some(&known) = self.frames.get(&id) {
            return known;
        }
        let module = frame.module.as_deref().map(|module| self.string(module));
        let mapping = module.map_or(0, |file| self.mappings.insert_full(file).0 as u64 + 1);
        let file = frame.file.as_deref().unwrap_or("");
        let location = self.location(&stack::function(frame), file, frame.line.unwrap_or(0), mapping);
        self.frames.insert(id, location);
        location
    }

    fn location(&mut self, name: &str, file: &str, line: u32, mapping: u64) -> u64 {
        let (name, file) = (self.string(name), self.string(file));
        let function = self.functions.insert_full((name, file)).0 as u64 + 1;
        let id = self.locations.len() as u64 + 1;
        self.locations.push(Location { id, mapping, line: Line { function, line: line.into() } });
        id
    }

    fn string(&mut self, text: &str) -> i64 {
        self.strings.get_index_of(text).unwrap_or_else(|| self.strings.insert_full(text.to_owned()).0) as i64
    }
}

#[derive(Message)]
struct Profile {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
    #[prost(message, repeated, tag = "3")]
    mappings: Vec<Mapping>,
    #[prost(message, repeated, tag = "4")]
    locations: Vec<Location>,
    #[prost(message, repeated, tag = "5")]
    functions: Vec<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(int64, tag = "9")]
    time_nanos: i64,
    #[prost(int64, tag = "10")]
    duration_nanos: i64,
    #[prost(int64, repeated, tag = "13")]
    comments: Vec<i64>,
    #[prost(int64, tag = "14")]
    default_sample_type: i64,
}

#[derive(Message)]
struct ValueType {
    #[prost(int64, tag = "1")]
    name: i64,
    #[prost(int64, tag = "2")]
    unit: i64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(int64, repeated, tag = "2")]
    values: Vec<i64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(int64, tag = "1")]
    key: i64,
    #[prost(int64, tag = "2")]
    text: i64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "5")]
    file: i64,
    #[prost(bool, tag = "7")]
    has_functions: bool,
    #[prost(bool, tag = "8")]
    has_files: bool,
    #[prost(bool, tag = "9")]
    has_lines: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, required, tag = "4")]
    line: Line,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(int64, tag = "2")]
    line: i64,
}

/// It has no `system_name`: where that equals the name, pprof cuts out whatever looks like C++ arguments.
#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(int64, tag = "2")]
    name: i64,
    #[prost(int64, tag = "4")]
    file: i64,
}
