//! The memory view: the peak, what was never freed, and what failed. The summary's words on memory are here too.

use std::cmp::Reverse;

use warpath_format::Space;

use super::holders::size_of_all;
use crate::analysis::{DeviceUse, MemoryUse};
use crate::report::Report;
use crate::report::memory_sentences::unseen_pool;
use crate::report::terminal::{ALERT, FAINT, PLAIN, Printout, STRONG, Table, Text, more};
use crate::text::{bytes, count, counted, duration};

const LINES: usize = 10;
const SUMMARY_LINES: usize = 5;
const FAILURES: usize = 3;

impl Report {
    pub fn print_memory(&self, out: &mut Printout) {
        for space in Space::ALL {
            out.gap();
            match (space, self.analysis.memory(space)) {
                (Space::Pinned, Some(memory)) if memory.allocations == 0 && memory.failed == 0 => {}
                (_, Some(memory)) => self.print_space(out, space, memory),
                (_, None) => {
                    self.absence(space).into_iter().for_each(|why| out.say(0, Text::new(FAINT, why)))
                }
            }
        }
    }

    /// Opens the summary with the last time that the program was refused device memory, if it ever was.
    pub(super) fn print_out_of_memory(&self, out: &mut Printout) {
        let spaces =
            [Space::Tensors, Space::Device].into_iter().filter_map(|space| self.analysis.memory(space));
        let failures = spaces.flat_map(|memory| memory.failures.iter().map(move |failure| (memory, failure)));
        let Some((memory, failure)) =
            failures.filter(|(_, it)| !it.is_trial).max_by_key(|(_, it)| it.time_ns)
        else {
            return;
        };
        let device = failure.device.as_ref().map(|device| format!(" on {device}")).unwrap_or_default();
        let (size, when) = (bytes(failure.request.bytes), self.moment(failure.time_ns, failure.process));
        let last = if memory.failed > 1 && !memory.failures.iter().any(|it| it.is_trial) {
            format!(" It was the last of {} failures.", count(memory.failed))
        } else {
            String::new()
        };
        let text = Text::new(STRONG, "warpath: ")
            .and(ALERT, "out of memory")
            .and(PLAIN, format!("{device} {when}: "));
        out.say(
            0,
            text.then(self.lead(failure.request.path)).and(PLAIN, format!(" asked for {size}.{last}")),
        );
        self.print_state_at(out, memory, failure, SUMMARY_LINES);
        out.gap();
    }

    /// The summary's line on each space that was used.
    pub(super) fn print_memory_remarks(&self, out: &mut Printout) {
        for (space, memory) in self.analysis.memories().filter(|(_, memory)| memory.allocations > 0) {
            let is_only_a_pool = space == Space::Device
                && memory.leaks.is_empty()
                && self
                    .analysis
                    .tensor_memory
                    .as_ref()
                    .is_some_and(|it| outside_pools(memory) <= it.peak_bytes / 10);
            if !is_only_a_pool {
                out.say(2, self.memory_remark(space, memory));
            }
        }
    }

    fn memory_remark(&self, space: Space, memory: &MemoryUse) -> Text {
        let mut text = Text::from(format!("{} peaked at {}", title(space), bytes(memory.peak_bytes)));
        if let Some(reserved) = memory.reserved_peak_bytes {
            text = text.and(PLAIN, format!(", with {} reserved", bytes(reserved)));
        }
        if let Some(framework) = memory.at_peak.iter().find_map(|held| held.cache.filter(|_| held.is_pool)) {
            text = text.and(PLAIN, format!(", all of {}'s pool included", framework.name));
        }
        let fullest = each_device(memory).into_iter().find(|used| used.device.is_some());
        if let Some(used) = fullest.filter(|used| used.peak_bytes != memory.peak_bytes) {
            let (peak, device) = (bytes(used.peak_bytes), self.device(used));
            text = text.and(PLAIN, format!("; the highest for one GPU was {peak}, on {device}"));
        }
        if space == Space::Tensors {
            return match (self.purposes(&memory.at_peak), self.holdings_by_line(&memory.at_peak).first()) {
                (purposes, _) if !purposes.is_empty() => text.and(PLAIN, format!(": {purposes}")),
                (_, Some(line)) => {
                    text.and(PLAIN, "; the most from ").then(self.lead(line.path).without_context())
                }
                _ => text,
            };
        }
        if let Some(largest) = memory.leaks.first() {
            let leaked = size_of_all(&memory.leaks);
            let link = if leaked == largest.bytes { "from" } else { "the most from" };
            text = text.and(PLAIN, format!("; {} never freed, {link} ", bytes(leaked)));
            text = text.then(self.lead(largest.path).without_context());
        }
        text
    }

    /// Why a space has no figures, unless that goes without saying.
    fn absence(&self, space: Space) -> Option<&'static str> {
        match space {
            Space::Tensors => None,
            Space::Device => Some("No device memory was tracked."),
            Space::Pinned => self.analysis.memory(Space::Device).map(|_| {
                "An older warpath recorded this profile, and counted pinned host memory as device memory."
            }),
            _ => Some("Host memory was not recorded; run with -e host-memory to add it."),
        }
    }

    fn print_space(&self, out: &mut Printout, space: Space, memory: &MemoryUse) {
        let (allocations, frees) = (counted(memory.allocations, "allocation"), counted(memory.frees, "free"));
        let (peak, when) = (bytes(memory.peak_bytes), self.moment(memory.peak_ns, memory.peak_process));
        let heading = Text::new(STRONG, format!("{}: ", title(space)));
        out.say(0, heading.and(PLAIN, format!("{allocations}, {frees}. Peak {peak}, {when}.")));
        self.print_devices(out, memory);
        self.print_holdings(out, &memory.at_peak, "held at the peak by", LINES);
        if space == Space::Tensors {
            self.print_purposes(out, memory, &memory.at_peak);
            self.print_surroundings(out, memory);
            self.print_holdings(out, &memory.leaks, "piled up as the program worked, from", LINES);
        } else {
            self.print_what_is_left(out, memory);
        }
        // After a trial the framework goes on in another way. If that fails too, its tensors have the failure.
        let has_tensors = self.analysis.tensor_memory.is_some();
        let mut failures = Vec::from_iter(memory.failures.iter().filter(|it| !(it.is_trial && has_tensors)));
        // The first and the last say the most.
        let most = self.top.unwrap_or(FAILURES).min(failures.len());
        failures.drain(most.saturating_sub(1)..failures.len() - most.min(1));
        for failure in &failures {
            out.gap();
            self.print_failure(out, memory, failure, LINES);
        }
        match memory.failed.saturating_sub(failures.len() as u64) {
            0 => {}
            refused if space == Space::Device && failures.is_empty() && !memory.failures.is_empty() => out.say(
                2,
                format!(
                    "The driver refused the pool {}. The peak includes any memory that the pool took on the way to that.",
                    counted(refused, "request")
                ),
            ),
            unshown => out.say(2, more(unshown as usize, "failed allocation")),
        }
    }

    /// Prints how the tensors' peak stands to the pool around them, and to the driver's memory around that.
    fn print_surroundings(&self, out: &mut Printout, tensors: &MemoryUse) {
        let mut table = Table::new(["peak"], "of");
        table.row([bytes(tensors.peak_bytes)], "allocated: the tensors");
        if let Some(reserved) = tensors.reserved_peak_bytes {
            table.row([bytes(reserved)], "reserved: the pool, with the free blocks that it keeps");
        }
        if let Some(device) = &self.analysis.device_memory {
            table
                .row([bytes(outside_pools(device))], "what else the driver handed out, as to cuBLAS or NCCL");
        }
        table.print(out);
    }

    fn print_what_is_left(&self, out: &mut Printout, memory: &MemoryUse) {
        self.print_holdings(out, &memory.leaks, "never freed, allocated at", LINES);
        self.print_holdings(
            out,
            &memory.live,
            "held at the last checkpoint (not known to be leaks) by",
            LINES,
        );
        self.print_holdings(out, &memory.cached, "still held by a framework at the end", LINES);
        let complete = self.analysis.processes.iter().all(|process| process.complete && !process.window);
        let unseen = self.analysis.unseen_pools(memory);
        if memory.allocations > 0 && memory.allocations == memory.frees && complete && unseen.is_empty() {
            out.say(2, "Every block was freed.");
        }
        for framework in unseen {
            out.say(2, unseen_pool(framework));
        }
    }

    fn print_devices(&self, out: &mut Printout, memory: &MemoryUse) {
        let devices = each_device(memory);
        let mut table = Table::new(["peak", "reserved", "at"], "of each GPU");
        let row = |used: &&DeviceUse| {
            let reserved = used.reserved_peak_bytes.map(bytes).unwrap_or_default();
            (vec![bytes(used.peak_bytes), reserved, duration(used.peak_ns)], self.device(used).into())
        };
        table.rows((&devices, self.top.unwrap_or(LINES), "GPU"), |_| [], row);
        table.print(out);
    }

    fn device(&self, used: &DeviceUse) -> String {
        let device = used.device.as_deref().unwrap_or("shared by several");
        match &self.analysis.processes[..] {
            [_] => device.to_owned(),
            processes => format!("{device} in {}", processes[used.process].label),
        }
    }
}

/// The driver's memory that lay outside all pools, at its peak.
fn outside_pools(device: &MemoryUse) -> u64 {
    size_of_all(device.at_peak.iter().filter(|held| !held.is_pool))
}

fn title(space: Space) -> &'static str {
    match space {
        Space::Tensors => "Tensors",
        Space::Device => "Device memory",
        Space::Pinned => "Pinned host memory",
        _ => "Host memory",
    }
}

/// The devices' peaks, the highest first. There are none where a single one would only repeat the whole peak.
fn each_device(memory: &MemoryUse) -> Vec<&DeviceUse> {
    let mut devices: Vec<_> = memory.devices.iter().filter(|all| all.len() > 1).flatten().collect();
    devices.sort_by_key(|used| Reverse(used.peak_bytes));
    devices
}
