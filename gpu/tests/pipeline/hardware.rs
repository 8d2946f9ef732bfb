use warpath_format::{FrameKind, marker};
use warpath_gpu::{Call, CallKind, Counter, Kind, Meaning, SampledLine, name};

use crate::rig::{Rig, Stored};

/// A level that only kernels raise, and an amount that copies add to.
fn counters() -> [Counter; 2] {
    [
        Counter { name: name!("issue"), unit: name!("percent"), meaning: Meaning::Issue, additive: false },
        Counter { name: name!("read"), unit: name!("byte"), meaning: Meaning::DramRead, additive: true },
    ]
}

fn sampling() -> Rig {
    let rig = Rig::new();
    rig.on_collector(|sink| sink.counters(0, &counters()));
    rig
}

fn sample(rig: &Rig, start: u64, end: u64, values: [f64; 2]) {
    let times = (rig.base + start, rig.base + end);
    rig.on_collector(move |sink| sink.counter_sample(0, times, &values));
}

/// A kernel's mean level, its total amount, and the time that was covered and estimated.
fn measured(stored: &Stored, kernel: &str) -> (f64, f64, u64, u64) {
    let mut whole = stored.0.clone();
    whole.compact();
    let sums =
        whole.counter_sums.iter().filter(|sum| stored.text(whole.cells[sum.cell as usize].name) == kernel);
    let [level, amount] = sums.collect::<Vec<_>>()[..] else { panic!("{kernel} has not two counters") };
    (level.amount / level.covered_ns as f64, amount.amount, amount.covered_ns, amount.estimated_ns)
}

#[test]
fn a_long_kernel_gets_its_samples_whole_whichever_comes_first() {
    let rig = sampling();
    sample(&rig, 0, 100, [40.0, 500.0]);
    sample(&rig, 100, 200, [80.0, 1000.0]);
    rig.launch("long", 50, 300);
    sample(&rig, 200, 300, [80.0, 1000.0]);
    sample(&rig, 300, 400, [1.0, 7.0]);
    assert_eq!(measured(&rig.stored(), "long"), (80.0, 2500.0, 250, 0));
}

#[test]
fn samples_wait_for_their_kernel_while_another_device_is_announced() {
    let rig = sampling();
    let call = rig.call(CallKind::Launch);
    sample(&rig, 0, 100, [40.0, 500.0]);
    rig.on_collector(|sink| sink.counters(1, &counters()));
    rig.report(rig.kernel(call, "late", 0, 100));
    assert_eq!(measured(&rig.stored(), "late"), (40.0, 500.0, 100, 0));
}

#[test]
fn short_and_overlapping_kernels_divide_amounts_but_not_levels_and_are_estimates() {
    let rig = sampling();
    rig.launch("alone", 10, 30);
    rig.launch("quarter", 100, 120);
    rig.launch("rest", 120, 180);
    rig.launch("below", 200, 400);
    rig.launch("above", 300, 400);
    for (start, values) in [(0, [10.0, 64.0]), (100, [40.0, 400.0]), (200, [30.0, 10.0]), (300, [60.0, 20.0])]
    {
        sample(&rig, start, start + 100, values);
    }
    let stored = rig.stored();
    assert_eq!(measured(&stored, "alone"), (50.0, 64.0, 20, 20));
    assert_eq!(measured(&stored, "quarter"), (50.0, 100.0, 20, 20));
    assert_eq!(measured(&stored, "rest"), (50.0, 300.0, 60, 60));
    assert_eq!(measured(&stored, "below"), (45.0, 20.0, 200, 100));
    assert_eq!(measured(&stored, "above"), (60.0, 10.0, 100, 100));
}

#[test]
fn a_copy_on_the_device_takes_its_share_of_the_traffic_and_one_from_the_host_none() {
    for (kind, bytes, estimated_ns) in [(Kind::CopyOnDevice, 500.0, 100), (Kind::CopyToDevice, 1000.0, 0)] {
        let rig = sampling();
        rig.launch("kernel", 0, 100);
        let mut copy = rig.kernel(rig.call(CallKind::Transfer), "copy", 0, 100);
        copy.kind = kind;
        rig.report(copy);
        sample(&rig, 0, 100, [70.0, 1000.0]);
        let stored = rig.stored();
        assert_eq!(measured(&stored, "kernel"), (70.0, bytes, 100, estimated_ns));
        assert_eq!(stored.0.counter_sums.len(), 2);
    }
}

#[test]
fn a_kernel_that_outlasts_a_checkpoint_gets_its_later_samples_and_lost_ones_are_not_covered() {
    let rig = sampling();
    rig.launch("long", 0, 400);
    sample(&rig, 0, 100, [20.0, 1.0]);
    assert_eq!(measured(&rig.stored(), "long"), (20.0, 1.0, 100, 0));
    sample(&rig, 100, 200, [f64::NAN, f64::INFINITY]);
    sample(&rig, 300, 400, [40.0, 2.0]);
    assert_eq!(measured(&rig.stored(), "long"), (30.0, 3.0, 200, 0));
}

#[test]
fn more_kernels_than_can_wait_lose_none_of_the_amount() {
    const SAMPLES: u64 = 3000;
    let rig = sampling();
    for start in (0..SAMPLES).map(|index| index * 1000) {
        sample(&rig, start, start + 1000, [50.0, 100.0]);
    }
    let kernel = rig.kernel(rig.call(CallKind::Graph), "tiny", 0, 0);
    let base = rig.base;
    rig.on_collector(move |sink| {
        for start in (0..SAMPLES * 100).map(|index| base + index * 10) {
            let mut kernel = kernel;
            kernel.times = Some((start, start + 10));
            sink.activity(kernel);
        }
    });
    assert_eq!(measured(&rig.stored(), "tiny"), (50.0, 300_000.0, 3_000_000, 3_000_000));
}

#[test]
fn a_serialised_kernel_has_exact_counters_on_a_path_of_its_own() {
    let rig = Rig::new();
    let kernel = rig.kernel(rig.call(CallKind::Launch), "alone", 0, 250);
    rig.on_collector(move |sink| {
        sink.serialised(kernel, counters().into_iter().zip([12.5, 4096.0]).collect())
    });
    let stored = rig.stored();
    assert_eq!(measured(&stored, "alone"), (12.5, 4096.0, 250, 0));
    assert_eq!(stored.labels("alone"), [marker::SERIALISED]);
    assert_eq!((stored.counts().attributed, stored.total("alone").gpu_ns), (1, 250));
}

#[test]
fn instruction_samples_hang_beneath_their_launch() {
    let rig = Rig::new();
    let site = |line, stall| SampledLine { function: name!("hot"), file: name!("hot.cu"), line, stall };
    let submission = rig.backend.begin(Call::new(name!("call"), CallKind::Launch)).unwrap();
    submission.instructions(0, vec![(site(7, name!("wait")), 90), (site(9, name!("barrier")), 10)]);
    rig.report(rig.kernel(submission.id(), "kernel", 0, 100));
    submission.accepted();
    let stored = rig.stored();
    for (stall, line, count) in [("wait", 7, 90), ("barrier", 9, 10)] {
        let cell = stored.cell(stall);
        let frame = stored.0.nodes[cell.node as usize];
        assert_eq!((cell.kind(), stored.total(stall).count), (Kind::Instruction, count));
        assert_eq!((frame.kind(), stored.text(frame.file), frame.line), (FrameKind::Device, "hot.cu", line));
        assert_eq!(frame.parent, stored.cell("kernel").node);
    }
}
