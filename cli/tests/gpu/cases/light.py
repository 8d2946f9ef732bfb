"""A light run counts every call, and its estimates are near a full recording's figures."""

import re
import sys
from collections import Counter
from typing import Any

from report import WORK, Entries, marked, passes
from toolchain import PROGRAMS, WORKLOADS
from trial import Run, Trial, case, timed_case

from .frameworks import SETTINGS
from .layers import total

NATIVE, MODEL = PROGRAMS / "light.cu", PROGRAMS / "torch_light.py"
CHANGING = PROGRAMS / "changing_graphs.cu"
STORM = WORKLOADS / "cuda_storm.cu"


def recorded_in_part(t: Trial, run: Run) -> None:
    t.whole(run)
    missing = [entry for entry in run.report["missing"] if entry["kind"] == "estimated"]
    recorded, passed = run.report["accounting"]["submitted"], sum(entry["count"] for entry in missing[:1])
    t.between("the share of calls that were recorded", recorded / (recorded + passed), 0.01, 0.15)
    t.notes += run.report["warnings"]


@case
def light_counts_every_call(t: Trial) -> None:
    run = t.profile([t.tools.cuda(NATIVE)], "--light")
    recorded_in_part(t, run)
    for line, count, off in [
        ("blocked", 400_000, 0.001),
        ("node", 14_000, 0.001),
        ("result", 2000, 0.01),
        ("early", 200_000, 0.001),
        ("late", 600_000, 0.001),
        ("epilogue", 40_000, 0.001),
    ]:
        found = run.operations.of(*WORK).under(marked(NATIVE, line))
        t.between(f"operations at {line}", found.count, count * (1 - off), count * (1 + off), found)
    t.between("the longest kernel", max(entry["max_ns"] for entry in run.kernels.entries), 1, 1e8)


@case
def no_thread_falls_silent_after_a_pause(t: Trial) -> None:
    """Some of the eight threads are in a launch whenever CUPTI's records are turned off."""
    requests = t.folder / "requests"
    requests.write_text("time 20000\n" * 150)
    run = t.profile([t.tools.cuda(STORM), requests, "/dev/null", "8"], "--light")
    t.whole(run)
    t.between("kernels", run.kernels.count, 2_999_990, 3_000_010)


@case
def light_beside_changing_graphs(t: Trial) -> None:
    run = t.profile([t.tools.cuda(CHANGING), "steady"], "--light")
    t.whole(run)
    [graphs] = run.facts("graphs")
    for line in "direct", "node":
        found = run.kernels.under(marked(CHANGING, line))
        t.between(f"kernels at {line}", found.count, graphs * 0.99, graphs * 1.01, found)


@case
def switches_beside_changing_graphs(t: Trial) -> None:
    """A light run switches about once a second. This makes the same switch a thousand times as often."""
    run = t.profile([t.tools.cuda(CHANGING), "switching"], "-ds")
    [switches], calls = run.facts("switches"), run.report["accounting"]
    t.that("recording was switched often", switches > 100, switches)
    t.that("work was recorded", run.kernels.under(marked(CHANGING, "direct")).count)
    # Only a call that is under way at a switch may lose its other half.
    t.between("calls that straddled a switch", calls["unfinished"] + calls["unmatched"], 0, switches / 4)
    t.equal("calls that were lost or failed", [calls["lost"], calls["failed"]], [0, 0])


def part_of_model(entry: dict[str, Any]) -> tuple[bool, str, str]:
    block = re.search(r"layers\.(\d+)\.(mlp|self_attn)", entry["layer"] or "")
    name = "other" if not block else "wide mlp" if block.groups() == ("2", "mlp") else block[2]
    return passes(entry["path"], (GENERATE,)), name, entry["phase"] or "no phase"


GENERATE = marked(MODEL, "generate")


@timed_case
def light_estimates_layers(t: Trial) -> None:
    command = [sys.executable, MODEL]
    full, light = t.profile(command, label="full", **SETTINGS), t.profile(command, "--light", **SETTINGS)
    recorded_in_part(t, light)
    work: list[Entries] = [run.operations.of(*WORK) for run in (full, light)]
    for field in "gpu_ns", "count":
        exact, estimated = (total(entries, field, part_of_model) for entries in work)
        ratios = Counter({part: estimated[part] / n for part, n in exact.items() if n >= exact.total() / 20})
        for part, ratio in ratios.items():
            t.between(f"{field} of {part}, over the full run's", ratio, 0.95, 1.05)
        t.notes.append(f"{field} of {len(ratios)} rows: {min(ratios.values()):.3f} to {max(ratios.values()):.3f}")
