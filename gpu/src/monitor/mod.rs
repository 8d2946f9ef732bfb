//! The one thread that owns the correlation map and everything derived from it.
//!
//! # Order
//!
//! A call's record is published before its activity can exist, but the two come on different channels. So a
//! round drains the lanes, then the collectors; and if an activity's call is missing, the lanes once more. That
//! drain began after the activity was received, so it finds the call if there ever was one.

mod attribution;
mod books;
mod checkpoint;
mod correlate;
mod hardware;
mod host;
mod idle;
mod memory;
mod operators;
mod state;
mod steps;

use std::time::Duration;

use warpath_lean::bistack::Consumer;
use warpath_lean::registry::Registry;
use warpath_protocol::history::Rotation;

use self::books::Books;
use self::checkpoint::Checkpointer;
use self::state::State;
use crate::channel::{Occasion, Openings, Outbox, Record, Report, Shared, StartedRanges, Switched};
use crate::model::{Allocator, BackendId, HostTime};
use crate::process::heap;

/// The sleeps between rounds. Lanes and collectors cut them short when they have sent a lot.
const BUSY_SLEEP: Duration = Duration::from_millis(10);
const QUIET_SLEEP: Duration = Duration::from_millis(50);
/// The time between checkpoints is a second, or this share of a long run, up to the longest.
const CHECKPOINTS_PER_RUN: u64 = 3600;
const CHECKPOINT_NS: std::ops::RangeInclusive<u64> = 1_000_000_000..=30_000_000_000;
const FIRST_CHECKPOINT_NS: u64 = 50_000_000;
/// A process with nothing new to say still writes this often, or each interval, so that whoever follows its folder sees a stall.
const QUIET_CHECKPOINT_NS: u64 = 3_000_000_000;
/// The timeline goes to the writer in chunks of about this many entries.
const TIMELINE_CHUNK: usize = 1 << 15;

/// The monitor's ends of its channels.
pub(crate) struct MonitorEnds {
    /// One channel from each lane, known by the lane's index.
    pub(crate) records: Registry<Record, u32>,
    /// One channel from each collector.
    pub(crate) reports: Registry<Report, BackendId>,
    pub(crate) switched: Consumer<Switched>,
    pub(crate) outbox: Outbox,
}

pub(crate) struct Monitor {
    shared: &'static Shared,
    ends: MonitorEnds,
    openings: &'static Openings,
    /// The reports of this round whose calls were not known at the first try.
    missed: Vec<(BackendId, Report)>,
    state: State,
}

impl Monitor {
    pub(crate) fn new(
        shared: &'static Shared,
        ends: MonitorEnds,
        openings: &'static Openings,
        started_ranges: &'static StartedRanges,
    ) -> Self {
        let state = State::new(Books::new(shared), started_ranges);
        Monitor { shared, ends, openings, missed: Vec::new(), state }
    }

    pub(crate) fn run(mut self) -> ! {
        let requests = &self.shared.checkpoints;
        self.shared.contain(|| self.serve());
        // After a fault, empty checkpoints still answer every request, so that nobody is kept waiting.
        loop {
            self.ends.outbox.post(Default::default(), Default::default(), requests.newest());
            requests.sleep(Duration::MAX);
        }
    }

    fn serve(&mut self) -> ! {
        let (requests, mut checkpointer) =
            (&self.shared.checkpoints, Checkpointer::new(self.shared, self.openings));
        let (mut answered, mut saved_at, mut unsaved) = (0, HostTime::default(), true);
        let rotation = self.shared.settings.rotation;
        let mut period = rotation.map(Rotation::present);
        loop {
            let request = requests.newest();
            let asked = request != answered;
            let occasion = if asked { checkpointer.take_occasion() } else { Occasion::Routine };
            let busy = self.round() != 0;
            unsaved |= busy;
            let (waited, interval) = (self.state.books.now - saved_at, self.checkpoint_interval());
            // A pause is a likely moment for the program to be stopped, so its work is saved early.
            let due = unsaved && waited >= if busy { interval } else { interval / 8 };
            // Each period of a history ends with a checkpoint, after which the writer goes on to the next.
            let earlier = std::mem::replace(&mut period, rotation.map(Rotation::present));
            let due = due || period != earlier;
            let is_awaited =
                || !self.state.is_settled() || self.openings.any() || waited >= QUIET_CHECKPOINT_NS;
            if asked || due || waited >= interval && is_awaited() {
                if asked {
                    // A second round deals with what the first left waiting for another lane's records.
                    self.round();
                }
                self.post_timeline(1);
                let (checkpoint, before_openings) = checkpointer.make(occasion, &mut self.state);
                self.ends.outbox.post(checkpoint, before_openings, request);
                (answered, saved_at, unsaved) = (request, self.state.books.now, false);
                warpath_callpath::poll_unloads();
            }
            if period != earlier {
                let State { memory, books, .. } = &mut self.state;
                Allocator::ALL.into_iter().for_each(|it| memory[it].restart_peaks(books.elapsed_ns()));
            }
            self.post_timeline(TIMELINE_CHUNK);
            let period_left = rotation.zip(period).map_or(Duration::MAX, |(it, start)| it.time_left(start));
            requests.sleep(period_left.min(if busy { BUSY_SLEEP } else { QUIET_SLEEP }));
        }
    }

    fn checkpoint_interval(&self) -> u64 {
        if self.openings.any() {
            return *CHECKPOINT_NS.start();
        }
        let elapsed_ns = self.state.books.elapsed_ns();
        let grown = (elapsed_ns / CHECKPOINTS_PER_RUN).clamp(*CHECKPOINT_NS.start(), *CHECKPOINT_NS.end());
        let chosen = self.shared.settings.checkpoint.map(|interval| interval.as_nanos() as u64);
        // Checkpoints come sooner at first, since a short run that is killed would otherwise lose most of itself.
        chosen.unwrap_or(grown.min(elapsed_ns / 4 + FIRST_CHECKPOINT_NS))
    }

    /// Sends the timeline to the writer, if it has at least this many entries.
    fn post_timeline(&mut self, least: usize) {
        if let Some(timeline) = self.state.books.timeline.as_mut().filter(|spans| spans.entries() >= least) {
            self.ends.outbox.post_timeline(std::mem::take(timeline));
        }
    }

    /// Takes all that has been sent, and says how many of the messages came of something that the program did.
    fn round(&mut self) -> usize {
        heap::recover();
        let State { books, idle, .. } = &mut self.state;
        books.now = HostTime::now();
        books.journal.alive_at(books.elapsed_ns());
        while let Some(switched) = self.ends.switched.pop() {
            match switched.into_value() {
                Switched::Resumed(time) => idle.resume(books.since_start(time)),
                Switched::Glimpse { on, time } => {
                    let time = books.since_start(time);
                    books.glimpses.iter_mut().for_each(|glimpses| glimpses.switched(on, time));
                }
            }
        }
        let (now, Books { glimpses, catalog, timesheet, .. }) = (books.elapsed_ns(), books);
        let has_passed = glimpses.as_mut().is_some_and(|it| it.book_passed(now, catalog, timesheet));
        let mut count = usize::from(has_passed) + self.drain_lanes();
        self.ends.reports.drain(|&mut backend, report| {
            count += usize::from(!matches!(report, Report::Horizon(_)));
            if !self.state.on_report(backend, &report) {
                self.missed.push((backend, report));
            }
        });
        if !self.missed.is_empty() {
            count += self.drain_lanes();
            for (backend, report) in self.missed.drain(..) {
                if !self.state.on_report(backend, &report) {
                    self.state.on_orphan(backend, &report);
                }
            }
        }
        count
    }

    fn drain_lanes(&mut self) -> usize {
        let mut samples = 0;
        let count = self.ends.records.drain(|&mut lane, record| {
            samples += usize::from(matches!(record, Record::Sample { .. }));
            self.state.on_record(lane, record);
        });
        self.state.after_drain();
        count - samples
    }
}
