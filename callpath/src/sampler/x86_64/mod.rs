//! Chooses how to look at a thread, and keeps what is known of each between samples.

mod blocks;
mod capture;
mod frame_pointer;
mod kernel;
mod processes;
mod reader;
mod request;
mod workers;

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use crate::frame::NodeId;
use crate::memory::Foreign;
use crate::sampler::target::Target;
use crate::sampler::worker_rules::WorkerRules;
use crate::tree::Tree;
use kernel::Blocked;
use reader::Reader;
use request::Request;
use workers::Workers;

/// How much CPU time a capture speaks for: a tick of the slowest kernel clock, and a little more.
const CAPTURE_LIFE: Duration = Duration::from_millis(12);
/// A request is lost if the thread runs this long without answering: it may ignore the signal now.
const REQUEST_LIFE: Duration = Duration::from_millis(40);
/// How long a thread is left unasked after a sign that a signal could disturb it.
const CAUTION: Duration = Duration::from_secs(1);

const NO_READS: &str = "host threads are not sampled: this system forbids process_vm_readv";
const NO_PROC: &str = "some host threads were not sampled: /proc/self/task cannot be read";
const OLD_KERNEL: &str =
    "computing threads are not sampled: before Linux 5.11 that could interrupt a system call";
const SIGNAL_TAKEN: &str = "computing threads were not sampled: the program has its own setting for SIGURG";
const SIGNAL_MASKED: &str = "a computing thread was not sampled: it blocks SIGURG";
const IO_URING: &str = "a computing thread was not sampled: a signal could interrupt its io_uring waits";
const LITTLE_STACK: &str = "a computing thread was not sampled: a signal could overflow its small stack";
const NO_TIMER: &str = "a computing thread was not sampled: no timer was available";

pub(super) struct Engine {
    process: u32,
    can_read: bool,
    can_signal: bool,
    reader: Reader,
    workers: Workers,
    /// By [`Target`]'s serial number.
    threads: FxHashMap<u64, Thread>,
    obstacles: Vec<&'static str>,
}

struct Thread {
    target: Target,
    /// The last answer, and the thread's CPU time when it was given.
    last: Option<(Duration, NodeId)>,
    /// The last capture's path, and the thread's CPU time when it was made.
    captured: Option<(Duration, NodeId)>,
    /// The open request, and the thread's CPU time when it was sent.
    request: Option<(Duration, Request)>,
    unasked_until: Option<Instant>,
    /// Waits in `io_uring_enter` run the kernel's pending work, timers included, before they sleep.
    uses_io_uring: bool,
}

impl Engine {
    pub(super) fn new() -> Engine {
        let can_read = Foreign::new().is_allowed();
        Engine {
            process: std::process::id(),
            can_read,
            can_signal: kernel::timers_wait_for_user_mode(),
            reader: Reader::new(),
            workers: Workers::new(),
            threads: FxHashMap::default(),
            obstacles: if can_read { Vec::new() } else { vec![NO_READS] },
        }
    }

    pub(super) fn obstacles(&self) -> &[&'static str] {
        &self.obstacles
    }

    pub(super) fn rest(&mut self, target: &Target) {
        if let Some(thread) = self.threads.get_mut(&target.serial) {
            (thread.captured, thread.request) = (None, None);
        }
    }

    pub(super) fn sample(&mut self, target: &Target, tree: &mut Tree) -> Option<NodeId> {
        let known = self.threads.remove(&target.serial);
        let cpu_time = self.cpu_time(target)?;
        let mut thread = known.unwrap_or_else(|| {
            self.threads.retain(|_, thread| !thread.target.has_ended.load(Relaxed));
            let target = target.clone();
            Thread {
                target,
                last: None,
                captured: None,
                request: None,
                unasked_until: None,
                uses_io_uring: false,
            }
        });
        // A thread that has not run is where it was.
        if thread.last.is_none_or(|(then, _)| then != cpu_time) {
            let node = match kernel::blocked(target.thread) {
                Ok(Some(at)) => self.blocked(&mut thread, &at, cpu_time, tree),
                Ok(None) => self.computing(&mut thread, cpu_time, tree),
                Err(_) => self.report(target, NO_PROC),
            };
            thread.last = node.map(|node| (cpu_time, node));
        }
        let node = thread.last.map(|(_, node)| node);
        self.threads.insert(target.serial, thread);
        node
    }

    pub(super) fn sample_worker(
        &mut self,
        waiter: (&Target, NodeId),
        rules: &WorkerRules,
        tree: &mut Tree,
    ) -> Option<NodeId> {
        self.workers.sample(waiter, rules, tree)
    }

    /// None if the thread cannot be sampled at all.
    fn cpu_time(&self, target: &Target) -> Option<Duration> {
        let is_ours = self.can_read && target.process == self.process && !target.has_ended.load(Relaxed);
        is_ours.then(|| kernel::cpu_time(target.thread))?
    }

    fn blocked(
        &mut self,
        thread: &mut Thread,
        at: &Blocked,
        cpu_time: Duration,
        tree: &mut Tree,
    ) -> Option<NodeId> {
        (thread.captured, thread.request) = (None, None);
        thread.uses_io_uring |= at.system_call == Some(libc::SYS_io_uring_enter);
        self.reader.begin();
        let read = self.reader.read_blocked(&thread.target, at, tree);
        if read.is_none() || self.cpu_time(&thread.target) != Some(cpu_time) {
            self.reader.discard();
            return None;
        }
        self.reader.finish(tree)
    }

    fn computing(&mut self, thread: &mut Thread, cpu_time: Duration, tree: &mut Tree) -> Option<NodeId> {
        let generation = self.reader.begin();
        if let Some(capture) = thread.request.as_mut().and_then(|(_, request)| request.answer()) {
            match self.reader.read_capture(capture, tree).and_then(|()| self.reader.finish(tree)) {
                Some(node) => thread.captured = Some((capture.cpu_time, node)),
                None => self.reader.discard(),
            }
            thread.request = None;
        }
        thread.request.take_if(|(sent, _)| cpu_time.saturating_sub(*sent) > REQUEST_LIFE);
        if thread.request.is_none() && thread.unasked_until.is_none_or(|until| until <= Instant::now()) {
            match self.ask(thread, generation) {
                Ok(request) => thread.request = request.map(|request| (cpu_time, request)),
                Err(obstacle) => {
                    thread.unasked_until = Some(Instant::now() + CAUTION);
                    self.report(&thread.target, obstacle);
                }
            }
        }
        thread
            .captured
            .filter(|(then, _)| cpu_time.saturating_sub(*then) <= CAPTURE_LIFE)
            .map(|(_, node)| node)
    }

    /// None if this is merely a bad moment.
    fn ask(&self, thread: &Thread, generation: u64) -> Result<Option<Request>, &'static str> {
        if !self.can_signal {
            return Err(OLD_KERNEL);
        }
        if thread.uses_io_uring {
            return Err(IO_URING);
        }
        if thread.target.has_little_stack {
            return Err(LITTLE_STACK);
        }
        // A blocked signal would stay pending, for `sigwait`, `signalfd` or `ppoll` to find.
        let mask = kernel::Mask::of(thread.target.thread).map_err(|_| NO_PROC)?;
        if mask.has(request::SIGNAL) {
            return if mask.is_glibcs() { Ok(None) } else { Err(SIGNAL_MASKED) };
        }
        if !request::claim_signal() {
            return Err(SIGNAL_TAKEN);
        }
        Request::send(&thread.target, generation).ok_or(NO_TIMER).map(Some)
    }

    /// Notes an obstacle, unless the real cause is that the thread has just ended.
    fn report(&mut self, target: &Target, obstacle: &'static str) -> Option<NodeId> {
        if !self.obstacles.contains(&obstacle) && self.cpu_time(target).is_some() {
            self.obstacles.push(obstacle);
        }
        None
    }
}
