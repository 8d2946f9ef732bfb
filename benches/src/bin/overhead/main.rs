//! Runs each workload bare, at the floor, under warpath and under each installed peer, and compares them.
//!
//! The workloads are inside this program, so it can be copied to a machine that has only compilers.

mod child;
mod comparisons;
mod contender;
mod figures;
mod machine;
mod numbers;
mod options;
mod oracle;
mod processors;
mod results;
mod session;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::comparisons::Comparison;
use crate::machine::{Machine, Missing};
use crate::options::{Options, name_of};

/// Compares warpath's overhead with the floor's and the peers', in interleaved turns.
///
/// Exits with 1 if a run failed or a count was wrong. A missed target is printed and changes nothing else.
#[derive(Parser)]
struct Arguments {
    /// The comparisons to run, in this order [default: all]
    #[arg(long, value_delimiter = ',')]
    only: Vec<Comparison>,
    #[command(flatten)]
    options: Options,
}

fn run(Arguments { only, options }: Arguments) -> Result<bool> {
    let machine = Machine::survey(options)?;
    let chosen = if only.is_empty() { Comparison::value_variants() } else { &only };
    let mut sound = true;
    for &comparison in chosen {
        println!("\n== {}", name_of(comparison));
        let began = Instant::now();
        match comparison.run(&machine) {
            Ok(()) => println!("  took {:.0} s", began.elapsed().as_secs_f64()),
            Err(error) if error.is::<Missing>() => println!("  skipped: {error}"),
            Err(error) => {
                println!("  FAILED: {error:#}");
                sound = false;
            }
        }
    }
    Ok(sound)
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(sound) => ExitCode::from(u8::from(!sound)),
        Err(error) => {
            eprintln!("overhead: {error:#}");
            ExitCode::from(2)
        }
    }
}
