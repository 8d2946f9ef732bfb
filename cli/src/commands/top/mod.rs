//! `warpath top`: what a running program does on the GPU, over the last seconds.
//!
//! It opens a live window into a private folder, and reads that as any other profile, once a second.

mod display;
mod plain;
mod screen;

use std::io::{self, IsTerminal};
use std::num::NonZeroU64;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;
use nix::sys::signal::Signal;
use warpath_profile::Profile;
use warpath_profile::report::snapshot::Snapshot;
use warpath_protocol::control::LIVE_SECONDS;

use self::display::Display;
use self::plain::Plain;
use self::screen::Screen;
use crate::control::{Interruption, Window};
use crate::flags::OwnCode;
use crate::flags::time_between;
use crate::terminal::say;

const SECOND: Duration = Duration::from_secs(1);
/// Processes write their windows about this often.
const PERIOD: Duration = Duration::from_secs(1);
/// How often signals and new processes are looked for.
const STEP: Duration = Duration::from_millis(200);

/// What to watch.
#[derive(clap::Args)]
pub struct Args {
    /// The launcher or the program, with all below it
    pid: u32,
    /// How far back the figures reach
    #[arg(long, value_name = "TIME", default_value = "5s")]
    #[arg(value_parser = time_between(SECOND, Duration::from_secs(LIVE_SECONDS), SECOND))]
    last: Duration,
    /// Print this many plain snapshots, a second apart, and end
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZeroU64>,
    #[command(flatten)]
    own: OwnCode,
}

/// Watches until the user quits or the program ends.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let interruption = Interruption::on(&[Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP])?;
    let folder = tempfile::Builder::new().prefix("warpath-top-").tempdir();
    let folder = folder.context("cannot make a temporary folder; set TMPDIR")?;
    let mut window = Window::live(args.pid, folder.path())?;
    let interactive = args.count.is_none() && io::stdout().is_terminal() && io::stdin().is_terminal();
    let mut display: Box<dyn Display> =
        if interactive { Box::new(Screen::enter(args.pid)?) } else { Box::new(Plain::new(args.count)) };
    let still_runs = watch(&args, &mut window, folder.path(), &mut *display, &interruption);
    drop(display);
    window.close().into_iter().for_each(say);
    if !still_runs? {
        say("the program has ended");
    }
    Ok(ExitCode::SUCCESS)
}

/// Says whether the program still runs.
fn watch(
    args: &Args,
    window: &mut Window,
    dir: &Path,
    display: &mut dyn Display,
    interruption: &Interruption,
) -> anyhow::Result<bool> {
    let options = args.own.options();
    let mut shown = Instant::now();
    while display.linger(STEP)? && !interruption.comes_within(Duration::ZERO) {
        if !window.refresh() {
            return Ok(false);
        }
        if shown.elapsed() >= PERIOD {
            let now = Instant::now();
            let profile = Profile::open_with(dir, &options)?;
            if let Some(snapshot) = Snapshot::of(&profile, args.last) {
                shown = now;
                display.show(snapshot)?;
            }
        }
    }
    Ok(true)
}
