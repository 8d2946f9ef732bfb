//! A row that holds most of a table is split, and a row never credits one kernel with the time of many.

use warpath_profile::Kind;
use warpath_profile::testing::Recorder;

use crate::Stored;

const MS: u64 = 1_000_000;

/// One operation after another, each with its path, name and milliseconds.
fn stored(kind: Kind, work: &[(&[&str], &str, u64)]) -> Stored {
    let (mut run, mut now) = (Recorder::new(1), 0);
    let tick = run.cell(&["app.c:1 start"], Kind::Kernel, "tick");
    run.run(tick, 0, 0);
    for &(frames, name, ms) in work {
        let cell = run.cell(frames, kind, name);
        run.run(cell, now, ms * MS);
        now += ms * MS;
    }
    run.run(tick, now, 0);
    Stored::of([run])
}

/// The rows of the first table, each as its share and its text.
fn rows(text: &str, figures: usize) -> Vec<String> {
    let table = text.lines().skip_while(|row| !row.contains("  share  ")).skip(1);
    let rows = table.take_while(|row| !row.is_empty()).filter(|row| !row.contains("tick"));
    let short = |row: &str| {
        let columns: Vec<_> = row.split("  ").map(str::trim).filter(|column| !column.is_empty()).collect();
        format!("{} {}", columns[1], columns[figures..].join(" "))
    };
    rows.map(short).collect()
}

#[test]
fn a_line_with_no_named_function_below_it_is_split_by_kernel() {
    let line: &[&str] = &["app.c:9 main"];
    let work = [(line, "sobel", 31), (line, "blur", 40), (line, "scale", 28), (line, "pad", 1)];
    let expected = [
        "100% app.c:9 main > 40% in blur, 60% in 3 more",
        "40% ├─ blur",
        "31% ├─ sobel",
        "28% ├─ scale",
        "1% └─ … 1 more part",
    ];
    assert_eq!(rows(&stored(Kind::Kernel, &work).text(""), 3), expected);
}

#[test]
fn gpu_time_idle_time_and_waits_are_split_by_a_librarys_functions() {
    let path = |last| ["app.c:9 main", "libffi.so!ffi_call", "libmd.so!run", "libmd.so!step", last];
    let (forces, update) = (path("libmd.so!forces"), path("libmd.so!update"));
    let work =
        [(&forces[..], "a", 25), (&forces, "b", 20), (&update, "a", 35), (&["app.c:12 main"], "a", 20)];
    let named = ["35% ├─ update > a", "25% ├─ forces > a", "20% └─ forces > b"];
    for (kind, view, figures, branches) in [
        (Kind::Kernel, "summary", 3, &named[..]),
        (Kind::Wait, "waits", 4, &named),
        (Kind::HostSample, "idle", 3, &["45% ├─ forces", "35% └─ update"]),
    ] {
        let rows = rows(&stored(kind, &work).text(&format!("--view {view}")), figures);
        assert!(rows[0].starts_with("80% app.c:9 main > "), "{rows:#?}");
        assert_eq!(rows[1..=branches.len()], *branches);
    }
}

#[test]
fn two_files_of_one_name_are_told_apart_and_a_decorator_is_no_caller() {
    let work: [(&[&str], _, _); 3] = [
        (
            &["/p/train.py:5 main", "/p/timing.py:3 timed.<locals>.wrapper", "/p/text/net/model.py:7 run"],
            "a",
            40,
        ),
        (&["/p/vision/net/model.py:7 run"], "a", 35),
        (&["/p/model.py:7 run"], "a", 25),
    ];
    let expected = [
        "40% train.py:5 main > text/net/model.py:7 run > a",
        "35% vision/net/model.py:7 run > a",
        "25% p/model.py:7 run > a",
    ];
    assert_eq!(rows(&stored(Kind::Kernel, &work).text(""), 3), expected);
}

#[test]
fn focus_takes_a_folder_that_only_a_later_process_makes_necessary() {
    let process = |pid: u32, files: &[&str]| {
        let mut run = Recorder::new(pid);
        run.process().rank = Some(pid);
        for file in files {
            let cell = run.cell(&[&format!("/p/{file}:5 step")], Kind::Kernel, "k");
            run.run(cell, 0, 1000);
        }
        run
    };
    let stored = Stored::of([process(1, &["a/util.py"]), process(2, &["a/util.py", "b/util.py"])]);
    let found = |focus| stored.json(&format!("--focus {focus}"))["operations"].as_array().unwrap().len();
    assert_eq!(["a/util.py:5", "b/util.py", "util.py"].map(found), [2, 1, 3]);
}
