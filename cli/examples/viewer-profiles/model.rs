//! A model that trains on two GPUs, leaks tensors and runs out of memory, and a program whose pool cannot be seen into.

use std::io;
use std::path::Path;

use warpath_format::{
    Change, Climb, Device, DevicePeak, Failure, FlopSum, FrameKind, Holder, Level, Memory, Node, Row, Space,
};
use warpath_profile::Kind;
use warpath_profile::testing::Recorder;

const MS: u64 = 1_000_000;
const MIB: u64 = 1 << 20;
const STEPS: u64 = 20;
const STEP_NS: u64 = 20 * MS;
const ALLOCATOR: &str = "libc10_cuda.so!c10::cuda::CUDACachingAllocator::malloc";

/// Twenty steps of six blocks, in which block 3's MLP is six times as wide as the others. The last three are on the second GPU.
pub fn write(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    let name = process.name("NVIDIA H200");
    process.recording.devices[0].name = name;
    process.recording.devices.push(Device { ordinal: 1, ..process.recording.devices[0] });
    train(&mut process);
    hold_tensors(&mut process);
    let driver = [
        (&["train.py:9 main", ALLOCATOR][..], 512 * MIB),
        (&["train.py:30 main", "libnccl.so!ncclCommInitRank"], 8 * MIB),
    ];
    hold_driver_memory(&mut process, &driver);
    process.write(dir).map(drop)
}

/// One kernel, and a pool of PyTorch's whose tensors were not recorded.
pub fn write_pooled(dir: &Path) -> io::Result<()> {
    let mut process = Recorder::new(7);
    let kernel = process.cell(&["train.py:9 main"], Kind::Kernel, "add");
    process.run(kernel, 0, 20 * MS);
    let pool =
        [(&["train.py:9 main", ALLOCATOR][..], 64 * MIB), (&["train.py:10 main", ALLOCATOR], 32 * MIB)];
    hold_driver_memory(&mut process, &pool);
    process.write(dir).map(drop)
}

fn train(process: &mut Recorder) {
    let mut step = Vec::new();
    for (phase, cost) in [("phase=forward", 1), ("phase=backward", 2)] {
        for block in 0..6 {
            let width = if block == 3 { 6 } else { 1 };
            let [mlp, attention, norm] = ["mlp Mlp", "attention Attention", "norm Norm"]
                .map(|part| format!("layer=net.blocks.{block}.{part}"));
            let mut kernel = |line, layer: &str, operator, name, ns| {
                let cell =
                    process.cell(&["train.py:12 main", line, phase, layer, operator], Kind::Kernel, name);
                process.recording.cells[cell as usize].device = Some(block / 3);
                step.push((cell, cost * ns));
                cell
            };
            kernel("model.py:20 attend", &attention, "operator=aten::add", "add", MS / 10);
            kernel("model.py:25 normalise", &norm, "operator=aten::add", "add_bias", MS / 50);
            let product = kernel("model.py:30 project", &mlp, "operator=aten::mm", "gemm", width * MS / 4);
            let inputs = format!("bfloat16[4096,1024] bfloat16[1024,{}]", 1024 * width);
            show_inputs(process, product, &inputs, (width * cost) as f64 * 1e11);
        }
    }
    let head = ["train.py:12 main", "phase=forward", "layer=net.head Linear", "operator=aten::addmm"];
    step.push((process.cell(&head, Kind::Kernel, "gemm"), MS / 2));
    let loss = ["train.py:12 main", "phase=forward", "layer=net Net", "operator=aten::add"];
    step.push((process.cell(&loss, Kind::Kernel, "add_loss"), MS / 20));
    let update = ["train.py:14 main", "phase=optimizer", "operator=aten::_foreach_add_"];
    step.push((process.cell(&update, Kind::Kernel, "multi_tensor_apply_kernel"), MS));
    step.push((process.cell(&["train.py:11 main"], Kind::CopyToDevice, "cuMemcpyHtoD"), MS / 4));
    let exchange = process.cell(&["train.py:13 main"], Kind::Kernel, "ncclDevKernel_AllReduce");
    let (name, file) = (process.name("AllReduce"), process.name(MIB.to_string()));
    extend_path(
        process,
        exchange,
        Node { kind: FrameKind::Collective as i32, name, file, line: 2, ..Node::default() },
    );
    step.push((exchange, MS / 8));

    let mark = process.cell(&["train.py:14 main"], Kind::FrameMark, "step");
    for start in (0..STEPS).map(|index| index * STEP_NS) {
        process.run(mark, start, STEP_NS);
        let mut now = start;
        for &(cell, ns) in &step {
            process.run(cell, now, ns);
            now += ns;
        }
    }
}

fn show_inputs(process: &mut Recorder, cell: u32, inputs: &str, flops_each: f64) {
    let name = process.name(inputs);
    extend_path(process, cell, Node { kind: FrameKind::Inputs as i32, name, ..Node::default() });
    let flops = flops_each * STEPS as f64;
    process.recording.flop_sums.push(FlopSum { cell, count: STEPS, flops, ..FlopSum::default() });
}

fn extend_path(process: &mut Recorder, cell: u32, node: Node) {
    let (cell, nodes) = (&mut process.recording.cells[cell as usize], &mut process.recording.nodes);
    nodes.push(Node { parent: cell.node, ..node });
    cell.node = nodes.len() as u32 - 1;
}

/// The first GPU has 100 MiB of weights, 60 MiB of activations in the later half of each step, and gains 12 MiB a step.
/// The second has 30 MiB of gradients for the first step alone.
fn hold_tensors(process: &mut Recorder) {
    let mut tensor = |frames: &[&str], device| {
        let cell = process.cell(&[frames, &[ALLOCATOR]].concat(), Kind::TensorAllocation, "tensor");
        process.recording.cells[cell as usize].device = Some(device);
        cell
    };
    let weights = tensor(&["train.py:9 main", "/site-packages/torch/nn/modules/module.py:900 _apply"], 0);
    let mlp = ["train.py:12 main", "model.py:30 project", "phase=forward", "layer=net.blocks.1.mlp Mlp"];
    let activations = tensor(&mlp, 0);
    let kept = tensor(&["train.py:15 main"], 0);
    let gradients = tensor(&["train.py:13 main", "phase=backward"], 1);

    let mut changes = vec![(weights, 0, 100), (gradients, 0, 30), (gradients, STEP_NS, -30)];
    for start in (0..STEPS).map(|index| index * STEP_NS) {
        changes.extend([(kept, start, 12), (activations, start + STEP_NS / 2, 60)]);
        changes.extend((start > 0).then_some((activations, start, -60)));
    }
    changes.sort_by_key(|&(_, time, mebibytes)| (time, mebibytes));
    let mut level = 0;
    for (cell, time, mebibytes) in changes {
        let (bucket, bytes) = (time >> process.recording.bucket_shift, mebibytes * MIB as i64);
        level = u64::saturating_add_signed(level, bytes);
        process.recording.changes.push(Change { cell, bucket, bytes });
        let space = Space::Tensors.into();
        process.recording.levels.push(Level { space, bucket, max_bytes: level, last_bytes: level });
        if bytes > 0 {
            process.add(cell, time, Row { count: 1, bytes: bytes as u64, ..Row::default() });
        }
    }

    let held = |cell, mebibytes: u64, count| Holder { cell, bytes: mebibytes * MIB, count };
    let at_peak = vec![held(kept, 240, STEPS), held(weights, 100, 1), held(activations, 60, 1)];
    let (peak_bytes, peak_ns, reserved_peak_bytes) =
        (400 * MIB, STEPS * STEP_NS - STEP_NS / 2, Some(512 * MIB));
    let second = DevicePeak {
        device: Some(1),
        peak_bytes: 30 * MIB,
        at_peak: vec![held(gradients, 30, 1)],
        ..DevicePeak::default()
    };
    let first = DevicePeak {
        device: Some(0),
        peak_bytes,
        peak_ns,
        at_peak: at_peak.clone(),
        reserved_peak_bytes,
        ..DevicePeak::default()
    };
    let failure = |bytes, time_ns| Failure {
        cell: activations,
        bytes,
        time_ns,
        holders: at_peak.clone(),
        live_bytes: Some(peak_bytes),
        reserved_bytes: reserved_peak_bytes,
    };
    let climb = Climb {
        cell: kept,
        rises: STEPS,
        first_bytes: 12 * MIB,
        bytes: 240 * MIB,
        count: STEPS,
        last: 2 * STEPS,
        middle: STEPS as f64,
        first_ns: STEP_NS,
        last_ns: (STEPS - 1) * STEP_NS,
        ..Climb::default()
    };
    process.recording.memory.push(Memory {
        space: Space::Tensors.into(),
        allocations: 2 * STEPS + 2,
        frees: STEPS,
        peak_bytes,
        peak_ns,
        reserved_peak_bytes,
        devices: vec![first, second],
        failed: 2,
        failures: vec![failure(1024 * MIB, peak_ns + MS), failure(80 * MIB, peak_ns + 2 * MS)],
        climbs: vec![climb],
        lasting: vec![weights, kept, gradients],
        live: at_peak.clone(),
        at_peak,
        ..Memory::default()
    });
}

/// Each path takes one block from the driver at the start, and keeps it.
fn hold_driver_memory(process: &mut Recorder, blocks: &[(&[&str], u64)]) {
    let mut memory = Memory::default();
    for &(path, bytes) in blocks {
        let cell = process.cell(path, Kind::DeviceAllocation, "cuMemAlloc");
        process.add(cell, 0, Row { count: 1, bytes, ..Row::default() });
        process.recording.changes.push(Change { cell, bucket: 0, bytes: bytes as i64 });
        memory.live.push(Holder { cell, bytes, count: 1 });
        (memory.allocations, memory.peak_bytes) = (memory.allocations + 1, memory.peak_bytes + bytes);
    }
    let (max_bytes, last_bytes) = (memory.peak_bytes, memory.peak_bytes);
    process.recording.levels.push(Level { max_bytes, last_bytes, ..Level::default() });
    process.recording.memory.push(Memory { at_peak: memory.live.clone(), ..memory });
}
