//! Device, pinned and pooled memory, to the byte.

use serde_json::{Value, json};

use crate::harness::{Profile, number};
use crate::stage::{Compare, Source};

const MEMORY: Source = Source("memory.hip");

fn bytes(profile: &Profile, list: &str, mark: &str) -> u64 {
    profile.entries(&format!("/memory/{list}")).under(MEMORY.line(mark)).sum("bytes")
}

#[test]
#[ignore = "second tier: needs HIP"]
fn peak_and_leaks_are_exact_for_every_kind_of_block() {
    let profile = MEMORY.scenario(&["every_kind"]).profile_alike();
    let pitches = Vec::from_iter(profile.run.numbers().into_iter().map(i64::cast_unsigned));
    let device = ["plain", "flagged", "pitched", "box", "managed", "ordered", "pooled"];
    let sizes = [8 << 20, 1001, pitches[0] * 30, pitches[1] * 20, 2002, 5005, 6006];
    assert_eq!(device.map(|mark| bytes(&profile, "device/at_peak", mark)), sizes);
    assert_eq!(profile.memory("device"), [10, 7, 0, sizes.iter().sum()]);
    assert_eq!(["leak", "pooled_leak"].map(|mark| bytes(&profile, "device/leaks", mark)), [2 * 12_345, 321]);

    let pinned = ["pinned", "mapped", "registered"];
    assert_eq!(pinned.map(|mark| bytes(&profile, "pinned/at_peak", mark)), [3003, 4004, 8192]);
    assert_eq!(profile.memory("pinned"), [4, 3, 0, 3003 + 4004 + 8192]);
    assert_eq!(bytes(&profile, "pinned/leaks", "pinned_leak"), 777);
    assert_eq!(profile.report(&["--fail-on", "leaks"]).status.code(), Some(1));
}

#[test]
#[ignore = "second tier: needs HIP"]
fn memory_that_is_mapped_by_hand_counts_once() {
    let profile = MEMORY.scenario(&["mapped_by_hand"]).profile_alike();
    assert_eq!(profile.memory("device"), [1, 1, 0, 2 << 20]);
    assert_eq!(bytes(&profile, "device/at_peak", "created"), 2 << 20);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_block_that_a_pool_hands_out_again_is_no_leak() {
    let profile = MEMORY.scenario(&["tidy"]).profile_alike();
    assert_eq!(profile.memory("device"), [100, 100, 0, 4096]);
    let elapsed_ns = number(&profile.processes()[0]["elapsed_ns"]);
    assert!((200..elapsed_ns).contains(&profile.entries("/allocations").sum("host_ns")));
    profile.report(&["--fail-on", "leaks,lost"]).assert_success();
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_failed_allocation_and_a_stray_free_are_reported() {
    let profile = MEMORY.scenario(&["mistakes"]).profile_alike();
    assert_eq!(profile.memory("device"), [1, 0, 1, 5000]);
    assert_eq!(bytes(&profile, "device/failures", "too_large"), 1 << 46);
    assert_eq!(bytes(&profile, "device/failures/0/holders", "holder"), 5000);
}

#[test]
#[ignore = "second tier: needs HIP"]
fn two_devices_each_have_a_peak() {
    let profile = MEMORY.scenario(&["two_devices"]).profile();
    assert_eq!(profile.memory("device"), [3, 3, 0, 8000]);
    let peaks = profile.entries("/memory/device/devices").0;
    let peaks = peaks.iter().map(|peak| json!([peak["device"], peak["peak_bytes"]]));
    assert_eq!(Value::from_iter(peaks), json!([["hip:0", 5000], ["hip:1", 3000]]));
}

#[test]
#[ignore = "second tier: needs HIP"]
fn a_reset_frees_what_the_device_held_and_the_recording_goes_on() {
    let profile = MEMORY.scenario(&["resets"]).profile_alike();
    assert_eq!(profile.memory("device"), [2, 2, 0, 5000]);
    profile.assert_all_attributed(2);
}
