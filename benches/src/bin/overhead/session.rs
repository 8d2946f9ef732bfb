//! One process for each contender, started together, which then work in turn. See `workloads/turns.h`.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tempfile::TempDir;

use crate::child::Child;
use crate::contender::{Contender, Workload};
use crate::machine::{Machine, Missing};
use crate::numbers::Numbers;
use crate::options::Peer;
use crate::oracle::{self, Counts, Totals};
use crate::results::{Results, Samples};

/// The exit code of a workload that found no device.
const NO_DEVICE: i32 = 77;
/// A pause before each turn, so that the last contender's background work does not slow the next.
pub const SETTLE: Duration = Duration::from_millis(30);

/// A workload that is running.
pub struct Player {
    contender: Contender,
    child: Child,
    requests: File,
    replies: File,
    folder: TempDir,
    patience: Duration,
    settle: Duration,
}

impl Player {
    pub fn start(machine: &Machine, workload: &Workload, contender: Contender) -> Result<Player> {
        let folder = tempfile::tempdir_in(&machine.scratch)?;
        let output = folder.path().join("output");
        fs::create_dir(&output)?;
        // Named pipes get past any launcher, whatever it does with the standard streams.
        let pipes = ["requests", "replies"].map(|name| folder.path().join(name));
        let (requests, replies) = (named_pipe(&pipes[0])?, named_pipe(&pipes[1])?);
        let child = Child::start(&mut contender.command(machine, workload, &pipes, &output))?;
        Ok(Player {
            contender,
            child,
            requests,
            replies,
            folder,
            patience: machine.options.patience(),
            settle: SETTLE,
        })
    }

    pub fn reply(&mut self) -> Result<Numbers> {
        let (began, mut line) = (Instant::now(), Vec::new());
        while !line.ends_with(b"\n") {
            let mut ready = libc::pollfd { fd: self.replies.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: the call writes only to the one entry that it is given.
            if unsafe { libc::poll(&mut ready, 1, 100) } == 1 {
                let mut bytes = [0; 256];
                let count = self.replies.read(&mut bytes)?;
                line.extend(&bytes[..count]);
            } else if let Some(status) = self.child.ended()? {
                ensure!(status.code() != Some(NO_DEVICE), Missing("such device".into()));
                bail!("ended early, with {status}{}", self.child.last_words());
            } else if began.elapsed() > self.patience {
                bail!("no reply in {:?}{}", self.patience, self.child.last_words());
            }
        }
        Ok(Numbers::parse(&String::from_utf8_lossy(&line)))
    }

    pub fn ask(&mut self, verb: &str, units: u64) -> Result<Numbers> {
        std::thread::sleep(self.settle);
        self.requests.write_all(format!("{verb} {units}\n").as_bytes())?;
        self.reply()
    }

    /// Launches inside a window, which must hold exactly those kernels.
    fn pass_through_window(&mut self, machine: &Machine, kernels: u64) -> Result<()> {
        let window = self.folder.path().join("window");
        let mut command = Command::new(&machine.options.warpath);
        command.args(["attach", &self.child.id().to_string(), "--seconds", "3600", "-o"]).arg(&window);
        let (began, mut attach) = (Instant::now(), Child::start(&mut command)?);
        while !attach.errors().contains("recording for") {
            let opening = attach.ended()?.is_none() && began.elapsed() < self.patience;
            ensure!(opening, "no window opened{}", attach.last_words());
            std::thread::sleep(SETTLE);
        }
        self.ask("time", kernels)?;
        attach.interrupt()?;
        ensure!(attach.wait(self.patience)?.success(), "the window failed{}", attach.last_words());
        let counts = Totals::of_profile(machine, &window)?.counts;
        ensure!(
            counts == Counts { kernels, ..Counts::default() },
            "its window saw {counts}, of {kernels} kernels"
        );
        Ok(())
    }

    /// The numbers that it printed.
    pub fn printed(&self) -> Numbers {
        Numbers::parse(&self.child.errors())
    }

    /// Ends the program, and waits until its profiler has ended too.
    pub fn finish(&mut self, machine: &Machine, samples: &mut Samples) -> Result<()> {
        let began = Instant::now();
        self.end()?;
        self.child.wait(self.patience)?;
        samples.finish_s.push(began.elapsed().as_secs_f64());
        if self.contender == Contender::Warpath {
            samples.tracing_idle_ns =
                oracle::tracing_idle_ns(machine, &self.folder.path().join("output/profile"))?;
        }
        self.check(machine, samples)
    }

    fn end(&mut self) -> Result<()> {
        Ok(self.requests.write_all(b"end\n")?)
    }

    /// Waits for the end, and reads what the profiler left.
    fn check(&mut self, machine: &Machine, samples: &mut Samples) -> Result<()> {
        let status = self.child.wait(self.patience)?;
        let output = self.folder.path().join("output");
        let bytes = bytes_under(&output)?;
        samples.output_bytes.push(bytes as f64);
        // Nsight Compute's copy of nsys records, but lacks the importer that would turn that into a report.
        let recorded = self.contender == Contender::Peer(Peer::Nsys) && bytes > 0;
        ensure!(status.success() || recorded, "ended with {status}{}", self.child.last_words());
        samples.totals.extend(match self.contender {
            Contender::Floor => Totals::of_floor(&self.child.errors())?,
            Contender::Warpath
            | Contender::Light
            | Contender::Timeline
            | Contender::Shapes
            | Contender::Counters
            | Contender::Instructions => Some(Totals::of_profile(machine, &output.join("profile"))?),
            _ => None,
        });
        Ok(())
    }
}

/// It is opened for both directions, so that opening does not wait for the other end.
fn named_pipe(path: &Path) -> Result<File> {
    let name = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the name is a C string that outlives the call.
    let made = unsafe { libc::mkfifo(name.as_ptr(), 0o600) } == 0;
    ensure!(made, "cannot make {}: {}", path.display(), io::Error::last_os_error());
    Ok(File::options().read(true).write(true).open(path)?)
}

fn bytes_under(path: &Path) -> io::Result<u64> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        fs::read_dir(path)?.map(|entry| bytes_under(&entry?.path())).sum()
    } else {
        Ok(metadata.len())
    }
}

/// How much work each process is asked for, in its workload's units.
pub struct Plan {
    pub warm_up: u64,
    pub rounds: u32,
    pub burst: u64,
    /// Launches in a last burst that times each by itself, or 0.
    pub delays: u64,
    /// The pause before each turn.
    pub settle: Duration,
    /// The processes of each contender. Each takes a turn in every round.
    pub copies: usize,
}

impl Plan {
    pub fn units(&self) -> u64 {
        self.warm_up + u64::from(self.rounds) * self.burst + self.delays
    }
}

/// Runs one set of processes and adds what they measured to `results`. A contender that fails drops out.
pub fn play(machine: &Machine, workload: &Workload, plan: &Plan, results: &mut Results) -> Result<()> {
    let contenders = results.contenders();
    let players = contenders.repeat(plan.copies).into_iter().map(|it| Player::start(machine, workload, it));
    let mut players = players.collect::<Result<Vec<_>>>()?;
    players.iter_mut().for_each(|player| player.settle = plan.settle);
    each(&mut players, results, |player, _| player.reply().map(drop))?;
    each(&mut players, results, |player, samples| {
        if player.contender == Contender::Rearmed {
            // A process listens from its first use of a GPU.
            player.ask("time", plan.warm_up)?;
            player.pass_through_window(machine, plan.warm_up)?;
        }
        samples.cpu_ns -= player.ask("time", plan.warm_up)?.get("cpu_ns")?;
        Ok(())
    })?;
    for round in 1..=plan.rounds {
        results.shuffle(&mut players);
        each(&mut players, results, |player, samples| {
            let reply = player.ask("time", plan.burst)?;
            samples.unit_ns.push(reply.get("ns")?);
            samples.units += plan.burst;
            if round == plan.rounds {
                samples.cpu_ns += reply.get("cpu_ns")?;
                samples.peak_mb.push(reply.get("peak_kb")? / 1024.0);
            }
            Ok(())
        })?;
    }
    if plan.delays > 0 {
        each(&mut players, results, |player, samples| {
            samples.p999_ns.push(player.ask("delays", plan.delays)?.get("p999_ns")?);
            Ok(())
        })?;
    }
    // One process of each contender is timed as it ends. The others end together before that.
    let mut timed = BTreeSet::new();
    let mut first: Vec<_> = players.extract_if(.., |player| timed.insert(player.contender)).collect();
    each(&mut players, results, |player, _| player.end())?;
    each(&mut players, results, |player, samples| player.check(machine, samples))?;
    each(&mut first, results, |player, samples| player.finish(machine, samples))
}

fn each(
    players: &mut Vec<Player>,
    results: &mut Results,
    step: impl Fn(&mut Player, &mut Samples) -> Result<()>,
) -> Result<()> {
    for mut player in std::mem::take(players) {
        let samples = results.samples(player.contender);
        match step(&mut player, samples) {
            Ok(()) => players.push(player),
            Err(error) if error.is::<Missing>() => return Err(error),
            Err(error) => results.retire(player.contender, &error),
        }
    }
    Ok(())
}
