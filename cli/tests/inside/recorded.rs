//! What an H200 gave for `../gpu/programs/inside.cu`, played back. `python3 cli/tests/gpu/run.py --record DIR` makes
//! a new `takes.tar.xz`, as is needed when that program or the usual metrics change.

use std::fs;

use serde_json::Value;

use crate::counters::{counted, value};
use crate::harness::Profile;
use crate::stage::{TAKES, host_line, kernel_line, playback};

/// What each launch of the streaming kernel reads, and writes.
const BYTES: f64 = (1u64 << 31) as f64;

#[track_caller]
fn assert_counters(profile: &Profile, launches: u64) {
    profile.assert_all_attributed(81);
    let verdicts =
        ["streaming", "arithmetic", "chasing"].map(|name| &counted(profile, name)["counters"]["verdict"]);
    assert_eq!(verdicts, ["memory-bound", "compute-bound", "latency-bound"]);
    let streaming = counted(profile, "streaming");
    assert_eq!(streaming["count"], launches);
    for label in ["DRAM read", "DRAM written"] {
        let share = value(streaming, label) / launches as f64 / BYTES;
        assert!((0.98..1.02).contains(&share), "{label}: {share}");
    }
    // It follows the streaming kernel at once, and must not be given that one's traffic.
    assert!(value(counted(profile, "arithmetic"), "DRAM") < 1.0);
}

#[test]
fn real_samples_of_counters_give_each_kernel_its_verdict_and_its_bytes() {
    let profile = playback("sampled", &["-e", "gpu-counters"]).profile();
    assert_counters(&profile, 20);
    assert_eq!(profile.json["warnings"], Value::Array(Vec::new()));
}

#[test]
fn real_exact_counters_give_each_kernel_its_verdict_and_its_bytes() {
    assert_counters(&playback("exact", &["-e", "gpu-counters=exact"]).profile(), 4);
}

#[test]
fn real_instruction_samples_lie_on_the_hot_line_and_split_one_to_three_between_its_call_sites() {
    let profile = playback("pc", &["-e", "gpu=cuda,pc", "--launches", "8"]).profile();
    profile.assert_all_attributed(81);
    let samples = || profile.entries("/instruction_samples");
    let from = |site| samples().within("hot(float*, float, int)").under(host_line(site));
    let (light, heavy) = (from("recorded_rest").sum("count"), from("recorded_heavy").sum("count"));
    assert!((2.9..3.1).contains(&(heavy as f64 / light as f64)), "{light} and {heavy}");
    assert!(from("recorded_heavy").under(kernel_line("hot")).sum("count") > heavy * 99 / 100);
    let chasing = || samples().within("chasing(unsigned int const*, unsigned int*, int)");
    assert!(chasing().having("name", "long_scoreboard").sum("count") > chasing().sum("count") * 9 / 10);

    // CUPTI's own totals account for every sample.
    let log = fs::read_to_string(format!("{}/pc/log", *TAKES)).unwrap();
    let answers = log.lines().filter_map(|line| line.strip_prefix("answer "));
    let totals: u64 = answers.map(|words| words.split(' ').next().unwrap().parse::<u64>().unwrap()).sum();
    profile.assert_warns(&format!("CUPTI's own code: {}.", totals - samples().sum("count")));
}
