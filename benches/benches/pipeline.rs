//! Synthetic producers through the public backend API to one monitor, and on into the file, with nothing lost.
//!
//! An element is a record that the monitor takes. Each launch makes two: its call and its activity. The time
//! includes the producers' own work, so after each case the monitor's processor time is printed by itself.

use std::time::{Duration, Instant};
use std::{fs, thread};

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use warpath_benches::synthetic::{Pipeline, kernels};

/// Launches in one of criterion's iterations, from all producers together.
const LAUNCHES: u64 = 1 << 20;
const RECORDS_PER_LAUNCH: u64 = 2;
const BATCH: u64 = 2048;
/// Each case's name, the kernels that each producer launches in turn, and the numbers of producers. A storm repeats one
/// kernel; a large model's step, or its graph, has thousands.
const CASES: [(&str, usize, &[u64]); 2] = [("storm", 1, &[1, 2, 4, 8, 16]), ("model", 4000, &[1, 4, 16])];

/// The processor time of this process's monitor, from the scheduler's statistics.
fn monitor_ns() -> Option<u64> {
    let mut tasks = fs::read_dir("/proc/self/task").ok()?.flatten().map(|task| task.path());
    let monitor =
        tasks.find(|task| fs::read(task.join("comm")).is_ok_and(|name| name == b"warpath-monitor\n"))?;
    fs::read_to_string(monitor.join("schedstat")).ok()?.split(' ').next()?.parse().ok()
}

fn main() -> anyhow::Result<()> {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut group = criterion.benchmark_group("pipeline");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(LAUNCHES * RECORDS_PER_LAUNCH));
    let pipeline = Pipeline::start()?;
    let mut launches = 0;
    let cases = CASES.iter().flat_map(|&(case, count, all)| all.iter().map(move |&each| (case, count, each)));
    for (case, count, producers) in cases {
        let kernels = kernels(count);
        let (launches_before, ns_before) = (launches, monitor_ns().unwrap_or(0));
        group.bench_function(BenchmarkId::new(case, producers), |bencher| {
            bencher.iter_custom(|iterations| {
                let began = Instant::now();
                thread::scope(|scope| {
                    for _ in 0..producers {
                        scope.spawn(|| pipeline.launch(iterations * LAUNCHES / producers, &kernels, BATCH));
                    }
                });
                pipeline.flush();
                launches += iterations * LAUNCHES;
                began.elapsed()
            });
        });
        if launches != launches_before {
            pipeline.verify(launches)?;
            let records = (launches - launches_before) * RECORDS_PER_LAUNCH;
            println!("pipeline/{case}/{producers}: none of {records} records was lost");
            if let Some(ns) = monitor_ns() {
                println!("  the monitor ran {:.1} ns for each\n", (ns - ns_before) as f64 / records as f64);
            }
        }
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
