//! Child processes that cannot hang a test or outlive it.

use std::fs;
use std::io::Write;
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

/// Only a hang takes this long.
const DEADLINE: Duration = Duration::from_secs(90);
const ATTEMPTS: usize = 5;

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    poll(DEADLINE, probe).unwrap_or_else(|| panic!("waited in vain for {what}"))
}

/// The first of a few attempts that `is_calm`, or else the last, which the test then fails on.
///
/// It is for what a machine can rightly spoil by keeping a thread off its core, such as samples, and what is concluded from
/// times. Whatever must hold on any machine belongs in `attempt`, or after it.
pub fn calm<T>(mut attempt: impl FnMut() -> T, is_calm: impl Fn(&T) -> bool) -> T {
    (1..ATTEMPTS).map(|_| attempt()).find(is_calm).unwrap_or_else(attempt)
}

fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        match probe() {
            None if started.elapsed() < limit => thread::sleep(Duration::from_millis(5)),
            found => return found,
        }
    }
}

/// What a command printed, and how it ended.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_success(&self) -> &Outcome {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self
    }

    /// Asserts that warpath refused, in one line that holds `cause`.
    #[track_caller]
    pub fn assert_refused(&self, cause: &str) {
        let one_line = self.stderr.starts_with("warpath: ") && self.stderr.lines().count() == 1;
        let refused = self.status.code() == Some(2) && self.stdout.is_empty();
        assert!(refused && one_line && self.stderr.contains(cause), "expected {cause:?} in {self:#?}");
    }

    /// The numbers that it printed, one on each line.
    pub fn numbers(&self) -> Vec<i64> {
        self.stdout.lines().map(|line| line.parse().unwrap()).collect()
    }
}

/// A command that has started. Dropping it kills what is left of its process group.
pub struct Running {
    child: Child,
    /// Held open, so that a program can wait for its end.
    stdin: Option<ChildStdin>,
    outputs: [NamedTempFile; 2],
    limit: Duration,
}

pub trait Run {
    fn start(&mut self) -> Running;

    fn run(&mut self) -> Outcome {
        self.start().finish()
    }
}

impl Run for Command {
    fn start(&mut self) -> Running {
        // Files, since a pipe would stay open for as long as any descendant lived.
        let outputs = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [stdout, stderr] = outputs.each_ref().map(|file| file.reopen().unwrap());
        let spawned = self.stdin(Stdio::piped()).stdout(stdout).stderr(stderr).spawn();
        let mut child =
            spawned.unwrap_or_else(|error| panic!("cannot run {self:?}; is it installed? {error}"));
        Running { stdin: child.stdin.take(), child, outputs, limit: DEADLINE }
    }
}

impl Running {
    fn output(&self, index: usize) -> String {
        String::from_utf8_lossy(&fs::read(&self.outputs[index]).unwrap()).into_owned()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }

    /// Allows for a whole test suite.
    pub fn patiently(mut self) -> Running {
        self.limit = DEADLINE * 15;
        self
    }

    #[track_caller]
    pub fn await_line(&mut self, line: &str) {
        let said = |running: &Running| running.output(0).lines().any(|said| said == line);
        poll(self.limit, || (said(self) || self.child.try_wait().unwrap().is_some()).then_some(()));
        assert!(said(self), "it never said {line:?}:\n{}\n{}", self.output(0), self.output(1));
    }

    /// Waits until its stderr holds this text.
    #[track_caller]
    pub fn await_remark(&mut self, text: &str) {
        poll(self.limit, || {
            (self.output(1).contains(text) || self.child.try_wait().unwrap().is_some()).then_some(())
        });
        assert!(self.output(1).contains(text), "it never said {text:?}:\n{}", self.output(1));
    }

    /// Writes a line to its stdin.
    pub fn tell(&mut self, line: &str) {
        writeln!(self.stdin.as_ref().unwrap(), "{line}").unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn signal_group(&self, signal: Signal) {
        killpg(self.pid(), signal).unwrap();
    }

    /// Closes its stdin.
    pub fn release(&mut self) {
        self.stdin = None;
    }

    /// Waits for the command itself, and leaves its stdin and its descendants be.
    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        let status = poll(self.limit, || self.child.try_wait().unwrap());
        let (stdout, stderr) = (self.output(0), self.output(1));
        Outcome { status: status.unwrap_or_else(|| panic!("it hangs:\n{stdout}\n{stderr}")), stdout, stderr }
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.release();
        self.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (killpg(self.pid(), Signal::SIGKILL), self.child.wait());
    }
}
