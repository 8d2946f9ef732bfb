//! Child processes that cannot outlast a deadline.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

/// The resolution of a child's measured lifetime.
const POLL: Duration = Duration::from_micros(200);
const TAIL_LINES: usize = 12;

/// A process in a group of its own, which is killed if it is dropped while it runs.
pub struct Child {
    process: process::Child,
    output: File,
    errors: File,
}

impl Child {
    pub fn start(command: &mut Command) -> Result<Child> {
        let (output, errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(errors.try_clone()?).process_group(0);
        let process =
            command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Child { process, output, errors })
    }

    pub fn id(&self) -> u32 {
        self.process.id()
    }

    pub fn interrupt(&mut self) -> Result<()> {
        ensure!(self.ended()?.is_none(), "ended early{}", self.last_words());
        // SAFETY: the call has no pointers. The child is not yet reaped, so its id is still its own.
        unsafe { libc::kill(self.process.id() as libc::pid_t, libc::SIGINT) };
        Ok(())
    }

    pub fn ended(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.process.try_wait()?)
    }

    pub fn wait(&mut self, patience: Duration) -> Result<ExitStatus> {
        let began = Instant::now();
        while began.elapsed() < patience {
            if let Some(status) = self.ended()? {
                return Ok(status);
            }
            std::thread::sleep(POLL);
        }
        bail!("still running after {patience:?}{}", self.last_words())
    }

    pub fn errors(&self) -> String {
        text_of(&self.errors)
    }

    /// The end of what it printed, indented on lines of their own.
    pub fn last_words(&self) -> String {
        let text = text_of(&self.output) + &self.errors();
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
        lines[lines.len().saturating_sub(TAIL_LINES)..].iter().flat_map(|line| ["\n    | ", line]).collect()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            // SAFETY: the call has no pointers. The child is not yet reaped, so its id still names its group.
            unsafe { libc::killpg(self.process.id() as libc::pid_t, libc::SIGKILL) };
            let _ = self.wait(Duration::from_secs(5));
        }
    }
}

/// Reads without moving the file's position, which the child shares.
fn text_of(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().map_or(0, |metadata| metadata.len() as usize)];
    let _ = file.read_exact_at(&mut bytes, 0);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Runs a command that must succeed, and gives its standard output.
pub fn output_of(command: &mut Command, patience: Duration) -> Result<String> {
    let mut child = Child::start(command)?;
    let status = child.wait(patience).with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}{}", child.last_words());
    Ok(text_of(&child.output))
}

/// Has a command and all that it starts load at the same addresses every time, since their layout decides some of their speed.
pub fn fix_addresses(command: &mut Command) {
    // SAFETY: the closure, which runs between `fork` and `exec`, makes one system call. A sandbox may refuse it, which does no harm.
    unsafe {
        command.pre_exec(|| {
            libc::personality(libc::ADDR_NO_RANDOMIZE as _);
            Ok(())
        })
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_quotes_the_child() {
        let mut command = Command::new("sh");
        let error = output_of(command.args(["-c", "echo no luck >&2; exit 3"]), Duration::MAX).unwrap_err();
        assert!(error.to_string().ends_with("ended with exit status: 3\n    | no luck"), "{error}");
    }

    #[test]
    fn a_child_that_overstays_is_killed() {
        let mut child = Child::start(Command::new("sleep").arg("600")).unwrap();
        assert_eq!(child.wait(Duration::from_millis(5)).unwrap_err().to_string(), "still running after 5ms");
        let entry = format!("/proc/{}", child.process.id());
        drop(child);
        assert!(!std::path::Path::new(&entry).exists());
    }
}
