//! The correlation map, and the fate of every call in it.
//!
//! A call is *pending* until its first activity, and then counts as attributed. No driver marks a record as a
//! call's last, so a call that may have more *lingers* until newer ones crowd it out.

use rustc_hash::FxHashMap;
use warpath_format::Accounting;
use warpath_protocol::journal::REFUSED;

use super::paged::PagedMap;
use crate::channel::{Fate, Group};
use crate::model::{CorrelationId, HostTime, MAX_BACKENDS, Name};
use crate::monitor::books::{Books, JournalWriter, Site};

/// The most pending calls. Past it, the oldest are given up as lost.
const MAX_PENDING: usize = 1 << 21;
/// The most lingering calls. Drivers block a thread long before it is this far ahead of the device.
const MAX_LINGERING: usize = 1 << 15;
/// A backend may give a *horizon*: a time before which none of its unreported work starts. Its pending calls then stop
/// holding the watermark back once they are this old, since the driver may have dropped their records.
const GRACE_NS: u64 = 5_000_000_000;

#[derive(Clone, Copy)]
pub(crate) struct Pending {
    pub(crate) site: Site,
    pub(crate) name: Name,
    pub(crate) time: HostTime,
    /// The call may have more than one activity.
    pub(crate) lingers: bool,
    /// The counter in the journal that the call was added to.
    pub(crate) slot: u32,
    /// Only a light run's calls have one.
    pub(crate) group: Option<Group>,
    /// How long a transfer's call took. It is 0 before the call returns, and once that time has been charged.
    pub(crate) took_ns: u64,
    /// The transfer is of a kind that always waits for its work.
    pub(crate) blocked: bool,
}

const _: () = assert!(size_of::<Pending>() <= 64);

pub(crate) struct Lingering {
    pub(crate) call: Pending,
    /// The cell of its first activity, and whether that used pageable memory.
    pub(crate) first: (u32, bool),
    /// Orders calls by their newest activity.
    touched: u64,
}

#[derive(Default)]
pub(crate) struct Calls {
    pending: PagedMap<Pending>,
    lingering: FxHashMap<CorrelationId, Lingering>,
    touches: u64,
    /// Records that each backend's driver dropped. They carry no ids, so they stand for some of its pending calls.
    dropped: [u64; MAX_BACKENDS],
    /// All that were ever dropped, also those whose calls have been given up since.
    ever_dropped: u64,
    /// Each backend's latest horizon.
    horizons: [Option<HostTime>; MAX_BACKENDS],
    pub(crate) counts: Accounting,
}

impl Calls {
    #[inline]
    pub(crate) fn submit(&mut self, id: CorrelationId, call: Pending) {
        self.counts.submitted += 1;
        if self.pending.len() == MAX_PENDING {
            self.give_up_oldest();
        }
        if self.pending.insert(id.0, call) {
            self.counts.lost += 1;
        }
    }

    /// Ends a call that will have no activity, and says whether it is known. A lost call is not settled in the journal, so
    /// that the launcher can still give it its path if the process dies.
    pub(crate) fn end(&mut self, id: CorrelationId, fate: Fate, journal: &mut JournalWriter) -> bool {
        let Some(&Pending { slot, .. }) = self.pending.remove(id.0) else { return false };
        match fate {
            Fate::Refused | Fate::Failed => {
                self.counts.failed += 1;
                journal.settle(if matches!(fate, Fate::Refused) { REFUSED } else { slot });
            }
            Fate::Lost => self.counts.lost += 1,
            Fate::Withdrawn => self.counts.submitted -= 1,
        }
        true
    }

    /// The pending or lingering call with this id.
    #[inline(always)]
    pub(crate) fn find(&mut self, id: CorrelationId) -> Option<&mut Pending> {
        self.touches += 1;
        self.pending.get_mut(id.0).or_else(|| {
            let lingering = self.lingering.get_mut(&id)?;
            lingering.touched = self.touches;
            Some(&mut lingering.call)
        })
    }

    /// Notes that a call has had an activity, with its cell and whether it used pageable memory, and says whether
    /// that was its first.
    #[inline(always)]
    pub(crate) fn matched(&mut self, id: CorrelationId, activity: (u32, bool)) -> bool {
        let Some(call) = self.pending.remove(id.0) else { return false };
        self.counts.attributed += 1;
        if call.lingers {
            let call = *call;
            self.linger(id, Lingering { call, first: activity, touched: self.touches });
        }
        true
    }

    /// Counts a call as attributed though it may have had no activity, and says whether it is known.
    pub(crate) fn finished(&mut self, id: CorrelationId, journal: &mut JournalWriter) -> bool {
        let Some(&mut Pending { slot, .. }) = self.find(id) else { return false };
        // Only a transfer is asked for the cell of its first activity.
        if self.matched(id, (0, false)) {
            journal.settle(slot);
        }
        true
    }

    /// Notes how long a transfer's call took. If its activity came first, that is returned to be charged.
    pub(crate) fn returned(&mut self, id: CorrelationId, took_ns: u64, blocking: bool) -> Option<&Lingering> {
        match self.pending.get_mut(id.0) {
            Some(call) => (call.took_ns, call.blocked) = (took_ns, blocking),
            None => return self.lingering.get(&id),
        }
        None
    }

    pub(crate) fn dropped(&mut self, backend: u8, count: Option<u64>) {
        self.dropped[usize::from(backend)] += count.unwrap_or(0);
        self.ever_dropped += count.unwrap_or(0);
        self.counts.lost_unknown |= count.is_none();
    }

    pub(crate) fn dropped_records(&self) -> u64 {
        self.ever_dropped
    }

    pub(crate) fn horizon(&mut self, backend: u8, time: HostTime) {
        self.horizons[usize::from(backend)] = Some(time);
    }

    /// The *watermark*: a stored time before which no activity that is yet to come can start.
    pub(crate) fn watermark(&self, books: &Books) -> u64 {
        let now = books.now;
        let is_awaited = |&(id, call): &(u64, &Pending)| {
            self.horizons[usize::from(CorrelationId(id).backend())].is_none() || now - call.time < GRACE_NS
        };
        let awaited = self.pending.iter().filter(is_awaited).map(|(_, call)| call.time);
        awaited
            .chain(self.horizons.into_iter().flatten())
            .min()
            .map_or(u64::MAX, |time| books.since_start(time))
    }

    /// The counts so far, with `unsent` calls whose own records were lost.
    pub(crate) fn accounting(&self, unsent: u64) -> Accounting {
        let mut pending = [0; MAX_BACKENDS];
        if self.dropped_records() != 0 {
            self.pending.iter().for_each(|(id, _)| pending[usize::from(CorrelationId(id).backend())] += 1);
        }
        let dropped: u64 = pending.iter().zip(self.dropped).map(|(&calls, records)| records.min(calls)).sum();
        Accounting {
            submitted: self.counts.submitted + unsent,
            unfinished: self.pending.len() as u64 - dropped,
            lost: self.counts.lost + unsent + dropped,
            ..self.counts
        }
    }

    fn linger(&mut self, id: CorrelationId, call: Lingering) {
        if self.lingering.len() == MAX_LINGERING {
            let median = median(self.lingering.values().map(|call| call.touched).collect());
            self.lingering.retain(|_, call| call.touched > median);
        }
        self.lingering.insert(id, call);
    }

    #[cold]
    fn give_up_oldest(&mut self) {
        let median = median(self.pending.iter().map(|(_, call)| call.time).collect());
        let oldest = self.pending.iter().filter(|(_, call)| call.time <= median).map(|(id, _)| id);
        for id in oldest.collect::<Vec<_>>() {
            self.pending.remove(id);
            self.counts.lost += 1;
            let dropped = &mut self.dropped[usize::from(CorrelationId(id).backend())];
            *dropped = dropped.saturating_sub(1);
        }
    }
}

fn median<T: Ord + Copy>(mut values: Vec<T>) -> T {
    let middle = values.len() / 2;
    *values.select_nth_unstable(middle).1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::name;

    #[test]
    fn giving_up_calls_takes_nothing_from_the_count_of_dropped_records() {
        let mut calls = Calls::default();
        for id in 0..8 {
            let site = Site { own: Default::default(), origin: Default::default(), thread: 0 };
            let (name, time) = (name!("call"), HostTime(id));
            let call = Pending {
                site,
                name,
                time,
                lingers: false,
                slot: 0,
                group: None,
                took_ns: 0,
                blocked: false,
            };
            calls.submit(CorrelationId(id), call);
        }
        calls.dropped(0, Some(3));
        calls.give_up_oldest();
        assert_eq!((calls.counts.lost, calls.dropped_records()), (5, 3));
    }
}
