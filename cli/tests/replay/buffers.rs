//! CUDA 13 gives each thread a buffer of its own. Here no flush but the last takes one back.

use std::collections::BTreeSet;

use crate::harness::Accounting;
use crate::stage::{script, script_with_mmap};

#[test]
fn two_thousand_threads_lose_nothing_in_4_gb_of_address_space() {
    let scenario =
        script("limit play=start threads=2000").env("FAULT", "withheld").env("MALLOC_ARENA_MAX", "2");
    // If the test runs under AddressSanitizer, that would otherwise map 3 MB for each thread.
    let options = std::env::var("ASAN_OPTIONS").unwrap_or_default() + ":detect_stack_use_after_return=0";
    // All 2,000 buffers are read at the exit, which can take long on a busy machine.
    let scenario = scenario.with(&["--exit-limit", "30"]).env("ASAN_OPTIONS", &options);
    scenario.profile_unchanged().assert_all_attributed(2000);
}

#[test]
fn records_for_which_no_buffer_can_be_mapped_count_as_lost() {
    let profile = script_with_mmap("play=start scarce threads=100").env("FAULT", "withheld").profile();
    // 64 small buffers and 4 large ones are mapped at the start.
    assert_eq!(
        profile.accounting(),
        Accounting { submitted: 100, attributed: 68, lost: 32, ..Accounting::default() }
    );
}

#[test]
fn a_busy_thread_moves_on_to_large_buffers_and_uses_them_again() {
    let profile = script("play=start before=10000 await before=10000").env("LIST_LOANS", "1").profile();
    profile.assert_all_attributed(20_000);
    let large = Vec::from_iter(profile.run.stdout.lines().filter(|line| line.starts_with("loan 1048576 ")));
    assert!(BTreeSet::from_iter(&large).len() < large.len(), "{}", profile.run.stdout);
}
