//! What NCCL and XLA say of their work in the payloads of NVTX ranges.

use serde_json::{Value, json};

use crate::harness::{Profile, Program, Scenario, number, tool};
use crate::ranges::nvtx_headers;

const PROGRAM: Program = Program::new("payloads.c");

fn profile(scenario: &str) -> Profile {
    Scenario::new(&[&PROGRAM.built_with(&[&nvtx_headers()]), scenario]).profile_unchanged()
}

#[test]
fn a_collective_has_its_name_bytes_ranks_and_bus_bandwidth() {
    let profile = profile("nccl");
    let only = |mark| {
        let [entry] = profile.kernels().under(PROGRAM.line(mark)).0[..] else { panic!("{mark}") };
        entry
    };
    // An all-reduce among four ranks moves 1.5 times its data over each link.
    for (mark, expected, moved) in [
        ("alone", json!(["AllReduce", 4000, 4]), 18_000.0),
        ("grouped", json!(["AllGather", 1000, 2]), 1000.0),
    ] {
        let (entry, collective) = (only(mark), &only(mark)["collective"]);
        assert_eq!(json!(["name", "bytes", "ranks"].map(|key| &collective[key])), expected);
        let bytes =
            collective["bus_bytes_per_second"].as_f64().unwrap() * number(&entry["gpu_ns"]) as f64 / 1e9;
        assert_eq!((bytes.round(), &entry["class"]), (moved, &json!("communication")));
    }
    assert_eq!(only("after")["collective"], Value::Null);
}

#[test]
fn an_instruction_has_its_line_layer_and_phase_and_the_jitted_call_is_the_step() {
    let profile = profile("xla");
    let [kernel] = profile.kernels().within("jit step").0[..] else {
        panic!("{}", profile.json["operations"])
    };
    let sources = json!([{"file": "/home/ana/train.py", "line": 9, "function": "Net.__call__"}]);
    let fields = ["count", "layer", "phase", "operator", "sources"].map(|key| &kernel[key]);
    assert_eq!(json!(fields), json!([5, "Net.wide", "backward", "dot_general", sources]));
    assert_eq!((profile.entries("/ranges").0.len(), &profile.json["steps"]["name"]), (1, &json!("jit step")));
    assert_eq!(profile.entries("/builds").having("name", "XLA optimising jit_step").sum("count"), 1);
}

#[test]
fn a_collective_inside_an_instruction_has_the_attributes_of_both_and_leaves_the_instructions() {
    let profile = profile("nccl_in_xla");
    let kernels = profile.kernels().0.into_iter();
    let mut found =
        Vec::from_iter(kernels.map(|it| json!([it["layer"], it["collective"]["bytes"]]).to_string()));
    found.sort();
    assert_eq!(found, [r#"["Net.wide",4000]"#, r#"["Net.wide",null]"#]);
}

#[test]
fn a_jitted_call_is_a_step_on_whichever_of_the_programs_threads_makes_it() {
    let script = "import ctypes, sys, threading
main, words = ctypes.CDLL(sys.argv[1]).main, (ctypes.c_char_p * 3)(b'payloads', b'xla', None)
main(2, words)
threading.Thread(target=lambda: main(2, words)).start()";
    let library = PROGRAM.built_with(&[&nvtx_headers(), "-shared", "-fPIC"]);
    let profile = Scenario::new(&[&tool("venv/bin/python"), "-c", script, &library]).profile();
    // Ten marks enclose nine steps.
    assert_eq!(profile.json["steps"]["count"], 9);
}
