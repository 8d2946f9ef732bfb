"""Counters and instruction samples. The hardware serves one process at a time, so each case runs alone."""

import sys
from typing import Any

from report import Entries, marked
from toolchain import PROGRAMS
from trial import Run, Trial, timed_case

SOURCE, GEMM = PROGRAMS / "inside.cu", PROGRAMS / "torch_gemm.py"
EVENTS = {"sampled": "gpu-counters", "exact": "gpu-counters=exact", "pc": "gpu=cuda,pc"}
VERDICTS = {"streaming": "memory-bound", "arithmetic": "compute-bound", "chasing": "latency-bound"}


def profile(trial: Trial, *flags: str) -> Run:
    run = trial.profile([trial.tools.cuda(SOURCE, "-lineinfo")], *flags)
    trial.whole(run)
    trial.planted(run, SOURCE)
    return run


def heaviest(run: Run, name: str = "") -> dict[str, Any]:
    kernels = Entries(run.report["counted_kernels"]).named(name).entries
    if not kernels:
        raise LookupError(f"no kernel named {name!r} has counters")
    return max(kernels, key=lambda kernel: kernel["gpu_ns"])


def judged(trial: Trial, run: Run, name: str, verdict: str) -> dict[str, float]:
    counters = heaviest(run, name)["counters"]
    values = {value["label"]: value["value"] for value in counters["values"]}
    trial.notes.append(f"{name}: " + ", ".join(f"{label} {value:.3g}" for label, value in values.items()))
    trial.equal(f"the verdict on {name}", counters["verdict"], verdict)
    return values


def check_counters(trial: Trial, event: str, launches: int) -> None:
    run = profile(trial, "-e", event, "-t")
    values = {name: judged(trial, run, name, verdict) for name, verdict in VERDICTS.items()}
    trial.equal("launches that were counted", heaviest(run, "streaming")["count"], launches)
    for direction in "DRAM read", "DRAM written":
        trial.between(direction, values["streaming"][direction] / launches / run.facts("bytes")[0], 0.9, 1.1)
    gemm = trial.profile([sys.executable, GEMM], "-e", event, label="gemm")
    trial.whole(gemm)
    judged(trial, gemm, "", "compute-bound")


@timed_case
def sampled_counters(trial: Trial) -> None:
    check_counters(trial, "gpu-counters", launches=20)


@timed_case
def exact_counters(trial: Trial) -> None:
    check_counters(trial, "gpu-counters=exact", launches=4)


@timed_case
def replayed_counters(trial: Trial) -> None:
    stalls = "long_scoreboard", "barrier", "membar", "wait", "drain", "misc", "not_selected", "sleeping"
    names = [f"smsp__warps_issue_stalled_{stall}.sum" for stall in stalls]
    run = profile(trial, "-e", "gpu-counters=exact", "--kernel", "chasing", "--counter", ",".join(names))
    trial.equal("kernels that were counted", len(run.report["counted_kernels"] or []), 1)
    values = judged(trial, run, "chasing", "latency-bound")
    trial.equal("the commonest stall", max(names, key=values.__getitem__), names[0])


@timed_case
def instruction_samples(trial: Trial) -> None:
    samples = Entries(profile(trial, "-e", "gpu=cuda,pc").report["instruction_samples"])
    light, heavy = (samples.under(marked(SOURCE, site)) for site in ("light", "heavy"))
    trial.between(
        "the heavy site's samples, for each of the light one's", heavy.count / max(light.count, 1), 2.5, 3.5
    )
    trial.between(
        "the hot line's share", heavy.under(marked(SOURCE, "hot")).count / max(heavy.count, 1), 0.8, 1, heavy
    )
    gemm = trial.profile([sys.executable, GEMM], "-e", "gpu=cuda,pc", label="gemm")
    trial.whole(gemm)
    found = Entries(gemm.report["instruction_samples"])
    trial.between(
        "the product's share", found.under(marked(GEMM, "product")).count / max(found.count, 1), 0.8, 1
    )


@timed_case
def inside_across_resets(trial: Trial) -> None:
    source = PROGRAMS / "contexts.cu"
    for label, event in EVENTS.items():
        run = trial.profile([trial.tools.cuda(source)], "-e", event, label=label)
        trial.whole(run)
        trial.planted(run, source)
        refusals = [warning for warning in run.report["warnings"] if " were not " in warning]
        trial.equal(f"{label}: refusals", refusals, [])


@timed_case
def metrics_are_listed(trial: Trial) -> None:
    for flags in [], ["--exact"]:
        listed = trial.run("list" + "".join(flags), [trial.options.warpath, "list", *flags]).stdout
        trial.that("a usual metric is listed", "  sm__cycles_active " in listed, listed[-300:])


@timed_case
def record_inside(trial: Trial) -> None:
    # The line table would name the folder that the program was built in.
    for name in "program.h", SOURCE.name:
        (trial.folder / name).write_text(f'#line 1 "/src/{name}"\n' + (PROGRAMS / name).read_text())
    source = trial.folder / SOURCE.name
    # Builds are known by their name and flags, so -DCOPY keeps this one apart from the original's.
    program, takes = trial.tools.cuda(source, "-lineinfo", "-DCOPY"), trial.folder / "takes"
    for label, event in EVENTS.items():
        (takes / label).mkdir(parents=True)
        flags = ["-e", event, "--cupti", str(trial.tools.tap())] + ["--launches", "8"] * (label == "pc")
        trial.whole(trial.profile([program], *flags, label=label, TAKE=str(takes / label)))
    archive = trial.options.record.resolve() / "takes.tar.xz"
    trial.run("tar", ["tar", "-cJf", archive, "--owner=0", "--group=0", "-C", takes, *EVENTS], XZ_OPT="-T0")
