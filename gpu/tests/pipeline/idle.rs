use warpath_gpu::{CallKind, HostTime};

use crate::rig::{Rig, Stored};

fn busy_and_idle(stored: &Stored) -> (u64, u64) {
    stored.0.usage.iter().fold((0, 0), |(busy, idle), usage| (busy + usage.busy_ns, idle + usage.idle_ns))
}

#[test]
fn gaps_go_to_the_operation_that_ends_them_and_overlap_counts_once() {
    let rig = Rig::new();
    rig.launch("last", 1000, 1100);
    rig.launch("inside", 20, 40);
    rig.launch("first", 0, 100);
    rig.launch("overlapping", 90, 150);
    let mut marker = rig.kernel(rig.call(CallKind::Launch), "marker", 500, 501);
    marker.occupies = false;
    rig.report(marker);
    let stored = rig.stored();
    assert_eq!(busy_and_idle(&stored), (250, 850));
    assert_eq!((stored.total("last").idle_before_ns, stored.total("overlapping").idle_after_ns), (850, 850));
}

#[test]
fn an_operation_that_lasts_for_days_widens_the_buckets_and_loses_no_time() {
    const LONG: u64 = 1 << 50;
    let rig = Rig::new();
    rig.launch("before", 0, 100);
    rig.launch("long", 300, 300 + LONG);
    rig.launch("after", 400 + LONG, 450 + LONG);
    let stored = rig.stored();
    assert_eq!(busy_and_idle(&stored), (150 + LONG, 300));
    assert!(stored.0.usage.len() <= 130, "{} buckets", stored.0.usage.len());
}

#[test]
fn shuffled_operations_give_the_union_that_counting_each_nanosecond_gives() {
    let mut random = fastrand::Rng::with_seed(7);
    let rig = Rig::new();
    let mut busy = vec![false; 100_100];
    for _ in 0..2000 {
        let start = random.u64(..100_000);
        let end = start + 1 + random.u64(..60);
        busy[start as usize..end as usize].fill(true);
        rig.launch("work", start, end);
    }
    let span = busy.iter().rposition(|&on| on).unwrap() + 1 - busy.iter().position(|&on| on).unwrap();
    let busy = busy.iter().filter(|&&on| on).count();
    let stored = rig.stored();
    assert_eq!(busy_and_idle(&stored), (busy as u64, (span - busy) as u64));
    assert_eq!(stored.total("work").idle_before_ns, (span - busy) as u64);
}

#[test]
fn time_with_recording_off_is_not_idle_and_its_work_is_not_unmatched() {
    let rig = Rig::new();
    let launch_now = |name| {
        let mut activity = rig.kernel(rig.call(CallKind::Launch), name, 0, 0);
        let now = HostTime::now();
        activity.times = Some((now, now + 10));
        rig.report(activity);
    };
    launch_now("before");
    rig.runtime.set_recording(false);
    let call = warpath_gpu::Call::new(warpath_gpu::name!("call"), CallKind::Launch).numbered(1 << 50);
    assert!(rig.backend.begin(call).is_none());
    rig.on_collector(|sink| {
        sink.activity(warpath_gpu::Activity::new(sink.id(1 << 50), warpath_gpu::Kind::Kernel))
    });
    rig.runtime.set_recording(true);
    launch_now("after");
    let stored = rig.stored();
    assert_eq!(busy_and_idle(&stored), (20, 0));
    assert_eq!((stored.counts().submitted, stored.counts().unmatched), (2, 0));
}
