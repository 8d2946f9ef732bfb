//! Describes the process that is being recorded, and names its files. Of the environment, only the rank is kept.

use std::env;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::OsStringExt;
use std::time::SystemTime;

use warpath_format::{MAX_NAME_BYTES, Process};
use warpath_protocol::job;

use crate::model::HostTime;
use crate::process::clerk::Clerk;

/// `start` is the moment that the times in its recording count from.
pub(super) fn of_this_process(clerk: &Clerk, start: HostTime) -> Process {
    let read = |path: &str| clerk.read(path.as_ref(), MAX_NAME_BYTES).unwrap_or_default();
    let mut command = read("/proc/self/cmdline");
    command.pop_if(|byte| *byte == 0);
    Process {
        pid: std::process::id(),
        host: String::from_utf8_lossy(&read("/proc/sys/kernel/hostname")).trim().to_owned(),
        arguments: command.split(|&byte| byte == 0).map(<[u8]>::to_vec).collect(),
        rank: job::rank(),
        start_monotonic_ns: start.0,
        start_unix_ns: unix_ns_of(start),
        directory: env::current_dir().unwrap_or_default().into_os_string().into_vec(),
    }
}

/// The same process, with its start told by the Unix clock as that stands now. In a run of days the clock may be set, or
/// the machine suspended.
pub(super) fn on_the_present_clock(process: Process) -> Process {
    /// Less than this may come of being descheduled between reading the two clocks.
    const LEAST_STEP_NS: u64 = 500_000_000;
    let start_unix_ns = unix_ns_of(HostTime(process.start_monotonic_ns));
    let has_stepped = start_unix_ns.abs_diff(process.start_unix_ns) >= LEAST_STEP_NS;
    if has_stepped { Process { start_unix_ns, ..process } } else { process }
}

fn unix_ns_of(time: HostTime) -> u64 {
    let unix_ns = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as u64);
    unix_ns.saturating_sub(HostTime::now() - time)
}

/// `HOST-PID-UNIQUE`. The last part keeps apart equal pids in different containers, and a process before and
/// after `exec`.
pub(super) fn file_stem(process: &Process) -> String {
    let plain = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '_' };
    let host: String = process.host.chars().map(plain).collect();
    format!("{host}-{}-{:08x}", process.pid, RandomState::new().hash_one(process.start_unix_ns) as u32)
}
