//! `warpath attach`: records a window of a program that runs under warpath.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::control::{Broadcast, Interruption, Window, pid_in};
use crate::flags::OwnCode;
use crate::hints::output_folder;
use crate::terminal::say;

/// How often new processes are looked for.
const REFRESH: Duration = Duration::from_millis(100);

/// What to record, for how long, and where to.
#[derive(clap::Args)]
pub struct Args {
    /// The launcher or the program, with all below it; or the folder of a run with -ds or --light, for all its ranks
    #[arg(value_name = "PID|RUN")]
    target: PathBuf,
    /// How long to record; Ctrl-C ends it sooner
    #[arg(long, value_name = "TIME", value_parser = crate::flags::positive_time)]
    seconds: Duration,
    /// The folder for the window's profile, new or empty
    #[arg(short, long, value_name = "DIR", value_parser = PathBufValueParser::new().try_map(output_folder))]
    output: PathBuf,
    #[command(flatten)]
    own: OwnCode,
    /// Print nothing but faults
    #[arg(short, long)]
    quiet: bool,
}

/// Records the window, and prints its summary on stderr.
pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let interruption = Interruption::on(&[Signal::SIGINT, Signal::SIGTERM])?;
    let complaints = match pid_in(&args.target) {
        Some(pid) => {
            let mut window = Window::open(pid, &args.output)?;
            hold(&args, &interruption, args.seconds, REFRESH, || window.refresh());
            window.close()
        }
        None => {
            let length = args.seconds.saturating_add(Broadcast::LAG);
            let broadcast = Broadcast::open(&args.target, &args.output, length)?;
            hold(&args, &interruption, length, Broadcast::LAG, || broadcast.is_heard());
            broadcast.close()?
        }
    };
    complaints.into_iter().for_each(say);
    crate::summary::print(&args.output, &args.own.options(), args.quiet)?;
    Ok(ExitCode::SUCCESS)
}

/// Waits for `length`, or until a signal comes or there is nothing left to record.
fn hold(
    args: &Args,
    interruption: &Interruption,
    length: Duration,
    step: Duration,
    mut goes_on: impl FnMut() -> bool,
) {
    let opened = Instant::now();
    let remark = |text: &str| (!args.quiet).then(|| say(text));
    remark(&format!("recording for {} s; Ctrl-C ends it sooner", args.seconds.as_secs_f64()));
    while let Some(left) = length.checked_sub(opened.elapsed()) {
        if interruption.comes_within(left.min(step)) {
            return;
        }
        if left > step && !goes_on() {
            remark("the program has ended");
            return;
        }
    }
}
