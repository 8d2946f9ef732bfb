//! What a window, or the next period of a history, takes over from the recording so far.

use warpath_format::{Cell, Holder, Level, Memory, Period, Recording};

/// A recording's definitions and its present memory, with no metrics.
pub(super) fn tables(whole: &Recording) -> Recording {
    let level = |memory: &warpath_format::Memory| {
        let bytes = memory.live.iter().map(|holder| holder.bytes).sum();
        Level { space: memory.space, bucket: 0, max_bytes: bytes, last_bytes: bytes }
    };
    Recording {
        names: whole.names.clone(),
        modules: whole.modules.clone(),
        nodes: whole.nodes.clone(),
        threads: whole.threads.clone(),
        devices: whole.devices.clone(),
        cells: whole.cells.clone(),
        counters: whole.counters.clone(),
        // These give only the FLOPs of each operation, which a window or period may have no chance to learn anew.
        flop_sums: whole.flop_sums.clone(),
        memory: whole.memory.clone(),
        levels: whole.memory.iter().map(level).collect(),
        ..Recording::default()
    }
}

/// Makes what is held now the peak so far, as the monitor does when a period begins.
fn restart_peaks(memory: &mut Memory, cells: &[Cell], time_ns: u64) {
    let peak_of = |holders: Vec<Holder>| (holders.iter().map(|holder| holder.bytes).sum(), time_ns, holders);
    (memory.peak_bytes, memory.peak_ns, memory.at_peak) = peak_of(memory.live.clone());
    memory.reserved_peak_bytes = memory.reserved_bytes;
    for peak in &mut memory.devices {
        peak.reserved_peak_bytes = peak.reserved_bytes;
        let held = memory.live.iter().filter(|holder| cells[holder.cell as usize].device == peak.device);
        (peak.peak_bytes, peak.peak_ns, peak.at_peak) = peak_of(held.copied().collect());
    }
}

/// The recording that the period after `last` starts with. It also keeps what the launcher needs to finish it.
pub(super) fn next_period(last: Recording, start_unix_ms: u64) -> Recording {
    let mut next = tables(&last);
    let Period { number, start_unix_ms: previous_unix_ms, .. } = last.period.unwrap_or_default();
    let before = last.status.clone().unwrap_or_default();
    next.memory.iter_mut().for_each(|memory| restart_peaks(memory, &next.cells, before.elapsed_ns));
    // Its buckets are one nanosecond wide until its first checkpoint widens them.
    let carried = |level: &Level| Level {
        bucket: level.bucket << last.bucket_shift,
        max_bytes: level.last_bytes,
        ..*level
    };
    Recording {
        process: last.process,
        status: last.status,
        settled: last.settled,
        levels: last
            .levels
            .chunk_by(|a, b| a.space == b.space)
            .filter_map(<[Level]>::last)
            .map(carried)
            .collect(),
        period: Some(Period { number: number + 1, start_unix_ms, before, reach: None, previous_unix_ms }),
        ..next
    }
}

#[cfg(test)]
mod tests {
    use warpath_format::DevicePeak;

    use super::*;

    fn with_pool(now: u64, peak: u64) -> Recording {
        let (reserved_bytes, reserved_peak_bytes) = (Some(now), Some(peak));
        let devices = vec![DevicePeak { reserved_bytes, reserved_peak_bytes, ..DevicePeak::default() }];
        let memory = Memory { reserved_bytes, reserved_peak_bytes, devices, ..Memory::default() };
        Recording { memory: vec![memory], ..Recording::default() }
    }

    fn reserved_peaks(recording: &Recording) -> [Option<u64>; 2] {
        [recording.memory[0].reserved_peak_bytes, recording.memory[0].devices[0].reserved_peak_bytes]
    }

    #[test]
    fn a_period_has_its_own_peak_of_reserved_memory_and_a_stretch_has_the_highest() {
        let mut first = with_pool(10, 900);
        let mut second = next_period(first.clone(), 0);
        assert_eq!(reserved_peaks(&second), [Some(10); 2]);
        second.merge(with_pool(20, 30));
        assert_eq!(reserved_peaks(&second), [Some(30); 2]);
        first.merge(second);
        assert_eq!(reserved_peaks(&first), [Some(900); 2]);
    }
}
