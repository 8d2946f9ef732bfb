use std::fs;
use std::time::{Duration, Instant};

use warpath_gpu::{Block, Call, CallKind, Space, name};

use crate::rig::Rig;

#[test]
fn a_monitor_that_falls_behind_costs_counted_calls_and_never_a_wait() {
    let rig = Rig::with(|settings| settings.channel_capacity = 64);
    let mut refused = 0;
    for _ in 0..50_000 {
        match rig.backend.begin(Call::new(name!("call"), CallKind::Launch)) {
            Some(submission) => {
                let activity = rig.kernel(submission.id(), "tick", 0, 1);
                refused += u64::from(submission.accepted_with(activity).is_err());
            }
            None => refused += 1,
        }
    }
    let stored = rig.stored();
    assert!(refused > 0, "64 records cannot keep up with this loop");
    assert_eq!(
        (stored.counts().submitted, stored.counts().lost, stored.counts().unmatched),
        (50_000, refused, 0)
    );
    assert_eq!(stored.total("tick").count, 50_000 - refused);
}

#[test]
fn lost_memory_records_are_counted() {
    let rig = Rig::with(|settings| settings.channel_capacity = 64);
    (0..50_000)
        .for_each(|address| rig.runtime.allocated(Space::Host, name!("malloc"), Block::at(address), 1, 0));
    let memory = &rig.stored().0.memory[0];
    assert!(memory.lost_records > 0, "64 records cannot keep up with this loop");
    assert_eq!(memory.allocations + memory.lost_records, 50_000);
}

#[test]
fn dropped_records_turn_unfinished_calls_into_lost_ones() {
    let rig = Rig::new();
    (0..5).for_each(|_| _ = rig.call(CallKind::Launch));
    rig.on_collector(|sink| sink.dropped(Some(3)));
    let counts = rig.stored().counts();
    assert_eq!((counts.lost, counts.unfinished, counts.lost_unknown), (3, 2, false));
    rig.on_collector(|sink| sink.dropped(None));
    assert!(rig.stored().counts().lost_unknown);
}

#[test]
fn a_panic_stops_the_recording_with_a_warning_and_keeps_what_came_before() {
    let rig = Rig::new();
    rig.launch("before", 0, 1);
    rig.on_collector(|_| panic!("planted"));
    let stored = rig.stored();
    assert_eq!(stored.warnings(), ["Recording stopped early, because of a fault in warpath: planted."]);
    assert_eq!(stored.total("before").count, 1);
    assert!(rig.backend.begin(Call::new(name!("call"), CallKind::Launch)).is_none());
}

#[test]
fn a_stuck_driver_does_not_hold_a_flush_for_ever() {
    let rig = Rig::with(|settings| settings.exit_limit = Duration::from_secs(3));
    rig.call(CallKind::Launch);
    rig.on_collector(|_| {
        loop {
            std::thread::park();
        }
    });
    let start = Instant::now();
    assert_eq!(rig.stored().counts().unfinished, 1);
    assert!(start.elapsed() < Duration::from_secs(20));
}

#[test]
fn what_a_failing_disk_refused_is_written_once_it_recovers() {
    let rig = Rig::new();
    rig.launch("early", 0, 1);
    rig.runtime.flush();
    let away = rig.folder.path().with_extension("away");
    fs::rename(rig.folder.path(), &away).unwrap();
    rig.launch("meanwhile", 0, 1);
    rig.runtime.flush();
    fs::rename(&away, rig.folder.path()).unwrap();
    let stored = rig.stored();
    assert_eq!((stored.total("early").count, stored.total("meanwhile").count), (1, 1));
}

#[test]
fn the_file_does_not_grow_with_the_number_of_checkpoints() {
    let rig = Rig::new();
    for _ in 0..1500 {
        (0..20).for_each(|kernel| rig.launch(&format!("kernel {kernel}"), 0, 1));
        rig.runtime.flush();
    }
    assert_eq!(rig.stored().total("kernel 0").count, 1500);
    let bytes: u64 =
        fs::read_dir(rig.folder.path()).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
    assert!(bytes < 300_000, "{bytes} bytes; appended, the checkpoints come to over a million");
}
