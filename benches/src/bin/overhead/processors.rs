//! Chooses the processors that a workload runs on, and keeps them awake.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{hint, thread};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

/// The processors that this thread may run on, highest first.
fn allowed_processors() -> Vec<usize> {
    let allowed = sched_getaffinity(THIS_THREAD).unwrap_or_default();
    (0..CpuSet::count()).rev().filter(|&cpu| allowed.is_set(cpu) == Ok(true)).collect()
}

/// Confines the calling thread to some of the allowed processors.
fn confine(processors: &[usize]) -> nix::Result<()> {
    let mut chosen = CpuSet::new();
    processors.iter().try_for_each(|&cpu| chosen.set(cpu))?;
    sched_setaffinity(THIS_THREAD, &chosen)
}

/// Confines a command and all that it starts to two processors, on different cores where there are two.
pub fn pin_to_two_cores(command: &mut Command) {
    let siblings =
        |cpu| std::fs::read(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings")).ok();
    let mut cpus = allowed_processors();
    if let Some((first, others)) = cpus.split_first_mut() {
        others.sort_by_cached_key(|&cpu| siblings(cpu) == siblings(*first));
    }
    cpus.truncate(2);
    // SAFETY: the closure, which runs between `fork` and `exec`, makes one system call and allocates nothing.
    unsafe { command.pre_exec(move || Ok(confine(&cpus)?)) };
}

/// The processors of PyTorch's main thread and of its backward pass. A small machine has none to spare.
pub fn launching() -> Option<[usize; 2]> {
    let all = allowed_processors();
    (all.len() >= 8).then(|| [all[0], all[all.len() * 3 / 4]])
}

/// Spins on those processors whenever nothing else wants them, until it is dropped.
///
/// A virtual processor that falls idle may wake on another core of its host, with another speed. One that stays busy keeps its
/// core from one contender's turn to the next, so its speed cancels out of their ratio.
pub struct Awake(Arc<AtomicBool>);

impl Awake {
    pub fn start() -> Awake {
        let is_over = Arc::new(AtomicBool::new(false));
        for processor in launching().into_iter().flatten() {
            let is_over = is_over.clone();
            thread::spawn(move || {
                let _ = confine(&[processor]);
                // SAFETY: zeroes are a valid priority.
                unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &std::mem::zeroed()) };
                // A processor's own hint for spinning would make a host give its core away.
                while !hint::black_box(is_over.load(Ordering::Relaxed)) {}
            });
        }
        Awake(is_over)
    }
}

impl Drop for Awake {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
