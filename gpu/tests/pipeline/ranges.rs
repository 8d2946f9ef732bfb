use std::thread;

use warpath_format::{FrameKind, marker};
use warpath_gpu::{Domain, Origin};

use crate::rig::{ORIGIN, Rig, Workers};

const DEFAULT: Domain = Domain(0);

#[test]
fn ranges_nest_and_domains_close_apart() {
    let rig = Rig::new();
    assert_eq!(rig.runtime.push_range(DEFAULT, b"outer"), Some(0));
    assert_eq!(rig.runtime.push_range(Domain(5), b"library"), Some(0));
    assert_eq!(rig.runtime.push_range(DEFAULT, b"inner"), Some(1));
    rig.launch("in all", 0, 1);
    assert_eq!(rig.runtime.pop_range(Domain(5)), Some(0));
    rig.launch("in two", 0, 1);
    assert_eq!([(); 3].map(|()| rig.runtime.pop_range(DEFAULT)), [Some(1), Some(0), None]);
    rig.launch("in none", 0, 1);
    let stored = rig.stored();
    assert_eq!(stored.labels("in all"), ["outer", "library", "inner"]);
    assert_eq!(stored.labels("in two"), ["outer", "inner"]);
    assert_eq!(stored.labels("in none"), [""; 0]);
    assert_eq!(stored.total("outer").count, 1);
    assert_eq!(stored.warnings(), ["Named ranges that were closed without being open: 1."]);
}

#[test]
fn a_range_lies_just_inside_the_function_that_holds_it() {
    let rig = Rig::new();
    rig.launch("outside", 0, 1);
    rig.runtime.push_range(DEFAULT, b"held");
    rig.launch("inside", 0, 1);
    let stored = rig.stored();
    let [outside, inside] = ["outside", "inside"].map(|name| stored.path(stored.cell(name).node));
    // The two paths part at this function's frame, and the range comes next.
    let here = outside.iter().zip(&inside).take_while(|(one, other)| one == other).count();
    assert_eq!(
        inside.iter().position(|&node| stored.0.nodes[node as usize].kind() == FrameKind::Range),
        Some(here + 1)
    );
}

#[test]
fn another_thread_can_end_a_started_range() {
    let rig = Rig::new();
    let id = rig.runtime.start_range(b"request");
    rig.launch("during", 0, 1);
    thread::scope(|scope| drop(scope.spawn(|| rig.runtime.end_range(id))));
    rig.launch("after", 0, 1);
    let stored = rig.stored();
    assert_eq!((stored.labels("during"), stored.labels("after")), (vec!["request"], vec![]));
    assert_eq!(stored.total("request").count, 1);
}

/// Returns once the thread's destructors have run, which the end of a scope does not wait for.
fn on_another_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

#[test]
fn a_started_range_is_on_every_threads_paths_even_after_its_own_has_ended() {
    let rig = Rig::new();
    rig.runtime.push_range(DEFAULT, b"pushed");
    rig.launch("before", 0, 1);
    let passing = rig.runtime.start_range(b"passing");
    let [epoch, request] =
        on_another_thread(|| [&b"epoch"[..], b"request"].map(|name| rig.runtime.start_range(name)));
    rig.runtime.end_range(passing);
    // These take the slot that has come free, and one more, but are the newest.
    let [late, again] =
        on_another_thread(|| [&b"late"[..], b"request"].map(|name| rig.runtime.start_range(name)));
    rig.launch("here", 0, 1);
    on_another_thread(|| rig.launch("there", 0, 1));
    [request, late].into_iter().for_each(|id| rig.runtime.end_range(id));
    rig.launch("one request left", 0, 1);
    [epoch, again].into_iter().for_each(|id| rig.runtime.end_range(id));
    on_another_thread(|| rig.launch("after", 0, 1));
    let stored = rig.stored();
    assert_eq!(stored.labels("before"), ["pushed"]);
    assert_eq!(stored.labels("here"), ["epoch", "request", "late", "pushed"]);
    assert_eq!(stored.labels("there"), ["epoch", "request", "late"]);
    assert_eq!(stored.labels("one request left"), ["epoch", "request", "pushed"]);
    assert_eq!(stored.labels("after"), [""; 0]);
    assert_eq!(["epoch", "request", "late"].map(|name| stored.total(name).count), [1, 2, 1]);
    assert_eq!(stored.warnings(), [""; 0]);
}

#[test]
fn a_started_range_is_once_on_the_path_of_a_worker() {
    let rig = Rig::new();
    rig.runtime.add_framework(&Workers);
    rig.runtime.start_range(b"step");
    let waiting = rig.runtime.mark();
    on_another_thread(|| {
        ORIGIN.set(Origin { waiting, ..Origin::default() });
        rig.launch("gradient", 0, 1);
    });
    assert_eq!(rig.stored().labels("gradient"), ["step", marker::BACKWARD, marker::WORKER]);
}

#[test]
fn the_chosen_range_ends_with_the_thread_that_pushed_it_but_not_with_one_that_started_it() {
    let rig = Rig::with(|settings| (settings.start_off, settings.range) = (true, Some(b"step".to_vec())));
    on_another_thread(|| {
        (0..2).for_each(|_| _ = rig.runtime.push_range(DEFAULT, b"step"));
        assert!(rig.runtime.is_recording());
    });
    assert!(!rig.runtime.is_recording());
    let id = on_another_thread(|| rig.runtime.start_range(b"step"));
    assert!(rig.runtime.is_recording());
    rig.runtime.end_range(id);
    assert!(!rig.runtime.is_recording());
    assert_eq!(rig.stored().warnings(), ["Named ranges that were left open, and so have no host time: 2."]);
}

#[test]
fn endless_names_and_depth_stay_bounded() {
    let rig = Rig::new();
    for step in 0..6000 {
        rig.runtime.push_range(DEFAULT, format!("step {step}").as_bytes());
        rig.runtime.pop_range(DEFAULT);
    }
    (0..1000).for_each(|_| _ = rig.runtime.push_range(DEFAULT, b"step 0"));
    assert!((0..1000).all(|_| rig.runtime.pop_range(DEFAULT).is_some()));
    rig.launch("clear", 0, 1);
    let stored = rig.stored();
    assert_eq!((stored.total("<other ranges>").count, stored.labels("clear")), (6000 - 4096, vec![]));
}

#[test]
fn ranges_that_are_too_deep_do_not_take_the_pop_of_another_domain() {
    let rig = Rig::new();
    rig.runtime.push_range(Domain(1), b"other");
    (0..300).for_each(|_| _ = rig.runtime.push_range(DEFAULT, b"deep"));
    rig.runtime.pop_range(Domain(1));
    assert!((0..300).all(|_| rig.runtime.pop_range(DEFAULT).is_some()));
    rig.launch("clear", 0, 1);
    assert_eq!(rig.stored().labels("clear"), [""; 0]);
}

#[test]
fn only_the_chosen_range_is_recorded_after_those_skipped() {
    let rig = Rig::with(|settings| {
        (settings.start_off, settings.range, settings.range_skip) = (true, Some(b"step".to_vec()), 2)
    });
    let seen = [(); 4].map(|()| {
        rig.runtime.push_range(DEFAULT, b"step");
        let inside = rig.runtime.is_recording();
        rig.runtime.pop_range(DEFAULT);
        (inside, rig.runtime.is_recording())
    });
    assert_eq!(seen, [(false, false), (false, false), (true, false), (true, false)]);
    assert_eq!(rig.stored().total("step").count, 2);
}

#[test]
fn a_step_is_not_closed_by_a_later_mark_once_its_own_was_missed() {
    for (marks_while_off, steps) in [(0, 3), (5, 2)] {
        let rig = Rig::new();
        let mark = |times| (0..times).for_each(|_| rig.runtime.frame_mark(b"step"));
        mark(2);
        rig.runtime.set_recording(false);
        mark(marks_while_off);
        rig.runtime.set_recording(true);
        mark(2);
        assert_eq!(rig.stored().total("step").count, steps);
    }
}
