//! What every part of the monitor writes into: the stored tables, and the figures of the next checkpoint.

mod catalog;
mod glimpses;
mod journal;
mod lanes;
mod timesheet;

use rustc_hash::FxHashMap;
use warpath_format::{Spans, bucket_shift_for};

pub(super) use self::catalog::{Basis, Catalog, CellKey};
pub(super) use self::glimpses::{Glimpses, cell_of_calls};
pub(super) use self::journal::JournalWriter;
use self::lanes::LaneViews;
pub(super) use self::lanes::Site;
pub(super) use self::timesheet::Timesheet;
use crate::channel::Shared;
use crate::model::{HostTime, Tally};

/// The most streams and queues that the timeline tells apart. Later ones share a number.
const MAX_QUEUES: usize = 1 << 16;

pub(super) struct Books {
    epoch: HostTime,
    /// When the monitor's present round began.
    pub(super) now: HostTime,
    /// A time bucket is `1 << shift` nanoseconds wide.
    pub(super) shift: u32,
    pub(super) catalog: Catalog,
    pub(super) lanes: LaneViews,
    pub(super) journal: JournalWriter,
    /// The metrics that are not sent back to a lane: allocations, and operations that a lane had no room for.
    pub(super) tally: Tally,
    pub(super) timesheet: Timesheet,
    /// Every operation since the timeline was last posted, if one is kept.
    pub(super) timeline: Option<Spans>,
    pub(super) queues: Queues,
    /// Only a light run has them.
    pub(super) glimpses: Option<Glimpses>,
}

impl Books {
    pub(super) fn new(shared: &'static Shared) -> Books {
        let (epoch, now, shift) = (shared.epoch, HostTime::now(), bucket_shift_for(0));
        let journal = JournalWriter::new(shared.journal.get().copied());
        let timeline = shared.settings.timeline.then(Spans::default);
        let (catalog, lanes, tally, queues) = Default::default();
        let mut timesheet = Timesheet::default();
        timesheet.keeps_long_stretches = shared.settings.rotation.is_some();
        let glimpses = shared.settings.light.then(|| Glimpses::new(&shared.groups));
        Books { epoch, now, shift, catalog, lanes, journal, tally, timesheet, timeline, queues, glimpses }
    }

    /// The basis of what happened at this time, and belongs to no call.
    pub(super) fn basis_at(&self, time: HostTime) -> Basis {
        self.glimpses.as_ref().map(|glimpses| glimpses.basis_at(self.since_start(time))).unwrap_or_default()
    }

    /// A time as it is stored: in nanoseconds since the recording began.
    #[inline]
    pub(super) fn since_start(&self, time: HostTime) -> u64 {
        time - self.epoch
    }

    /// The stored time at which the present round began.
    #[inline]
    pub(super) fn elapsed_ns(&self) -> u64 {
        self.since_start(self.now)
    }

    /// A site's stored path. `None` means that it needs nodes of another lane, which the next drain will bring.
    #[inline(always)]
    pub(super) fn path(&mut self, site: &Site) -> Option<u32> {
        self.lanes.path(site, &mut self.catalog)
    }
}

/// The timeline's numbers for streams and queues, from 1.
#[derive(Default)]
pub(super) struct Queues(FxHashMap<(u32, u64), u32>);

impl Queues {
    pub(super) fn number(&mut self, device: u32, queue: u64) -> u32 {
        let next = self.0.len() as u32 + 1;
        if self.0.len() < MAX_QUEUES {
            return *self.0.entry((device, queue)).or_insert(next);
        }
        self.0.get(&(device, queue)).copied().unwrap_or(next)
    }
}
