//! Samples one thread from another, far more often than a profiler would.

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use warpath_callpath::{Sampler, Target};

use crate::text;

static THREAD: Mutex<Option<JoinHandle<String>>> = Mutex::new(None);
static STOP: AtomicBool = AtomicBool::new(false);
static ANSWERS: AtomicU64 = AtomicU64::new(0);
static ATTEMPTS: AtomicU64 = AtomicU64::new(0);

/// Gives a test of whether the calling thread is waiting for a core, and has not run since the test before.
fn starvation() -> impl FnMut() -> bool {
    let (mut clock, mut last) = (0, None);
    // SAFETY: the calls have no preconditions, and write only to `clock`.
    let thread = unsafe {
        libc::pthread_getcpuclockid(libc::pthread_self(), &mut clock);
        libc::gettid()
    };
    move || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the call writes only to `time`.
        unsafe { libc::clock_gettime(clock, &mut time) };
        let time = Some((time.tv_sec, time.tv_nsec));
        std::mem::replace(&mut last, time) == time
            && std::fs::read(format!("/proc/self/task/{thread}/syscall")).is_ok_and(|it| it == b"running\n")
    }
}

/// Starts sampling the calling thread. The time in which a busy machine holds it up is left out, since that would all go to
/// one sample.
#[unsafe(no_mangle)]
pub extern "C" fn probe_start_sampling() {
    crate::hide_probe();
    let (target, mut is_starved) = (Target::current(), starvation());
    STOP.store(false, SeqCst);
    ANSWERS.store(0, SeqCst);
    *THREAD.lock().unwrap() = Some(std::thread::spawn(move || {
        let (mut sampler, mut counts) = (Sampler::new(), HashMap::new());
        while !STOP.load(SeqCst) {
            if let Some(node) = sampler.sample(&target).filter(|_| !is_starved()) {
                *counts.entry(node).or_insert(0) += 1;
                ANSWERS.fetch_add(1, SeqCst);
            }
            ATTEMPTS.fetch_add(1, SeqCst);
            std::thread::sleep(Duration::from_micros(500));
        }
        let path = |node| text::path(&text::frames(sampler.nodes(), node));
        let samples = counts.into_iter().map(|(node, count)| format!("{count}\t{}\n", path(node)));
        samples.chain(sampler.obstacles().iter().map(|obstacle| format!("0\t{obstacle}\n"))).collect()
    }));
}

/// How many samples have had an answer, so that a test can run until it has enough.
#[unsafe(no_mangle)]
pub extern "C" fn probe_answers() -> u64 {
    ANSWERS.load(SeqCst)
}

/// How many samples have been tried for in this process.
#[unsafe(no_mangle)]
pub extern "C" fn probe_attempts() -> u64 {
    ATTEMPTS.load(SeqCst)
}

/// Stops, and gives lines of a count, a tab and a path. An obstacle has the count 0.
#[unsafe(no_mangle)]
pub extern "C" fn probe_stop_sampling() -> *const c_char {
    STOP.store(true, SeqCst);
    text::for_c(THREAD.lock().unwrap().take().unwrap().join().unwrap())
}
