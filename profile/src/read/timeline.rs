//! Streaming a process's timeline.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::path::PathBuf;

use warpath_format::{ReadError, Reading, Space, Span, Spans};

use super::Error;
use super::files::{Chunks, open_chunks};
use crate::model::{Cell, Process};

/// An entry of a timeline. Its times are on the profile's clock, and its end does not overflow.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// An operation, wait, range, build or frame mark, with its cell.
    Span(Span, &'a Cell),
    /// The live bytes of a memory space from this moment on.
    Memory(Reading),
    /// One hardware counter of one device, over an interval.
    Counter {
        /// An index into [`Process::devices`].
        device: usize,
        /// An index into [`Process::counters`].
        counter: usize,
        /// When the interval began.
        start_ns: u64,
        /// Its length, which is not 0.
        duration_ns: u64,
        /// The counter's value, which is finite.
        value: f64,
    },
}

/// A process's timeline, read a chunk at a time, in the order in which entries were reported.
pub struct Timeline<'a> {
    process: &'a Process,
    /// The files that are still to come. A history has one for each period in which something happened.
    files: std::slice::Iter<'a, (PathBuf, u64)>,
    chunks: Option<Chunks>,
    /// The time on the profile's clock that the open file counts from.
    zero_ns: u64,
    ready: VecDeque<Event<'a>>,
    skipped: u64,
    damage: Option<ReadError>,
}

impl Process {
    /// Opens its timeline; `None` if it was recorded without one.
    pub fn timeline(&self) -> Result<Option<Timeline<'_>>, Error> {
        let (ready, files) = (VecDeque::new(), self.timelines.iter());
        let mut timeline =
            Timeline { process: self, files, chunks: None, zero_ns: 0, ready, skipped: 0, damage: None };
        Ok(timeline.open_next()?.then_some(timeline))
    }
}

impl Timeline<'_> {
    /// Once it has been read to its end: a sentence about what had to be left out, if anything was.
    pub fn warning(&self) -> Option<String> {
        let label = self.process.label();
        match (&self.damage, self.skipped) {
            (Some(damage), _) => Some(format!("The timeline of {label} ends early: {damage}.")),
            (None, 0) => None,
            (None, skipped) => Some(format!(
                "The timeline of {label} has {} from after its last checkpoint, left out.",
                crate::text::counted(skipped, "entry")
            )),
        }
    }

    /// Goes on to the next file that exists, and says whether there was one.
    fn open_next(&mut self) -> Result<bool, Error> {
        for (path, zero_ns) in self.files.by_ref() {
            match open_chunks(path) {
                Ok(chunks) => (self.chunks, self.zero_ns) = (Some(chunks), *zero_ns),
                Err(ReadError::Io(error)) if error.kind() == ErrorKind::NotFound => continue,
                Err(ReadError::Truncated) => self.damage = Some(ReadError::Truncated),
                Err(cause) => return Err(Error::File { path: path.clone(), cause }),
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn take_in(&mut self, spans: &Spans) {
        let (offset, cut) = (self.zero_ns, self.process.cut.as_ref());
        for span in spans.iter() {
            let start_ns = span.start_ns.saturating_add(offset);
            let duration_ns = span.duration_ns.min(u64::MAX - start_ns);
            match self.process.cells.get(span.cell as usize) {
                Some(cell) => self.ready.push_back(Event::Span(Span { start_ns, duration_ns, ..span }, cell)),
                None => self.skipped += u64::from(cut.is_none_or(|cut| cut.contains(&start_ns))),
            }
        }
        for reading in spans.readings.iter().filter(|reading| Space::try_from(reading.space).is_ok()) {
            let time_ns = reading.time_ns.saturating_add(offset);
            self.ready.push_back(Event::Memory(Reading { time_ns, ..*reading }));
        }
        for sample in &spans.counter_samples {
            let (device, start_ns) = (sample.device as usize, sample.start_ns.saturating_add(offset));
            let duration_ns = sample.duration_ns.min(u64::MAX - start_ns);
            for (&counter, &value) in sample.counters.iter().zip(&sample.values) {
                let (counter, value) = (counter as usize, f64::from(value));
                if device >= self.process.devices.len() || counter >= self.process.counters.len() {
                    self.skipped += 1;
                } else if duration_ns > 0 && value.is_finite() {
                    self.ready.push_back(Event::Counter { device, counter, start_ns, duration_ns, value });
                }
            }
        }
    }
}

impl<'a> Iterator for Timeline<'a> {
    type Item = Event<'a>;

    fn next(&mut self) -> Option<Event<'a>> {
        while self.ready.is_empty() {
            match self.chunks.as_mut().map(Chunks::read::<Spans>) {
                Some(Ok(Some(spans))) => self.take_in(&spans),
                Some(end) => (self.chunks, self.damage) = (None, end.err().or(self.damage.take())),
                None => match self.open_next() {
                    Ok(false) => return None,
                    Err(Error::File { cause, .. }) => self.damage = Some(cause),
                    _ => {}
                },
            }
        }
        self.ready.pop_front()
    }
}
