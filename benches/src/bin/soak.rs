//! Runs a great many operations from threads that come and go, and checks for exact counts and flat memory.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use warpath_benches::synthetic::{Pipeline, kernels};

const STAGES: u64 = 10;
/// Buffers and tables reach their sizes during these first stages.
const WARM_STAGES: u64 = 3;
const BATCH: u64 = 256;
/// Each thread ends after this many operations, with work still on its way.
const LIFETIME: u64 = 20_000;

/// Runs operations from threads that come and go. Fails if a count is wrong or memory grows.
#[derive(Parser)]
struct Options {
    /// Operations in all
    #[arg(long, default_value_t = 100_000_000)]
    operations: u64,
    /// Threads alive at once
    #[arg(long, default_value_t = 64, value_parser = clap::value_parser!(u32).range(1..))]
    threads: u32,
    /// The most that peak memory may grow after the first three tenths of the run
    #[arg(long, value_name = "MB", default_value_t = 8.0)]
    growth: f64,
}

fn peak_mb() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(peak.context("the kernel reports no peak memory")?.parse::<f64>()? / 1024.0)
}

/// Keeps `threads` threads going, each replaced when it ends, until they have made `operations` between them.
fn churn(pipeline: &Pipeline, operations: u64, threads: u32) {
    let claimed = AtomicU64::new(0);
    let kernels = kernels(1);
    let replace_until_done = || {
        while let left @ 1.. = operations.saturating_sub(claimed.fetch_add(LIFETIME, Ordering::Relaxed)) {
            // Unlike the end of a scope, a join also waits for the thread's destructors.
            let ended = thread::scope(|scope| {
                scope.spawn(|| pipeline.launch(left.min(LIFETIME), &kernels, BATCH)).join()
            });
            ended.expect("a producer does not panic");
        }
    };
    thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(replace_until_done)));
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (pipeline, began) = (Pipeline::start()?, Instant::now());
    let (mut done, mut peaks) = (0, Vec::new());
    for stage in 1..=STAGES {
        let operations = (options.operations - done) / (STAGES + 1 - stage);
        churn(&pipeline, operations, options.threads);
        done += operations;
        let peak = peak_mb()?;
        println!("{done:>11} operations in {:5.1} s, peak {peak:.1} MB", began.elapsed().as_secs_f64());
        peaks.push(peak);
    }
    pipeline.flush();
    pipeline.verify(done)?;
    let growth = peaks[STAGES as usize - 1] - peaks[WARM_STAGES as usize - 1];
    println!("all {done} are attributed and in the file; once warm, memory grew {growth:.1} MB");
    ensure!(growth <= options.growth, "memory is not flat: it may grow {} MB", options.growth);
    Ok(())
}
