//! Timelines, which Perfetto's and Chrome's formats share.
//!
//! A process's spans are sorted on disk, so memory does not grow with their number. They are then laid on tracks
//! in one pass, and a [`Sink`] spells the result.

mod chrome;
mod counters;
mod packets;
mod perfetto;
mod sink;
mod sort;
mod tracks;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use rustc_hash::FxHashMap;
use warpath_format::{Kind, Span, marker};

use self::sink::{Arrow, MAX_NS, Sink};
use self::sort::{HELD_SPANS, Sorter};
use self::tracks::{Ids, Place, Tracks};
use super::destination::Output;
use super::source::{Part, Source};
use super::stack;
use crate::model::{Attributes, Cell};
use crate::read::Event;

/// The most bytes of labels that are kept for reuse.
const MAX_LABEL_BYTES: usize = 32 << 20;
/// The most launches that wait for further operations, as a graph's does.
const MAX_OPEN_LAUNCHES: usize = 256;

pub(super) fn write_perfetto(source: &mut Source, scratch: &Path, out: Output) -> io::Result<u64> {
    write(source, scratch, perfetto::Perfetto::new(out)?)
}

pub(super) fn write_chrome(source: &mut Source, scratch: &Path, out: Output) -> io::Result<u64> {
    write(source, scratch, chrome::Chrome::new(out)?)
}

fn write(source: &mut Source, scratch: &Path, sink: impl Sink) -> io::Result<u64> {
    let (mut ids, mut trace) = (Ids::default(), Trace { sink, slices: 0, launches: 0 });
    source.read(|part| trace.add(part, &mut ids, scratch))?;
    source.require_timeline()?;
    trace.sink.finish()?;
    Ok(trace.slices)
}

struct Trace<S> {
    sink: S,
    slices: u64,
    launches: u64,
}

impl<S: Sink> Trace<S> {
    fn add(&mut self, part: &mut Part, ids: &mut Ids, scratch: &Path) -> io::Result<()> {
        let (process, filter) = (part.process, part.filter);
        let pid = ids.claim(process.pid);
        let name = match process.rank {
            Some(rank) => format!("rank {rank} on {}: {}", process.host, process.command),
            None => process.command.clone(),
        };
        self.sink.process(pid, &name)?;
        let mut tracks = Tracks::new(part.catalog, process, ids, pid);
        let (mut sorter, mut memory) = (Sorter::new(scratch, HELD_SPANS), counters::Memory::default());
        let mut hardware = counters::Hardware::default();
        let recorded = part.read_timeline(|part, event| match event {
            Event::Span(span, cell) => sorter.push(clip(part, cell, span)),
            Event::Memory(reading) => memory.add(&mut self.sink, &mut tracks, filter, reading),
            Event::Counter { device, counter, start_ns, duration_ns, value } => hardware.add(
                &mut self.sink,
                &mut tracks,
                part,
                (device, counter),
                start_ns..start_ns + duration_ns,
                value,
            ),
        })?;
        memory.finish(&mut self.sink, &mut tracks)?;
        hardware.finish(&mut self.sink)?;
        if recorded && !filter.limits_paths() {
            counters::write_busy(&mut self.sink, &mut tracks, filter, process)?;
        }
        self.lay_out(part, sorter, tracks)
    }

    fn lay_out(&mut self, part: &Part, sorter: Sorter, mut tracks: Tracks) -> io::Result<()> {
        let Trace { sink, slices, launches } = self;
        let (mut labels, mut label_bytes) = (FxHashMap::<u32, Vec<u8>>::default(), 0);
        // By the time and thread of their call. The operations of a graph have both in common.
        let mut open = BTreeMap::<(u64, usize), Arrow>::new();
        let close = |sink: &mut S, tracks: &mut Tracks, ((ns, thread), last)| {
            let track = tracks.thread(sink, thread)?;
            sink.launch(track, ns, last)
        };
        sorter.drain(|span| {
            let cell = &part.process.cells[span.cell as usize];
            let track = tracks.place(sink, place(cell, span), span.start_ns, span.duration_ns)?;
            if !labels.contains_key(&span.cell) {
                if label_bytes > MAX_LABEL_BYTES {
                    (labels, label_bytes) = Default::default();
                }
                let label = label(sink, part, cell)?;
                label_bytes += label.len();
                labels.insert(span.cell, label);
            }
            let arrow = (span.queued_ns > 0).then(|| {
                let call = open.entry((span.start_ns - span.queued_ns, cell.thread));
                *call.and_modify(|arrow| arrow.operation += 1).or_insert_with(|| {
                    *launches += 1;
                    Arrow { launch: *launches, operation: 0 }
                })
            });
            *slices += 1;
            sink.slice(track, &labels[&span.cell], span, arrow)?;
            let oldest = if open.len() > MAX_OPEN_LAUNCHES { open.pop_first() } else { None };
            oldest.map_or(Ok(()), |launch| close(sink, &mut tracks, launch))
        })?;
        open.into_iter().try_for_each(|launch| close(sink, &mut tracks, launch))
    }
}

/// Cuts what happened on the host to the chosen period, which a long range would stretch. Operations stay whole.
fn clip(part: &Part, cell: &Cell, span: Span) -> Span {
    let (mut start_ns, mut end_ns) = (span.start_ns, span.start_ns + span.duration_ns);
    if !cell.kind.is_operation() {
        start_ns = start_ns.max(part.filter.from_ns.unwrap_or(0));
        end_ns = end_ns.min(part.filter.to_ns.unwrap_or(u64::MAX));
    }
    let start_ns = start_ns.min(MAX_NS);
    let duration_ns = end_ns.saturating_sub(start_ns).min(MAX_NS);
    // A reader drops an arrow whose end it meets first, so a launch may not tie with its operation.
    let queued_ns = if has_call(part, cell) { span.queued_ns.max(1).min(start_ns) } else { 0 };
    Span { start_ns, duration_ns, queued_ns, ..span }
}

fn has_call(part: &Part, cell: &Cell) -> bool {
    let frame = part.catalog.split(cell.path).map(|(_, frame)| part.catalog.frame(frame));
    let is_marker = |text| frame.is_some_and(|frame| frame.is_marker(text));
    cell.kind.is_device_work() && !is_marker(marker::UNKNOWN_LAUNCH) && !is_marker(marker::DRIVER)
}

fn place(cell: &Cell, span: Span) -> Place {
    match cell.kind {
        Kind::FrameMark => Place::Frames(cell.name),
        kind if kind.is_device_work() => Place::Queue { device: cell.device, queue: span.queue },
        _ => Place::Thread(cell.thread),
    }
}

fn label(sink: &mut impl Sink, part: &Part, cell: &Cell) -> io::Result<Vec<u8>> {
    let catalog = part.catalog;
    let frames: Vec<_> =
        catalog.path(part.path(cell)).into_iter().map(|frame| stack::located(catalog.frame(frame))).collect();
    let [grid, block] = stack::launch_size(cell);
    let lead = catalog.lead(cell.path);
    let arguments = [
        ("line", lead.line.map(|_| lead.label(catalog))),
        ("path", Some(frames.join(" > "))),
        ("grid", grid),
        ("block", block),
        ("verdict", part.filter.counters(part.process, cell).verdict()),
    ];
    let arguments = arguments.into_iter().chain(Attributes::NAMES.into_iter().zip(cell.attributes.texts()));
    let arguments: Vec<_> = arguments.filter_map(|(key, text)| Some((key, text?))).collect();
    sink.label(&stack::operation(cell.kind, catalog.name(cell.name)), cell.kind.name(), &arguments)
}
