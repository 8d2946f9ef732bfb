//! Each device's busy time, its idle gaps, and whom they are charged to.
//!
//! Busy time is booked as operations are reported. They come out of order, so a gap between them is held until the
//! *watermark* has passed it: a time before which no work that is yet to be reported can start. A call holds the
//! watermark back for as long as its work may be running. Time in which work may have run, but nobody knows when, is
//! neither busy nor idle. All times are since the recording began.

mod blind;
pub(super) mod gaps;
pub(super) mod samples;

use std::collections::VecDeque;
use std::time::Duration;

use warpath_format::{Kind, Omission, OmissionKind};

use self::blind::Blind;
use self::gaps::{Gap, Gaps, Stretch};
use self::samples::Samples;
use super::books::{Books, CellKey, Timesheet};
use crate::channel::Occasion;
use crate::name;

/// Work of calls that are still in a channel, and work that no call asked for, may be reported this late.
const WATERMARK_LAG_NS: u64 = 1_000_000_000;
/// With more gaps than this, a device's are booked without waiting for a checkpoint.
const MANY_GAPS: usize = 1 << 17;
/// The most gaps of one device that wait for work that is still running.
const MAX_GAPS: usize = 1 << 20;
/// The most moments of resuming that wait for their gap.
const MAX_RESUMES: usize = 1 << 16;

#[derive(Default)]
struct Device {
    gaps: Gaps,
    /// The gaps between the operations that compute. They are kept apart only once the device has also communicated.
    computing: Option<Gaps>,
    blind: Blind,
    /// How many gaps were left when they were last booked.
    left: usize,
    /// When recording last came on again, until work that was asked for since then has been seen.
    resumed: Option<u64>,
}

#[derive(Default)]
pub(super) struct Idle {
    devices: Vec<Device>,
    pub(super) samples: Samples,
    /// When recording came on again. A gap across such a moment was not watched, and is not idle time.
    resumes: VecDeque<u64>,
    /// Time between operations that could be booked neither as busy nor as idle.
    unknown_ns: u64,
    /// Time that the last checkpoint could book as neither, because the process was ending with work unreported.
    undecided_ns: u64,
    /// For this long before the last checkpoint, unreported work may have been running.
    pub(super) unreported_ns: u64,
}

impl Device {
    fn cut(&mut self, index: u32, timesheet: &mut Timesheet) {
        // *Exposed* time is busy time in which the device only communicates: all busy time, less that of computing.
        let exposes = i64::from(self.computing.is_some());
        self.gaps.cut(|start, end| {
            timesheet.spend(index, start, end, |usage, ns| {
                usage.busy_ns += ns;
                usage.exposed_ns += exposes * ns as i64;
            })
        });
        if let Some(computing) = &mut self.computing {
            computing.cut(|start, end| {
                timesheet.spend(index, start, end, |usage, ns| usage.exposed_ns -= ns as i64)
            });
        }
    }
}

impl Idle {
    /// Notes that an operation kept a device busy. `watermark` is asked only if many gaps have piled up.
    #[inline(always)]
    pub(super) fn on_busy(
        &mut self,
        device: u32,
        operation: Stretch,
        books: &mut Books,
        watermark: impl FnOnce(&Books) -> u64,
    ) {
        let Device { gaps, computing, .. } = self.device(device);
        if books.catalog.communicates(operation.cell) {
            computing.get_or_insert_with(|| gaps.clone());
        } else if let Some(computing) = computing {
            computing.add(operation);
        }
        if gaps.add(operation) {
            self.make_room(device, books, watermark);
        }
    }

    #[inline(never)]
    fn make_room(&mut self, index: u32, books: &mut Books, watermark: impl FnOnce(&Books) -> u64) {
        let device = self.device(index);
        device.cut(index, &mut books.timesheet);
        if device.gaps.len() >= device.left + MANY_GAPS {
            let until = watermark(books).min(device.gaps.start_of_newer_half());
            self.book(index, until, books);
        }
    }

    /// Books all that can be booked, and returns the time up to which it did. A routine checkpoint stays a little behind.
    pub(super) fn settle(&mut self, occasion: Occasion, mut watermark: u64, books: &mut Books) -> u64 {
        self.unreported_ns = books.elapsed_ns().saturating_sub(watermark);
        if occasion == Occasion::Routine {
            watermark = watermark.min(books.elapsed_ns().saturating_sub(WATERMARK_LAG_NS));
        }
        for index in 0..self.devices.len() as u32 {
            self.device(index).cut(index, &mut books.timesheet);
            self.book(index, watermark, books);
        }
        let held = self.devices.iter().map(|device| device.gaps.held_ns());
        self.undecided_ns = if occasion == Occasion::Final { held.sum() } else { 0 };
        watermark
    }

    #[inline(always)]
    fn device(&mut self, index: u32) -> &mut Device {
        if self.devices.len() <= index as usize {
            self.devices.resize_with(index as usize + 1, Device::default);
        }
        &mut self.devices[index as usize]
    }

    /// Work ran on a device at some time from `start` until `now`.
    #[cold]
    pub(super) fn untimed(&mut self, device: u32, start: u64, now: u64) {
        self.device(device).blind.add(start.min(now)..now);
    }

    pub(super) fn resume(&mut self, time: u64) {
        self.devices.iter_mut().for_each(|device| device.resumed = Some(time));
        self.unwatched_until(time);
    }

    /// A device can be far behind its host. So it may run unrecorded work until it reaches the first that was asked for, at
    /// `called`, after recording came on again.
    #[inline(always)]
    pub(super) fn follow_resume(&mut self, device: u32, called: u64, start: u64) {
        if self.device(device).resumed.take_if(|&mut resumed| resumed <= called).is_some() {
            self.unwatched_until(start);
        }
    }

    #[cold]
    fn unwatched_until(&mut self, time: u64) {
        if self.resumes.len() == MAX_RESUMES {
            self.resumes.pop_front();
        }
        self.resumes.insert(self.resumes.partition_point(|&earlier| earlier <= time), time);
    }

    pub(super) fn is_settled(&self) -> bool {
        self.devices.iter().all(|device| device.gaps.is_settled())
    }

    pub(super) fn omissions(&self) -> impl Iterator<Item = Omission> + use<> {
        let late = self.devices.iter().map(|device| device.gaps.late).sum();
        let what = "Operations reported so late that some of their time counts as idle";
        let unknown = Duration::from_nanos(self.unknown_ns + self.undecided_ns);
        let sentence = format!(
            "For {unknown:.1?} between operations, a device may have been running work whose times are not known. \
             That time counts as neither busy nor idle."
        );
        let unknown = (!unknown.is_zero()).then(|| Omission::new(OmissionKind::Idle, sentence));
        Omission::counted(OmissionKind::Idle, what, late).into_iter().chain(unknown)
    }

    /// Books a device's gaps up to the watermark as idle time.
    fn book(&mut self, index: u32, watermark: u64, Books { catalog, timesheet, glimpses, .. }: &mut Books) {
        let Idle { devices, samples, resumes, unknown_ns, .. } = self;
        let Device { gaps, computing, blind, left, .. } = &mut devices[index as usize];
        let folded_ns = gaps.take_until(watermark, |gap| {
            let resumed = resumes.get(resumes.partition_point(|&time| time < gap.start));
            if resumed.is_some_and(|&time| time <= gap.end) {
                return;
            }
            *unknown_ns += gap.end - gap.start;
            blind.outside(gap.start..gap.end, |start, end| {
                *unknown_ns -= end - start;
                timesheet.spend(index, start, end, |usage, ns| usage.idle_ns += ns);
                timesheet.charge(gap.before, start, end, |row| &mut row.idle_after_ns);
                timesheet.charge(gap.after, start, end, |row| &mut row.idle_before_ns);
                samples.share(&Gap { start, end, ..gap }, |sample| {
                    let key = CellKey::on_host(sample.node, sample.thread, Kind::HostSample, name!(""));
                    let basis = glimpses.as_ref().map(|it| it.basis_at(sample.start)).unwrap_or_default();
                    let cell = catalog.cell(CellKey { device: Some(index), basis, ..key });
                    timesheet.row(cell, sample.start).count += 1;
                    timesheet.charge(cell, sample.start, sample.end, |row| &mut row.host_ns);
                });
            });
        });
        *unknown_ns += folded_ns;
        if let Some(computing) = computing {
            computing.take_until(watermark, drop);
        }
        computing.iter_mut().chain([&mut *gaps]).filter(|gaps| gaps.len() > MAX_GAPS).for_each(Gaps::fold);
        *left = gaps.len();
    }
}
