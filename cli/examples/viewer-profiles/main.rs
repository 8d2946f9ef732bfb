//! Writes the made-up profiles that the viewer's tests and benchmark need: `viewer-profiles DIR NAME...`.

mod light;
mod model;

use std::path::Path;
use std::{env, fs, io};

use warpath_format::{
    Counter, CounterSum, Device, DevicePeak, Failure, Holder, Level, Meaning, Memory, Row, Space, Spans,
    Thread,
};
use warpath_profile::Kind;
use warpath_profile::testing::Recorder;

const MS: u64 = 1_000_000;
const HOSTILE: &[u8] = b"</script><img src=x onerror=alert(1)>\"';{{data}}\n\xff\xe2\x80\xae";

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let Some((parent, names)) = arguments.split_first() else {
        anyhow::bail!("usage: viewer-profiles DIR NAME...");
    };
    for name in names {
        let dir = Path::new(parent).join(name);
        fs::create_dir_all(&dir)?;
        match name.as_str() {
            "job" => job(&dir, 2)?,
            "crowd" => job(&dir, 100)?,
            "hostile" => hostile(&dir)?,
            "counted" => counted(&dir)?,
            "pinned" => pinned(&dir)?,
            "stepping" => stepping(&dir)?,
            "model" => model::write(&dir)?,
            "pooled" => model::write_pooled(&dir)?,
            "light" => light::write(&dir)?,
            "uneven" => uneven(&dir)?,
            "night" => night(&dir)?,
            "empty" => drop(Recorder::new(7).write(&dir)?),
            "large" => large(&dir)?,
            _ => anyhow::bail!(
                "the profiles are job, crowd, hostile, counted, pinned, stepping, model, pooled, light, uneven, night, empty and large"
            ),
        }
    }
    Ok(())
}

/// A history of eight hours from 2026-12-30 22:00 +05:30. Each second has a kernel, which is slow from 03:00 to 04:00.
fn night(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    process.process().start_unix_ns = 1_798_648_200_000 * MS;
    process.recording.bucket_shift = 29;
    let kernel = process.cell(&["server.py:9 answer"], Kind::Kernel, "decode");
    for minute in 0..480 {
        let duration = if minute / 60 == 5 { 800 * MS } else { 100 * MS };
        (0..60)
            .for_each(|second| process.run(kernel, (minute * 60_000 + second * 1000 + 300) * MS, duration));
        process.write_period(dir, 60_000, minute == 479)?;
    }
    Ok(())
}

/// Ten steps in which one line pauses in two calls, and whose kernel runs on after the host has left the step.
fn stepping(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    process.status().sampled = true;
    let [sleep, poll] = ["libc.so.6!usleep", "libc.so.6!poll"]
        .map(|callee| process.cell(&["m.c:6 main", "[step]", callee], Kind::HostSample, ""));
    let [kernel, step] = [(Kind::Kernel, "blur"), (Kind::Range, "step")]
        .map(|(kind, name)| process.cell(&["m.c:7 main", "[step]"], kind, name));
    process.run(kernel, 0, 0);
    for start in (0..10).map(|index| index * 10 * MS) {
        process.run(sleep, start, 3 * MS);
        process.run(poll, start + 3 * MS, 2 * MS);
        process.run(kernel, start + 5 * MS, 5 * MS);
        process.run(step, start, 5 * MS);
        process.add(step, start, Row { wall_count: 1, wall_ns: 10 * MS, ..Row::default() });
    }
    process.write(dir).map(drop)
}

/// Ranks with two threads and two devices, which train for 200 ms, pause for 100 and evaluate for 100.
fn job(dir: &Path, ranks: u32) -> io::Result<()> {
    for rank in 0..ranks {
        let mut process = Recorder::new(1000 + rank);
        process.process().rank = Some(rank);
        process.timeline = Some(Spans::default());
        let (name, first) = (process.name("loader"), process.recording.devices[0]);
        process.recording.threads.push(Thread { tid: 2000 + rank, name });
        process.recording.devices.push(Device { ordinal: 1, ..first });

        let train = ["[train]", "job.py:20 main", "job.py:5 step"];
        let gemm = process.cell(
            &[&train[..], &["libblas.so!dispatch", "libblas.so!inner"]].concat(),
            Kind::Kernel,
            "gemm",
        );
        let relu = process.cell(&["[train]", "job.py:20 main", "job.py:6 step"], Kind::Kernel, "relu");
        let score = process.cell(&["[evaluate]", "job.py:22 main", "job.py:11 score"], Kind::Kernel, "gemm");
        let copy = process.cell(&["job.py:15 load"], Kind::CopyToDevice, "cuMemcpyHtoD");
        process.recording.cells[copy as usize].thread = 1;
        process.recording.cells[copy as usize].device = Some(1);
        let [training, evaluating] =
            ["train", "evaluate"].map(|name| process.cell(&[&format!("[{name}]")], Kind::Range, name));
        let mark = process.cell(&["job.py:20 main"], Kind::FrameMark, "step");
        for start in (0..20).map(|step| step * 10 * MS) {
            process.run(gemm, start, (4 + u64::from(rank % 2)) * MS);
            process.run(relu, start + 6 * MS, MS / 10);
            process.run(relu, start + 7 * MS, MS);
            process.run(copy, start, MS / 2);
            process.add(copy, start, Row { bytes: 1 << 20, ..Row::default() });
            process.run(mark, start, 10 * MS);
        }
        (0..10).for_each(|step| process.run(score, (300 + step * 10) * MS, 3 * MS));
        process.run(training, 0, 200 * MS);
        process.run(evaluating, 300 * MS, 100 * MS);
        allocate(&mut process, &train, &["job.py:15 load"], "cuMemAlloc");
        process.write(dir)?;
    }
    Ok(())
}

/// Four ranks that start at different moments and launch often. Rank 2 computes for longer, and the others wait for it.
fn uneven(dir: &Path) -> io::Result<()> {
    for rank in 0..4 {
        let mut process = Recorder::new(1000 + rank);
        process.process().rank = Some(rank);
        process.process().start_unix_ns = 1000 * MS + u64::from(rank) * 730_000;
        let work = process.cell(&["job.py:5 step"], Kind::Kernel, "gemm");
        let exchange = process.cell(&["job.py:6 step"], Kind::Kernel, "ncclDevKernel_AllReduce");
        let work_ns = if rank == 2 { 18 * MS / 10 } else { MS / 2 };
        for start in (0..200).map(|step| step * 2 * MS) {
            process.run(work, start, work_ns);
            process.run(exchange, start + work_ns, 2 * MS - work_ns);
        }
        process.write(dir)?;
    }
    Ok(())
}

/// One path holds 3 MiB at the peak and frees it; the other leaks 1 MiB, and is once refused more.
fn allocate(process: &mut Recorder, freed: &[&str], leaked: &[&str], call: impl AsRef<[u8]>) {
    let [freed, leaked] = [(freed, 3 << 20), (leaked, 1 << 20)].map(|(path, bytes)| {
        let cell = process.cell(path, Kind::DeviceAllocation, &call);
        process.add(cell, 0, Row { count: 1, bytes, ..Row::default() });
        Holder { cell, bytes, count: 1 }
    });
    process.recording.memory.push(Memory {
        allocations: 2,
        frees: 1,
        peak_bytes: 4 << 20,
        at_peak: vec![freed, leaked],
        live: vec![leaked],
        failed: 1,
        failures: vec![Failure { cell: leaked.cell, bytes: 1 << 40, ..Failure::default() }],
        ..Memory::default()
    });
    let level = |bucket, last_bytes| Level { bucket, max_bytes: 4 << 20, last_bytes, ..Level::default() };
    process.recording.levels.extend([level(0, 4 << 20), level(48, 1 << 20)]);
}

/// Two devices that hold 3 and 5 MiB at different times, and 2 MiB of pinned memory.
fn pinned(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    process.recording.devices.push(Device { ordinal: 1, ..process.recording.devices[0] });
    let mut peak = |line, kind, device, bytes| {
        let [cell, kernel] = [kind, Kind::Kernel].map(|kind| process.cell(&[line], kind, "call"));
        [cell, kernel]
            .into_iter()
            .for_each(|cell| process.recording.cells[cell as usize].device = Some(device));
        process.add(cell, 0, Row { count: 1, bytes, ..Row::default() });
        process.run(kernel, 0, MS);
        let at_peak = vec![Holder { cell, bytes, count: 1 }];
        DevicePeak { device: Some(device), peak_bytes: bytes, at_peak, ..DevicePeak::default() }
    };
    let on_devices = vec![
        peak("a.py:1 first", Kind::DeviceAllocation, 0, 3 << 20),
        peak("a.py:2 second", Kind::DeviceAllocation, 1, 5 << 20),
    ];
    let on_host = vec![peak("a.py:3 stage", Kind::PinnedAllocation, 0, 2 << 20)];
    for (space, devices) in [(Space::Device, on_devices), (Space::Pinned, on_host)] {
        let (DevicePeak { peak_bytes, at_peak, .. }, blocks) =
            (devices[devices.len() - 1].clone(), devices.len() as u64);
        let counts = Memory { space: space.into(), allocations: blocks, frees: blocks, ..Memory::default() };
        process.recording.memory.push(Memory { peak_bytes, at_peak, devices, ..counts });
    }
    process.write(dir).map(drop)
}

/// One kernel with sampled counters, of which some launches were also counted exactly, and one with none.
fn counted(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    let usual = process.cell(&["job.py:5 step"], Kind::Kernel, "gemm");
    let alone = process.cell(&["job.py:5 step", "<serialised>"], Kind::Kernel, "gemm");
    let other = process.cell(&["job.py:6 step"], Kind::Kernel, "relu");
    [(usual, 0, 4), (alone, 4, 2), (other, 6, 1)]
        .into_iter()
        .for_each(|(cell, at, ms)| process.run(cell, at * MS, ms * MS));
    let meanings = [(Meaning::Dram, "percent"), (Meaning::Issue, "percent"), (Meaning::DramRead, "byte")];
    for (counter, (meaning, unit)) in (0..).zip(meanings) {
        let (name, additive) = (process.name(format!("{meaning:?}")), unit == "byte");
        let unit = process.name(unit);
        process.recording.counters.push(Counter { name, unit, meaning: meaning.into(), additive });
        for (cell, covered_ns, estimated_ns, values) in
            [(usual, 4 * MS, MS, [70, 20, 900]), (alone, 2 * MS, 0, [30, 90, 400])]
        {
            let amount = (values[counter as usize] * covered_ns) as f64;
            process.recording.counter_sums.push(CounterSum {
                cell,
                counter,
                amount,
                covered_ns,
                estimated_ns,
            });
        }
    }
    process.write(dir).map(drop)
}

/// Everything that has a name has a hostile one.
fn hostile(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    let path = ["[range]", "file.py:1 function"];
    let kernel = process.cell(
        &[&path[..], &["layer=layer class", "operator=operator"]].concat(),
        Kind::Kernel,
        "kernel",
    );
    let range = process.cell(&path[..1], Kind::Range, "range");
    process.run(kernel, 0, MS);
    process.run(range, 0, 250 * MS);
    allocate(&mut process, &path, &path, "call");
    let [name, unit] = ["counter", "unit"].map(|text| process.name(text));
    process.recording.counters.push(Counter { name, unit, ..Counter::default() });
    process.recording.counter_sums.push(CounterSum { cell: kernel, covered_ns: MS, ..CounterSum::default() });
    process.recording.threads.push(Thread::default());
    process.recording.cells[range as usize].thread = 1;
    for name in process.recording.names.iter_mut().skip(1) {
        name.extend(HOSTILE);
    }
    process.process().arguments.push([b"argument", HOSTILE].concat());
    process.status().warnings.push(format!("warning{}", String::from_utf8_lossy(HOSTILE)));
    process.write(dir).map(drop)
}

/// 100,000 paths of 15 frames, which end in 2,000 kernels and are each taken in 8 steps.
fn large(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    for index in 0..100_000u64 {
        let mut path: Vec<_> = (1..=8).map(|line| format!("main.py:{line} main")).collect();
        for level in (0..5).rev() {
            let branch = index / 10u64.pow(level) % 1000;
            path.push(format!("level{level}.py:{} function{}", branch + 1, branch / 10));
        }
        path.extend(["libblas.so!dispatch".into(), "libcuda.so.1!cuLaunchKernel".into()]);
        let path: Vec<_> = path.iter().map(String::as_str).collect();
        process.cell(&path, Kind::Kernel, format!("kernel{}", index % 2000));
    }
    for launch in 0..800_000u64 {
        process.run((launch % 100_000) as u32, launch * 10_000, 1000 + launch * 7919 % 9000);
    }
    process.write(dir).map(drop)
}
