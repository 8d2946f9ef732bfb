//! The `warpath` command. It records by injecting the libraries that it embeds, and reads profiles through
//! `warpath-profile`.
//!
//! Each subcommand is in [`commands`]. The other modules hold what several of them share.

#![deny(unsafe_code)]

mod commands;
mod control;
mod flags;
mod folder;
mod hints;
mod libraries;
mod program;
mod summary;
mod terminal;

use std::env;
use std::io;
use std::process::ExitCode;

use anyhow::bail;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use self::commands::{attach, demo, diff, doctor, export, list, manual, report, run, top, view};
use self::terminal::{BAD_INPUT, say};

/// Says which line of a program launched the GPU work that took the time.
#[derive(Parser)]
#[command(name = "warpath", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program and say which lines launched its GPU work
    Run(run::Args),
    /// Show a profile in the terminal, or as JSON
    Report(report::Args),
    /// Write a profile in the format of another tool
    Export(export::Args),
    /// Compare two profiles, and fail on a regression
    Diff(Box<diff::Args>),
    /// Show a profile in the browser, as one HTML file
    View(view::Args),
    /// Record some seconds of a program that runs under warpath
    Attach(attach::Args),
    /// Watch what a program that runs under warpath does on the GPU
    Top(top::Args),
    /// Profile a small built-in workload
    Demo(demo::Args),
    #[command(hide = true)]
    DemoWorkload(demo::Workload),
    /// Name the events that `run -e` takes, and the metrics that this machine's GPUs offer
    List(list::Args),
    /// Check that this machine can be profiled, and say what to do if not
    Doctor(doctor::Args),
    #[command(hide = true, subcommand)]
    Probe(doctor::probe::Question),
    /// Print a shell's completion script.
    ///
    /// For bash, put `source <(warpath completions bash)` in ~/.bashrc.
    Completions(manual::Completions),
    /// Print the man page.
    ///
    /// To read it: `warpath man | man -l -`.
    Man(manual::Man),
    #[command(hide = true)]
    Witness,
}

impl Command {
    fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Command::Run(args) => run::execute(args),
            Command::Report(args) => report::execute(args),
            Command::Export(args) => export::execute(args),
            Command::Diff(args) => diff::execute(*args),
            Command::View(args) => view::execute(args),
            Command::Attach(args) => attach::execute(args),
            Command::Top(args) => top::execute(args),
            Command::Demo(args) => demo::execute(args),
            Command::DemoWorkload(args) => demo::workload(args),
            Command::List(args) => list::execute(args),
            Command::Doctor(args) => doctor::execute(args),
            Command::Probe(question) => doctor::probe::execute(question),
            Command::Completions(args) => manual::completions(args, public()),
            Command::Man(args) => manual::man(args, public()),
            Command::Witness => run::serve_as_witness(),
        }
    }
}

fn main() -> ExitCode {
    match parse().and_then(|cli| cli.command.execute()) {
        Ok(code) => code,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("{error:#}"));
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// Reads the command line, with a hint for those who write it as they would for another profiler.
fn parse() -> anyhow::Result<Cli> {
    let (parsed, words) = (Cli::try_parse(), Vec::from_iter(env::args_os().skip(1)));
    // A list after `-t` is either refused, or taken for the program.
    let own_words = match &parsed {
        Ok(Cli { command: Command::Run(args) }) if program::find(&args.command[0]).is_err() => {
            words.len() + 1 - args.command.len()
        }
        Err(error) if error.use_stderr() && words.first().is_some_and(|word| word == "run") => words.len(),
        _ => 0,
    };
    if let Some(hint) = hints::trace_list(&words[..own_words]) {
        bail!(hint);
    }
    parsed.or_else(|error| {
        if error.kind() == ErrorKind::InvalidSubcommand
            && let Some(ours) = hints::command_for(&words[0])
        {
            bail!("{} is no command of warpath's; did you mean `warpath {ours}`?", words[0].display());
        }
        // Those who are used to hpcrun or `time` leave `run` out.
        if error.kind() == ErrorKind::InvalidSubcommand && program::find(&words[0]).is_ok() {
            let line = words.join(" ".as_ref());
            bail!(
                "{} is no command of warpath's; did you mean `warpath run {}`?",
                words[0].display(),
                line.display()
            );
        }
        if error.kind() == ErrorKind::InvalidSubcommand {
            // The same error, but with no hidden subcommand among its suggestions.
            public().get_matches();
        }
        error.exit()
    })
}

/// Whether the reader of our output went away, as `head` does.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.chain().any(|cause| {
        let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
        let json = || cause.downcast_ref::<serde_json::Error>()?.io_error_kind();
        let export = || cause.downcast_ref::<warpath_profile::export::Error>()?.io_error_kind();
        kind.or_else(json).or_else(export) == Some(io::ErrorKind::BrokenPipe)
    })
}

/// The command without its hidden subcommands, which the generators would otherwise offer.
fn public() -> clap::Command {
    let whole = Cli::command();
    clap::Command::new("warpath")
        .version(env!("CARGO_PKG_VERSION"))
        .about(whole.get_about().cloned().unwrap_or_default())
        .subcommand_required(true)
        .subcommands(whole.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}
