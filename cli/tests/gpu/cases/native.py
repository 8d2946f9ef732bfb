"""CUDA C++ programs: every kind of call, on its line."""

from pathlib import Path

from report import COPIES, Entries, Line, marked
from toolchain import PROGRAMS
from trial import Run, Skipped, Trial, case, timed_case

MS = 1_000_000


def planted(t: Trial, name: str, *nvcc: str, floor: bool = True) -> tuple[Run, Path]:
    source = PROGRAMS / f"{name}.cu"
    program = t.tools.cuda(source, *nvcc)
    run = t.profile([program], "--check-unwind")
    t.planted(run, source)
    if floor:
        t.agrees(run, t.floor([program]))
    return run, source


def check_launches(t: Trial, run: Run) -> None:
    t.whole(run, failed=1, submitted=run.kernels.count + 1)
    t.equal("demangled kernels", run.kernels.named("physics::scale<float>").count, 1, run.kernels)
    shapes = run.facts("shape")
    t.equal("shapes printed", len(shapes), 7)
    for expected in shapes:
        line = Line("launches.cu", expected.pop("line"))
        [got] = [entry["shape"] for entry in run.kernels.under(line).entries] or [{}]
        occupancy = expected.pop("occupancy")
        t.between(f"{line}: occupancy", got.pop("occupancy", 0) or 0, occupancy - 0.001, occupancy + 0.001)
        t.equal(f"{line}: shape", got, expected)


@case
def launches(t: Trial) -> None:
    check_launches(t, planted(t, "launches")[0])


@case
def launches_per_thread_stream(t: Trial) -> None:
    check_launches(t, planted(t, "launches", "--default-stream=per-thread")[0])


def check_copies(t: Trial, run: Run, source: Path) -> None:
    t.whole(run, failed=1)
    for marker in "pageable", "pinned":
        here = run.operations.of(*COPIES).under(marked(source, marker))
        got = [(entry["name"], entry["pageable"]) for entry in here.entries]
        t.equal(f"the {marker} copy", got, [("cuMemcpyHtoD", marker == "pageable")])


@case
def copies(t: Trial) -> None:
    check_copies(t, *planted(t, "copies"))


@case
def copies_per_thread_stream(t: Trial) -> None:
    check_copies(t, *planted(t, "copies", "--default-stream=per-thread"))


@case
def calls_with_no_work(t: Trial) -> None:
    t.whole(planted(t, "no_work", floor=False)[0])


@case
def migrations(t: Trial) -> None:
    run, _ = planted(t, "managed", floor=False)
    t.whole(run)
    moved = run.operations.under("<driver>").of("other")
    t.between("bytes migrated, there and back", moved.sum("bytes"), 2 << 20, 8 << 20, run.operations)


@case
def contexts(t: Trial) -> None:
    run, _ = planted(t, "contexts", floor=False)
    t.whole(run)
    memory = run.report["memory"]["device"]
    got = [memory[name] for name in ("allocations", "frees", "unmatched_frees", "peak_bytes")]
    t.equal("allocations, frees, bad frees and peak", got, [6, 6, 0, 8192], Entries(memory["leaks"]))
    calls = Entries(run.report["allocations"])
    t.between("nanoseconds in the driver to allocate and free", calls.sum("host_ns"), 6_000, 2 * 10**9, calls)


def check_graph(t: Trial, run: Run, source: Path) -> None:
    t.whole(run, submitted=200)
    work = run.operations.of("kernel", *COPIES)
    for replay in "first_replay", "second_replay":
        for node in "node_a", "node_b", "node_c", "node_copy":
            found = work.under(marked(source, replay), "<captured at>", marked(source, node))
            t.equal(f"{node} under {replay}", found.count, 100, work.under(marked(source, replay)))
    t.equal(
        "work charged to the capture", work.outside("<captured at>").count, 0, work.outside("<captured at>")
    )


@case
def graph(t: Trial) -> None:
    check_graph(t, *planted(t, "graph"))


@case
def graphs_built_cloned_and_nested(t: Trial) -> None:
    run, source = planted(t, "graph_kinds")
    t.whole(run)
    replays = [("built", "added", 5), ("clone", "captured", 7), ("nested", "captured", 3)]
    for replay, node, count in *replays, ("before", "captured", 2), ("after", "recaptured", 4):
        here = run.kernels.under(marked(source, replay))
        t.equal(
            f"{node} under {replay}", here.under("<captured at>", marked(source, node)).count, count, here
        )


@case
def cupti_12(t: Trial) -> None:
    if not t.options.cupti12:
        raise Skipped("pass --cupti12")
    library = t.options.cupti12.resolve()
    for name, check in ("graph", check_graph), ("launches", lambda t, run, _: check_launches(t, run)):
        source = PROGRAMS / f"{name}.cu"
        run = t.profile([t.tools.cuda(source)], "--cupti", str(library), label=name)
        t.equal("the CUPTI in use", run.facts("cupti"), [str(library)])
        t.planted(run, source)
        check(t, run, source)


@case
def nvtx(t: Trial) -> None:
    run, _ = planted(t, "nvtx", floor=False)
    t.whole(run)
    expected = {
        ("outer",): 9,
        ("outer", "inner"): 6,
        ("started",): 4,
        ("registered",): 5,
        ("wide",): 1,
        ("left open",): 7,
    }
    for names, count in expected.items():
        t.equal(f"kernels in {names}", run.kernels.under(*names).count, count, run.kernels)
    ranges = {entry["name"]: entry for entry in run.report["ranges"]}
    t.equal("times that inner ran", ranges.get("inner", {}).get("count"), 3)
    t.equal(
        "GPU time of outer", ranges.get("outer", {}).get("gpu_ns"), run.kernels.under("outer").sum("gpu_ns")
    )
    t.that("the unbalanced ranges are remarked on", any("range" in text for text in run.report["warnings"]))


@case
def device_memory(t: Trial) -> None:
    run, source = planted(t, "memory", floor=False)
    t.whole(run)
    memory, blocks = run.report["memory"]["device"], run.facts("block")
    at_peak, leaks = Entries(memory["at_peak"]), Entries(memory["leaks"])
    t.equal("blocks printed", len(blocks), 11)
    for number, size in blocks:
        here = at_peak.under(Line(source.name, number))
        t.equal(f"held at the peak by {source.name}:{number}", here.sum("bytes"), size, here)
    t.equal("peak", memory["peak_bytes"], sum(size for _, size in blocks))
    got = [memory[name] for name in ("allocations", "frees", "unmatched_frees", "failed", "lost_records")]
    t.equal("allocations, frees, bad frees, failures and lost records", got, [13, 11, 1, 1, 0])
    peaks = [[entry["device"], entry["peak_bytes"]] for entry in memory["devices"]]
    t.equal("the peak of each GPU", peaks, [["cuda:0", memory["peak_bytes"]]])
    pinned = run.report["memory"]["pinned"]
    got = [pinned[name] for name in ("allocations", "frees", "peak_bytes")]
    t.equal("pinned allocations, frees and peak", got, [3, 3, sum(size for _, size in run.facts("pinned"))])
    t.equal("leaks", (leaks.count, leaks.under(marked(source, "leak")).sum("bytes")), (2, 24_690), leaks)
    refused = Entries(memory["failures"]).under(marked(source, "too_large"))
    t.equal("the failed allocation", refused.sum("bytes"), 1 << 46)
    t.equal("its largest holder", [entry["holders"][0]["bytes"] for entry in refused.entries], [8 << 20])
    t.run("gate", [t.options.warpath, "report", "warpath.profile", "--fail-on", "leaks"], status=1)


@case
def memory_of_each_device(t: Trial) -> None:
    run, _ = planted(t, "memory_devices", floor=False)
    [last] = run.facts("last")
    peaks = {entry["device"]: entry["peak_bytes"] for entry in run.report["memory"]["device"]["devices"]}
    expected = {"cuda:0": 1 << 20, f"cuda:{last}": 6 << 20} if last else {"cuda:0": 7 << 20}
    t.equal("the peak of each GPU", peaks, expected)


@timed_case
def waits_and_idle_gaps(t: Trial) -> None:
    source = PROGRAMS / "waits.cu"
    run = t.profile([t.tools.cuda(source)])
    t.whole(run)
    for wait in "stream", "device", "event", "copy", "pageable_async", "free":
        here = run.operations.under(marked(source, f"wait_{wait}"))
        t.between(f"ms waited in {wait}", here.sum("wait_ns") / MS, 45, 60, here)
    t.between("ms of six 50 ms kernels", run.kernels.named("spin").sum("gpu_ns") / MS, 299, 305)
    samples = Entries(run.report["samples"])
    for pause in "sleeping", "computing":
        after = run.kernels.under(marked(source, f"after_{pause}"))
        t.between(f"ms idle after {pause}", after.sum("idle_before_ns") / MS, 180, 220, after)
        t.between(
            f"ms sampled in {pause}", samples.under(f"pause_{pause}").sum("host_ns") / MS, 180, 220, samples
        )


@timed_case
def record(t: Trial) -> None:
    t.options.record.mkdir(parents=True, exist_ok=True)
    tape = t.options.record.resolve() / "h100.tape"
    recorder = t.tools.recorder()
    t.run(
        "recorder",
        [t.tools.cuda(PROGRAMS / "recorded.cu")],
        CUDA_INJECTION64_PATH=str(recorder),
        TAPE=str(tape),
    )
    t.that("the tape is whole", tape.read_text().count("step free\n"))
