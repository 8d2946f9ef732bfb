//! Fits the estimated work into the time for which nobody watched the devices. What is left of that time was idle.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use warpath_format::{Cell, Kind, Recording, Row, Usage};

use super::draws::Draw;

/// No real recording has as many buckets after its last passed call.
const MOST_BUCKETS_BEHIND: u64 = 256;

/// The time that the passed calls would have taken at the pace of the glimpses.
#[derive(Clone, Copy, Default)]
struct Expected {
    gpu_ns: f64,
    idle_ns: f64,
}

/// What is expected of each device in each time bucket.
#[derive(Default)]
pub(super) struct Room(BTreeMap<u32, FxHashMap<u64, Expected>>);

/// The parts of the expected times that the clock had room for. Recording lengthens both, so neither is above 1.
pub(super) struct Slowdown {
    idle: f64,
    all: f64,
}

impl Room {
    /// Adds the work that `sum`, of one cell, stands for.
    pub(super) fn expect(&mut self, cell: &Cell, sum: &Row, draw: &Draw) {
        let Some(device) = cell.device.filter(|_| cell.kind().is_device_work() && sum.count > 0) else {
            return;
        };
        let buckets = self.0.entry(device).or_default();
        for (bucket, weight) in draw.weights() {
            let expected = buckets.entry(bucket).or_default();
            expected.gpu_ns += sum.gpu_ns as f64 * weight;
            expected.idle_ns += sum.idle_before_ns as f64 * weight;
        }
    }

    /// The use of the devices while they were not watched, in the buckets from the first passed call until their work is done.
    pub(super) fn share_out(
        self,
        recording: &Recording,
        buckets: Range<u64>,
        elapsed_ns: u64,
    ) -> (Vec<Usage>, Slowdown) {
        let width = (1u64 << recording.bucket_shift) as f64;
        let mut gpu_ns = FxHashMap::<_, f64>::default();
        for row in &recording.rows {
            *gpu_ns.entry(recording.cells[row.cell as usize].device).or_default() += row.gpu_ns as f64;
        }
        let (mut usage, mut had, mut wanted) = (Vec::new(), Expected::default(), Expected::default());
        for (device, expected) in self.0 {
            let later = &recording.usage[recording.usage.partition_point(|usage| usage.device < device)..];
            let watched = &later[..later.partition_point(|usage| usage.device == device)];
            let sum = |field: fn(&Usage) -> f64| watched.iter().map(field).sum::<f64>();
            // Operations that overlap keep a device busy for less than the sum of their times.
            let busy_share = share(sum(|usage| usage.busy_ns as f64), gpu_ns[&Some(device)]);
            let exposed_share =
                sum(|usage| usage.exposed_ns as f64) / sum(|usage| usage.busy_ns as f64).max(1.0);
            // Work is counted where it was asked for, which may be before the device has room for it.
            let mut backlog = 0.0;
            let last = (elapsed_ns >> recording.bucket_shift).min(buckets.end + MOST_BUCKETS_BEHIND);
            for bucket in buckets.start..buckets.end.max(last + 1) {
                let Expected { gpu_ns, idle_ns } = expected.get(&bucket).copied().unwrap_or_default();
                let seen = watched.binary_search_by_key(&bucket, |usage| usage.bucket).map(|at| watched[at]);
                let mut room =
                    (width - seen.map_or(0.0, |seen| seen.busy_ns as f64 + seen.idle_ns as f64)).max(0.0);
                backlog += gpu_ns * busy_share;
                // The work began somewhere in the first bucket, and ended somewhere in the last.
                if bucket == buckets.start || bucket + 1 >= buckets.end {
                    room = room.min(backlog + idle_ns);
                }
                let busy = backlog.min(room);
                backlog -= busy;
                (had.gpu_ns, had.idle_ns) = (had.gpu_ns + busy, had.idle_ns + room - busy);
                (wanted.gpu_ns, wanted.idle_ns) =
                    (wanted.gpu_ns + gpu_ns * busy_share, wanted.idle_ns + idle_ns);
                let (busy_ns, idle_ns, exposed_ns) =
                    (busy as u64, (room - busy) as u64, (busy * exposed_share) as i64);
                usage.extend((room > 0.0).then_some(Usage { device, bucket, busy_ns, idle_ns, exposed_ns }));
            }
        }
        let all = share(had.gpu_ns + had.idle_ns, wanted.gpu_ns + wanted.idle_ns);
        (usage, Slowdown { idle: share(had.idle_ns, wanted.idle_ns), all })
    }
}

fn share(part: f64, whole: f64) -> f64 {
    if part < whole { part / whole } else { 1.0 }
}

impl Slowdown {
    /// What a cell's recorded figures would have been in a pause.
    pub(super) fn undo(&self, cell: &Cell, mut row: Row) -> Row {
        let host = if cell.kind() == Kind::HostSample { self.idle } else { self.all };
        let Row { idle_before_ns, idle_after_ns, host_ns, wait_ns, wall_ns, .. } = &mut row;
        let fields = [idle_before_ns, idle_after_ns, host_ns, wait_ns, wall_ns];
        for (field, part) in fields.into_iter().zip([self.idle, self.idle, host, self.all, self.all]) {
            *field = (*field as f64 * part) as u64;
        }
        row
    }
}
