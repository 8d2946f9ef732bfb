//! Pools of device memory whose blocks were not recorded.

use warpath_profile::Kind;
use warpath_profile::format::{Holder, Memory, Row};
use warpath_profile::testing::Recorder;

use crate::Stored;

const MIB: u64 = 1 << 20;

fn jax(times: u64) -> Stored {
    Stored::of([taking("jax_plugins/xla_cuda_plugin.so", times)])
}

/// A package's library takes 64 MiB from the driver this many times, and holds one such block at the peak and at the end.
fn taking(library: &str, times: u64) -> Recorder {
    let mut run = Recorder::new(7);
    let path = ["train.py:5 first_array", &format!("/v/site-packages/{library}!allocate")];
    let (block, kernel) = (
        run.cell(&path, Kind::DeviceAllocation, "cuMemAlloc"),
        run.cell(&["train.py:9 main"], Kind::Kernel, "step"),
    );
    run.add(block, 0, Row { count: times, bytes: times * 64 * MIB, ..Row::default() });
    run.run(kernel, 0, 1000);
    let held = vec![Holder { cell: block, bytes: 64 * MIB, count: 1 }];
    let (allocations, frees, peak_bytes) = (times, times - 1, 64 * MIB);
    run.recording.memory.push(Memory {
        allocations,
        frees,
        peak_bytes,
        at_peak: held.clone(),
        live: held,
        ..Memory::default()
    });
    run
}

#[test]
fn a_pool_has_no_holder_and_passes_no_gate_on_leaks() {
    let (stored, setting) = (jax(1), "XLA_PYTHON_CLIENT_ALLOCATOR=platform");
    let view = stored.text("--view memory");
    assert!(view.contains("JAX's pool") && view.contains(setting) && !view.contains("first_array"), "{view}");
    let (code, why) = stored.outcome("--fail-on leaks");
    assert!(code == 1 && why.contains(setting), "{why}");
    assert_eq!(stored.outcome("--fail-on leaks --allow-incomplete").0, 0);
}

/// The recording alone tells that it is light. The manifest of a window, or of a run with `--delay`, does not.
#[test]
fn a_light_recording_cannot_rule_out_leaks_of_tensors() {
    let mut run = taking("torch/lib/libc10_cuda.so", 1);
    let kernel = run.recording.cells.last_mut().unwrap();
    kernel.group = kernel.name;
    let (code, why) = Stored::of([run]).outcome("--fail-on leaks");
    assert!(code == 1 && why.contains("--light does not look inside PyTorch's pool"), "{why}");
}

#[test]
fn with_the_pool_off_each_block_has_its_line() {
    let view = jax(100).text("--view memory");
    assert!(view.contains("train.py:5 first_array") && !view.contains("pool"), "{view}");
}

#[test]
fn a_period_does_not_change_the_peak_that_is_exported() {
    let stored = jax(1);
    let folded = |flags: &[&str]| {
        let mut export = std::process::Command::new(env!("CARGO_BIN_EXE_warpath"));
        export.arg("export").arg(stored.dir()).args(["--format=folded", "--metric=peak", "-o-"]).args(flags);
        String::from_utf8(export.output().unwrap().stdout).unwrap()
    };
    assert!(folded(&[]).ends_with(&format!(" {}\n", 64 * MIB)), "{}", folded(&[]));
    assert_eq!(folded(&["--from=1s"]), folded(&[]));
}
