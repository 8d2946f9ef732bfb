"""A program's own CUPTI client sees what it sees unprofiled, and warpath records what lies outside its profiles."""

import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from report import marked
from toolchain import PROGRAMS
from trial import Command, Run, Skipped, Trial, case

from cases.frameworks import SETTINGS

HOST = PROGRAMS / "with_client.cu"


def beside_bare(t: Trial, command: Command, topic: str, *flags: str, **variables: str) -> Run:
    with ThreadPoolExecutor(1) as pool:
        bare = pool.submit(t.run, "bare", command, "", 0, **variables)
        run = t.profile(command, *flags, label="warpath", launcher=(), stdin="", status=0, **variables)
    t.equal("what the client saw, against a bare run", run.facts(topic), bare.result().facts(topic))
    return run


def says(t: Trial, run: Run, words: str) -> None:
    warnings = run.report["warnings"]
    t.that(f"a warning says {words!r}", any(words in warning for warning in warnings), warnings)


def kernels_at(run: Run, source: Path, *markers: str) -> dict[str, int]:
    return {marker: run.kernels.under(marked(source, marker)).count for marker in markers}


def native(t: Trial, when: str, *build: str, cupti: Path | None = None) -> Run:
    """The client is linked with `cupti`, or else with the copy that warpath is told to load."""
    ours = t.tools.library("libcupti.so.13")
    client = t.tools.client(t.folder.name, cupti or ours, *build)
    command: Command = [t.tools.cuda(HOST), client, when]
    # With no profiler, a client that starts beside a busy thread has been seen to crash, so that run is no measure.
    if when == "busy":
        run = t.profile(command, "--cupti", str(ours))
    else:
        run = beside_bare(t, command, "seen", "--cupti", str(ours))
    t.equal("what the client saw", run.facts("seen"), [[8, 8, str(cupti or ours)]] * 2)
    expected = {"before": 0 if when == "early" else 5, "during": 0, "after": 6, "replayed": 2}
    t.equal("kernels", kernels_at(run, HOST, *expected), expected, run.kernels)
    replayed = run.kernels.under(marked(HOST, "replayed"), "<captured at>", marked(HOST, "captured"))
    t.equal("replayed kernels with their capture", replayed.count, 2, run.kernels)
    shortest = min(entry["min_ns"] for entry in run.kernels.under(marked(HOST, "after")).entries)
    t.between("nanoseconds of a later kernel", shortest, 0.99e6, 20e6)
    idle = run.kernels.under(marked(HOST, "after")).sum("idle_before_ns")
    t.between("idle nanoseconds before the later kernels", idle, 0, 1e9)
    memory = run.report["memory"]["device"]
    t.equal("memory", [memory[key] for key in ("allocations", "frees", "unmatched_frees")], [2, 2, 0])
    says(t, run, "recorded again after the program's own profile 2")
    # A launch that races with the client's start has its call recorded, and not its work.
    unfinished = run.report["accounting"]["unfinished"] if when == "busy" else 0
    t.between("unfinished calls", unfinished, 0, 2)
    t.whole(run, unfinished=unfinished)
    return run


def cupti_12(t: Trial) -> Path:
    if not t.options.cupti12:
        raise Skipped("pass --cupti12")
    return Path(t.options.cupti12.resolve())


@case
def client_bound_lazily(t: Trial) -> None:
    native(t, "late", "-Wl,-z,lazy")


@case
def client_without_plt(t: Trial) -> None:
    native(t, "late", "-fno-plt", "-Wl,-z,now")


@case
def client_without_plt_before_cuda(t: Trial) -> None:
    native(t, "early", "-fno-plt", "-Wl,-z,now")


@case
def client_by_dlsym(t: Trial) -> None:
    native(t, "late", "-DBY_NAME")


@case
def client_that_finalises(t: Trial) -> None:
    native(t, "late", "-DFINALISES")


@case
def client_beside_a_busy_thread(t: Trial) -> None:
    run = native(t, "busy")
    launched, waits = (
        kernels_at(run, HOST, "busy")["busy"],
        run.operations.of("wait").under("stay_busy").count,
    )
    t.that("the thread went on", waits > 100, waits)
    t.between("its launches for each wait", launched / max(waits, 1), 19, 21)


@case
def client_with_another_copy(t: Trial) -> None:
    copy = Path(shutil.copy(t.tools.library("libcupti.so.13"), t.folder))
    says(t, native(t, "late", cupti=copy), f"pass --cupti {copy}")


@case
def client_with_cupti_12(t: Trial) -> None:
    native(t, "late", cupti=cupti_12(t))


def torch(t: Trial, arguments: list[str], *flags: str, **variables: str) -> Run:
    source = PROGRAMS / "torch_profiler.py"
    run = beside_bare(t, [sys.executable, source, *arguments], "kernels", *flags, **SETTINGS, **variables)
    says(t, run, "warpath stepped aside")
    calls = run.report["accounting"]
    t.equal("calls", [calls["attributed"], calls["unmatched"]], [calls["submitted"], 0])
    t.equal("what torch.profiler saw", run.facts("kernels"), [[21, 21], [6, 6], [6, 6]])
    counts = kernels_at(run, source, "before", "inside", "between", "scheduled", "after")
    # Kineto tears down in the program's next call of the runtime API, which is then still part of its turn.
    expected = {"before": 5, "inside": 0} | (
        {} if variables else {"between": 30, "scheduled": 2, "after": 40}
    )
    t.equal("kernels", {marker: counts[marker] for marker in expected}, expected, run.kernels)
    return run


@case
def torch_profiler_inside(t: Trial) -> None:
    torch(t, [])


@case
def torch_profiler_with_another_copy(t: Trial) -> None:
    copy = shutil.copy(t.tools.library("libcupti.so.13"), t.folder)
    says(t, torch(t, ["late"], "--cupti", str(copy)), f"served by {copy}")


@case
def torch_profiler_whose_copy_warpath_loaded(t: Trial) -> None:
    [copy] = Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib/libcupti.so.*")
    run = torch(t, ["late"], "--cupti", str(copy))
    t.that("both use one copy", not any("served by" in warning for warning in run.report["warnings"]))


@case
def torch_profiler_that_tears_down(t: Trial) -> None:
    says(t, torch(t, [], TEARDOWN_CUPTI="1"), "recorded again")


@case
def jax_profiler_inside(t: Trial) -> None:
    source = PROGRAMS / "jax_profiler.py"
    run = beside_bare(t, [sys.executable, source], "kernels", **SETTINGS)
    t.equal("what JAX's profiler saw", run.facts("kernels"), [20, 20])
    t.equal("kernels", kernels_at(run, source, "after"), {"after": 30}, run.kernels)
    t.whole(run)
