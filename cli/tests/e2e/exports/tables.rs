//! CSV and Parquet, under DuckDB, pandas and Spark.

use std::fs;

use serde_json::{Value, json};
use warpath_profile::Kind;
use warpath_profile::testing::Recorder;

use super::scenes::{Scene, hostile, hostile_texts, job, launch};
use crate::harness::workspace;

const FIGURES: [&str; 5] = ["count", "gpu_ns", "bytes", "idle_before_ns", "wait_ns"];

/// Checks the totals of both formats in both readers. Returns each one's answer to a query on the CSV, then on
/// the Parquet, which the query calls `TABLE`.
fn check(scene: &Scene, query: &str) -> [Value; 2] {
    scene.export("--format csv -o out.csv");
    scene.export("--format parquet -o out.parquet");
    let totals = format!("select {} from TABLE", FIGURES.map(|figure| format!("sum({figure})")).join(", "));
    let queries = [&totals, query].map(|query| ["a", "b"].map(|table| query.replace("TABLE", table)));
    let queries: Vec<_> = queries.as_flattened().iter().map(String::as_str).collect();
    let [duckdb, pandas] = ["duckdb", "pandas"].map(|engine| {
        scene.consume("tables.py", &[&[engine, "a=out.csv", "b=out.parquet", "--"], &queries[..]].concat())
    });
    assert_eq!(duckdb, pandas);
    let reported = json!([FIGURES.map(|figure| scene.reported(figure, &[]))]);
    assert_eq!([&duckdb[0], &duckdb[1]], [&reported; 2]);
    [duckdb[2].clone(), duckdb[3].clone()]
}

#[test]
fn a_row_has_the_line_the_path_and_the_figures() {
    let rows = check(&Scene::of(job()), "select * from TABLE where rank = 1 and kind != 'copy_to_device'");
    #[rustfmt::skip]
    let expected = json!([
        [1, 1, "node1", 42, 42, "main", "cuda:0", "kernel", "void gemm<float>(float*)", "forward", "/home/user/model.py",
         88, "main (train.py:9);[step];forward (model.py:88)", 2, 12004, 0, 1600, 0, 3400, 6002, 6002, "8x1x1", "64x1x1",
         null, null, 0, null, null, null, null, null, "matmul", null, null],
        [1, 1, "node1", 42, 42, "main", null, "wait", "cuCtxSynchronize", "log", "/home/user/train.py",
         6, "main (train.py:9);[step];log (train.py:6)", 2, 0, 0, 0, 15204, 0, null, null, null, null,
         null, null, 0, null, null, null, null, null, null, null, null],
    ]);
    assert_eq!(rows, [expected.clone(), expected]);
}

#[test]
fn parquet_keeps_hostile_names_and_csv_disarms_them() {
    let scene = Scene::of([hostile(1000)]);
    let [csv, parquet] = check(&scene, "select name, thread, function from TABLE order by gpu_ns");
    let thrice = |names: &[String]| json!(names.iter().map(|name| [name; 3]).collect::<Vec<_>>());
    assert_eq!(parquet, thrice(&hostile_texts()));
    let disarmed = [
        "</script><img src=x onerror=alert(1)>",
        "say \"hi\", 'all' \\",
        "two\\r\\nlines",
        "a;'=b|`c`",
        "\\u{1b}[2J\\u{0}\\u{7}",
        "\u{fffd}\u{fffd} é\u{ffff}",
        "'=1+1",
        "'+1",
        "'-1",
        "'@SUM(A1)",
        "# layer 12",
        " \\t=1",
    ];
    assert_eq!(csv, thrice(&disarmed.map(String::from)));
    assert_eq!(scene.read("out.csv").lines().count(), 1 + disarmed.len());
}

#[test]
fn a_real_run_gives_tables_of_its_lines() {
    let rows = check(&Scene::real(), "select function, line, count, device from TABLE where name = 'tick'");
    assert_eq!(rows, [(); 2].map(|()| json!([["solve", 9, 15, "opencl:0"]])));
}

#[test]
fn a_long_timeline_fills_several_row_groups_with_signed_integers() {
    let mut process = Recorder::new(1);
    let cells = ["a", "b"].map(|name| process.cell(&["app.c:1 main"], Kind::Kernel, name));
    launch(&mut process, cells[0], 0, 1, 0);
    for start_ns in 1..140_000 {
        let (cell, queued_ns) = (cells[start_ns as usize % 2], if start_ns == 1 { u64::MAX } else { 0 });
        let span = warpath_format::Span { cell, queue: 1, start_ns, duration_ns: 1, queued_ns };
        process.timeline.as_mut().unwrap().push(span);
    }
    let scene = Scene::of([process]);
    scene.export("--format parquet --table timeline -o out.parquet");
    let queries = [
        "select name, count(*), min(start_ns), max(start_ns), max(queued_ns) from t group by name order by name",
        "select count(distinct row_group_id) from parquet_metadata('out.parquet')",
        "select distinct column_type from (describe t) order by 1",
    ];
    assert_eq!(
        scene.consume("tables.py", &[&["duckdb", "t=out.parquet", "--"], &queries[..]].concat()),
        json!([
            [["a", 70_000, 0, 139_998, 0], ["b", 70_000, 1, 139_999, i64::MAX]],
            [[2]],
            [["BIGINT"], ["VARCHAR"]]
        ])
    );
}

/// Runs the manual's queries on a job that also has a process with no rank.
fn check_documented_queries(engine: &str) {
    let mut helper = Recorder::new(9);
    helper.process().start_unix_ns = 1_700_000_000_000_000_000;
    let fill = helper.cell(&["helper.py:2 clear"], Kind::Fill, "cuMemset");
    launch(&mut helper, fill, 100, 7, 50);
    let scene = Scene::of(job().into_iter().chain([helper]));
    let views = ["operations", "host", "timeline", "processes"].map(|table| {
        scene.export(&format!("--format parquet --by-rank --table {table} -o {table}"));
        format!("{table}={table}")
    });
    assert_eq!(scene.sandbox.list("operations"), ["rank=0", "rank=1", "rank=__HIVE_DEFAULT_PARTITION__"]);

    let manual = fs::read_to_string(workspace().join("docs/exports.md")).unwrap();
    let queries = manual.split("```sql\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    let arguments: Vec<_> =
        [engine].into_iter().chain(views.iter().map(String::as_str)).chain(["--"]).chain(queries).collect();
    let gemm = "void gemm<float>(float*)";
    let expected = json!([
        [
            ["/home/user/model.py", 88, gemm, 4, 18006],
            ["/home/user/train.py", 4, "cuMemcpyHtoD", 4, 4000],
            ["/home/user/helper.py", 2, "cuMemset", 1, 7],
        ],
        [[gemm, 6002, 9003.0, 12004, 1]],
        [[0, "node0", 8002, 9_996_799, 1], [1, "node1", 14004, 9_993_798, 1], [null, "node", 7, 0, 1]],
        [["step", 4, 9000.0]],
        [
            [1, gemm, 1_002_000, 6002],
            [1, gemm, 11_002_000, 6002],
            [0, gemm, 2000, 3001],
            [0, gemm, 10_002_000, 3001]
        ],
    ]);
    assert_eq!(scene.consume("tables.py", &arguments), expected);
    assert_eq!(18006 + 4000 + 7, scene.reported("gpu_ns", &[]));
}

#[test]
fn the_documented_queries_run_on_duckdb() {
    check_documented_queries("duckdb");
}

#[test]
#[ignore = "second tier: needs pyspark and Java 17"]
fn the_documented_queries_run_on_spark() {
    check_documented_queries("spark");
}
