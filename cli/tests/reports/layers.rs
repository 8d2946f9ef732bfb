//! The views, filters and findings about a model's layers.

use insta::assert_snapshot;
use serde_json::{Value, json};
use warpath_profile::Kind;
use warpath_profile::format::{Holder, Memory, Space};
use warpath_profile::testing::Recorder;

use crate::Stored;

const US: u64 = 1_000;
const PRODUCT: &str = "nvjet_tst_128x64_TNT";
const CAST: &str = "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_25bfloat16_copy_kernel_cudaEEEvv";
const PLAIN_PRODUCT: &str = "cutlass_80_simt_sgemm_128x256_8x4_nt_align1";

/// Twenty steps of four blocks. The MLP of block 2 is `width` times as dear as the others.
fn model(width: u64, product: &str, cast_us: u64) -> Recorder {
    let mut run = Recorder::new(7);
    let mut work = Vec::new();
    for (phase, factor) in [("phase=forward", 1), ("phase=backward", 2)] {
        for block in 0..4 {
            let mlp_us = if block == 2 { 100 * width } else { 100 };
            let parts = [
                ("attention Attention", "operator=aten::bmm", PRODUCT, 150),
                ("mlp Mlp", "operator=aten::mm", product, mlp_us),
                ("mlp Mlp", "operator=aten::copy_", CAST, cast_us),
            ];
            for (part, operator, kernel, us) in parts {
                let layer = format!("layer=model.blocks.{block}.{part}");
                work.push((
                    run.cell(&["train.py:9 main", operator, phase, &layer], Kind::Kernel, kernel),
                    factor * us * US,
                ));
            }
        }
    }
    work.push((
        run.cell(&["train.py:11 main", "operator=aten::add_", "phase=optimizer"], Kind::Kernel, "update"),
        200 * US,
    ));
    let mut now = 0;
    for &(cell, ns) in work.iter().cycle().take(20 * work.len()) {
        run.run(cell, now, ns);
        now += ns;
    }
    run
}

#[test]
fn siblings_are_folded_and_the_dear_one_is_picked_out() {
    let stored = Stored::of([model(6, PRODUCT, 30)]);
    for view in ["summary", "layers", "operators"] {
        assert_snapshot!(format!("model-{view}"), stored.text(&format!("--view {view}")));
    }
}

#[test]
fn a_layer_is_chosen_by_the_end_of_its_name_with_all_that_it_holds() {
    let gpu_us = |options| {
        let report = Stored::of([model(6, PRODUCT, 30)]).json(options);
        report["operations"].as_array().unwrap().iter().map(|it| it["gpu_ns"].as_u64().unwrap()).sum::<u64>()
            / US
            / 20
    };
    let choices = [
        "--layer blocks.2",
        "--layer 2.mlp --phase backward",
        "--layer attention",
        "--phase optimizer",
        "--layer lp",
    ];
    assert_eq!(choices.map(gpu_us), [3 * 780, 2 * 630, 3 * 600, 200, 0]);
}

#[test]
fn each_trouble_has_its_finding_and_an_even_model_has_none() {
    let findings = |run| {
        let report = Stored::of([run]).json("");
        Value::from_iter(
            report["findings"].as_array().unwrap().iter().map(|it| json!([it["kind"], it["stake_ns"]])),
        )
    };
    assert_eq!(findings(model(1, PRODUCT, 30)), json!([]));
    assert_eq!(findings(model(6, PRODUCT, 30)), json!([["dear_layer", 20 * 3 * 500 * US]]));
    assert_eq!(findings(model(1, PRODUCT, 100)), json!([["casts", 20 * 3 * 400 * US]]));
    assert_eq!(findings(model(1, PLAIN_PRODUCT, 30)), json!([["no_tensor_cores", 20 * 3 * 400 * US]]));
}

#[test]
fn diff_names_the_layer_that_grew() {
    let [before, after] = [1, 6].map(|width| Stored::of([model(width, PRODUCT, 30)]));
    let mut diff = std::process::Command::new(env!("CARGO_BIN_EXE_warpath"));
    let output = diff.args(["diff", "--json"]).args([before.dir(), after.dir()]).output().unwrap();
    let diff: Value = serde_json::from_slice(&output.stdout).unwrap();
    let [layer] = &diff["layers"].as_array().unwrap()[..] else { panic!("{diff}") };
    assert_eq!(
        (&layer["layer"], layer["change"].as_f64()),
        (&json!("model.blocks.2.mlp"), Some(30e6)),
        "{layer}"
    );
}

#[test]
fn siblings_stay_folded_where_only_some_of_their_children_have_the_metric() {
    let mut run = model(1, PRODUCT, 30);
    for block in 0..4 {
        let part = if block == 3 { "attention Attention" } else { "mlp Mlp" };
        let layer = format!("layer=model.blocks.{block}.{part}");
        let cell = run.cell(&["train.py:9 main", &layer], Kind::Wait, "cuStreamSynchronize");
        run.run(cell, 0, 100 * US);
    }
    let text = Stored::of([run]).text("--view layers --metric wait");
    assert!(text.contains("blocks.*  (4 × layer)"), "{text}");
}

#[test]
fn the_tensors_of_numbered_siblings_are_one_row() {
    for (start, row) in [("blocks.", "blocks.*.mlp"), ("block_", "block_*.mlp"), ("fc", "fc3.mlp")] {
        let mut run = model(1, PRODUCT, 30);
        let held = Vec::from_iter((0..4).map(|block| {
            let path = ["train.py:9 main", &format!("layer={start}{block}.mlp Mlp")];
            Holder { cell: run.cell(&path, Kind::TensorAllocation, "tensor"), bytes: 1 << 20, count: 1 }
        }));
        let tensors = Memory { allocations: 4, peak_bytes: 4 << 20, at_peak: held, ..Memory::default() };
        run.recording.memory.push(Memory { space: Space::Tensors.into(), ..tensors });
        let text = Stored::of([run]).text("--view memory");
        let share = if row.contains('*') { "100%" } else { "25%" };
        assert!(text.lines().any(|line| line.contains(share) && line.ends_with(row)), "{text}");
    }
}
