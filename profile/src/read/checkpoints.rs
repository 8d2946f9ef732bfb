//! Reading one recording: the longest run of checkpoints, from its start, that are all valid.

use std::path::Path;

use warpath_format::{
    self as format, FrameKind, Holder, Kind, MAX_NAME_BYTES, MAX_PATH_DEPTH, Meaning, ReadError, Recording,
    Space,
};

use super::files::open_chunks;
use crate::model::limits::{MAX_LISTED, TOO_MANY_LISTED};

/// No run lasts 146 years. Times below this can be added without overflow.
pub(super) const MAX_TIME_BITS: u32 = 62;
/// Each long stretch becomes many rows. A period has a few for each of its process's threads and devices.
const MAX_LONG_STRETCHES: usize = 1 << 14;

/// The fields of a checkpoint that say who wrote it and how the recording stands. Decoding these skips all rows.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Heading {
    /// The process that writes the recording, once it has said so.
    #[prost(message, optional, tag = "1")]
    pub process: Option<format::Process>,
    /// The state at the last checkpoint.
    #[prost(message, optional, tag = "2")]
    pub status: Option<format::Status>,
    /// The width of its time buckets, as a power of two.
    #[prost(uint32, tag = "9")]
    pub bucket_shift: u32,
    /// Its place in a history.
    #[prost(message, optional, tag = "30")]
    pub period: Option<format::Period>,
}

impl Heading {
    /// The heading of a recording that may still be growing, from as much of the file as can be read.
    pub fn of(path: &Path) -> Heading {
        let mut latest = Heading::default();
        let mut chunks = open_chunks(path).ok();
        while let Some(later) = chunks.as_mut().and_then(|chunks| chunks.read::<Heading>().ok()?) {
            latest = Heading {
                process: later.process.or(latest.process),
                status: later.status.or(latest.status),
                bucket_shift: later.bucket_shift.max(latest.bucket_shift),
                period: later.period.or(latest.period),
            };
        }
        latest
    }

    /// Whether the process has reached its exit, or closed its window.
    pub fn is_complete(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.complete)
    }
}

/// The first heading of a recording that says who wrote it. The rest is not decoded.
pub(super) fn identify(path: &Path) -> Result<Heading, ReadError> {
    let mut chunks = open_chunks(path)?;
    loop {
        let heading = chunks.read::<Heading>()?.ok_or(ReadError::Truncated)?;
        if heading.process.is_some() {
            return Ok(heading);
        }
    }
}

/// A recording whose ids, depths, buckets and enumerations are all in range.
pub(super) struct Checked {
    pub recording: Recording,
    /// How much of the file was decoded.
    pub bytes: u64,
    /// Why the rest of the file was not read.
    pub damage: Option<ReadError>,
}

pub(super) fn load(path: &Path) -> Result<Checked, ReadError> {
    let mut chunks = open_chunks(path)?;
    let mut recording = Recording::default();
    let mut depths = Vec::new();
    let mut compacted = 0;
    let entries = |recording: &Recording| {
        recording.rows.len() + recording.bins.len() + recording.counter_sums.len() + recording.flop_sums.len()
    };
    let damage = loop {
        match chunks.read::<Recording>() {
            Ok(Some(later)) if is_valid(&recording, &later, &mut depths) => recording.merge(later),
            Ok(Some(_)) => break Some(ReadError::Damaged),
            end => break end.err(),
        }
        // Keeps memory in step with the distinct entries, however long the log is.
        if entries(&recording) > 2 * compacted + (1 << 20) {
            recording.compact();
            compacted = entries(&recording);
        }
    };
    if recording.process.is_none() {
        return Err(damage.unwrap_or(ReadError::Truncated));
    }
    if recording.threads.len().max(recording.devices.len()).max(recording.counters.len()) > MAX_LISTED {
        return Err(TOO_MANY_LISTED);
    }
    recording.compact();
    Ok(Checked { recording, bytes: chunks.decoded_bytes(), damage })
}

/// Whether `later` can be merged into `earlier`. `depths` holds the depth of every node so far.
fn is_valid(earlier: &Recording, later: &Recording, depths: &mut Vec<usize>) -> bool {
    let below = |earlier: usize, later: usize| move |id: u32| (id as usize) < earlier + later;
    let is_name = |id| id == 0 || below(earlier.names.len(), later.names.len())(id);
    let is_module = below(earlier.modules.len(), later.modules.len());
    let is_node = |id| id == 0 || below(earlier.nodes.len(), later.nodes.len())(id);
    let is_thread = below(earlier.threads.len(), later.threads.len());
    let is_device = below(earlier.devices.len(), later.devices.len());
    let is_cell = below(earlier.cells.len(), later.cells.len());
    let is_counter = below(earlier.counters.len(), later.counters.len());
    let is_space = |space| Space::try_from(space).is_ok();
    let are_holders = |holders: &[Holder]| holders.iter().all(|holder| is_cell(holder.cell));
    let is_text = |text: &[u8]| text.len() <= MAX_NAME_BYTES + '…'.len_utf8();
    let Some(bucket_bits) = MAX_TIME_BITS.checked_sub(later.bucket_shift) else { return false };
    let is_bucket = |bucket: u64| bucket >> bucket_bits == 0;

    let mut is_next_node = |node: &format::Node| {
        let fields = match FrameKind::try_from(node.kind) {
            Ok(FrameKind::Root) if depths.is_empty() => {
                depths.push(0);
                return true;
            }
            Ok(FrameKind::Root) | Err(_) => false,
            Ok(FrameKind::Native) => is_module(node.module),
            Ok(_) => is_name(node.name) && is_name(node.file),
        };
        let depth = depths.get(node.parent as usize).map_or(usize::MAX, |depth| depth + 1);
        depths.push(depth);
        fields && depth <= MAX_PATH_DEPTH
    };
    later.nodes.iter().all(&mut is_next_node)
        && later.names.iter().all(|name| is_text(name))
        && later.modules.iter().all(|module| is_text(&module.path))
        && later.threads.iter().all(|thread| is_name(thread.name))
        && later.devices.iter().all(|device| is_name(device.backend) && is_name(device.name))
        && later.cells.iter().all(|cell| {
            let ids =
                is_node(cell.node) && is_thread(cell.thread) && is_name(cell.name) && is_name(cell.group);
            ids && cell.device.is_none_or(is_device) && Kind::try_from(cell.kind).is_ok()
        })
        && later.rows.iter().all(|row| is_cell(row.cell) && is_bucket(row.bucket))
        && later.bins.iter().all(|bin| is_cell(bin.cell) && bin.bin <= format::bin_of(u64::MAX))
        && later.counters.iter().all(|counter| {
            is_name(counter.name) && is_name(counter.unit) && Meaning::try_from(counter.meaning).is_ok()
        })
        && later
            .counter_sums
            .iter()
            .all(|sum| is_cell(sum.cell) && is_counter(sum.counter) && sum.amount.is_finite())
        && later.flop_sums.iter().all(|sum| is_cell(sum.cell) && (0.0..=f64::MAX).contains(&sum.flops))
        && later.usage.iter().all(|usage| is_device(usage.device) && is_bucket(usage.bucket))
        && earlier.long_stretches.len() + later.long_stretches.len() <= MAX_LONG_STRETCHES
        && later.long_stretches.iter().all(|stretch| {
            stretch.end_ns >> MAX_TIME_BITS == 0
                && stretch.row.is_none_or(|row| is_cell(row.cell))
                && stretch.usage.is_none_or(|usage| is_device(usage.device))
        })
        && later.levels.iter().all(|level| is_space(level.space) && is_bucket(level.bucket))
        && later.changes.iter().all(|change| is_cell(change.cell) && is_bucket(change.bucket))
        && later.memory.iter().all(|memory| {
            let failures =
                memory.failures.iter().all(|failure| is_cell(failure.cell) && are_holders(&failure.holders));
            let devices = memory
                .devices
                .iter()
                .all(|peak| peak.device.is_none_or(is_device) && are_holders(&peak.at_peak));
            failures
                && devices
                && is_space(memory.space)
                && memory.climbs.iter().all(|climb| is_cell(climb.cell))
                && are_holders(&memory.at_peak)
                && are_holders(&memory.live)
        })
}
