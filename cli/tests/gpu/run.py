#!/usr/bin/env python3
"""Runs small real programs under warpath on an NVIDIA GPU, and checks their planted answers.

It needs nvcc 13, a C compiler, patch and mpirun, and in this Python: torch, triton, transformers, peft,
torchvision, jax, flax, cupy and numba-cuda. It exits with 0 if all cases passed, 1 if any failed, and 77 with no GPU.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from cases import (  # noqa: F401
    clients,
    company,
    compilers,
    flops,
    frameworks,
    inside,
    layers,
    life_cycle,
    light,
    manual,
    native,
    on_demand,
    steps,
    storms,
    tensors,
    unusual_work,
)
from toolchain import Toolchain, find_gpu
from trial import CASES, Case, Skipped, Trial

NO_GPU = 77


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", help="the cases to run; all by default")
    add("-k", metavar="TEXT", action="append", default=[], help="run the cases whose names hold this")
    add("--warpath", default="target/release/warpath", help="the command to test")
    add("--keep", metavar="DIR", type=Path, help="keep each run's profile, JSON and output here")
    add("--cupti12", metavar="PATH", type=Path, help="a libcupti.so.12 to test with too")
    add("--preload", metavar="LIBRARY", help="put this, such as libjemalloc.so.2, in each run's LD_PRELOAD")
    add("--record", metavar="DIR", type=Path, help="also record for cli/tests/replay and cli/tests/inside")
    add("--timeout", metavar="SECONDS", type=float, default=100, help="for each program")
    add("--list", action="store_true", help="name the cases")
    add("--compile-only", action="store_true", help="check that the programs compile; needs no GPU")
    options = parser.parse_args()
    for unknown in set(options.names) - set(CASES):
        parser.error(f"no case is named {unknown}; --list names them")
    if options.k and not any(text in name for text in options.k for name in CASES):
        parser.error("-k matches no case; --list names them")
    if options.preload and "/" in options.preload:
        options.preload = os.path.abspath(options.preload)
    return options


def chosen(options: argparse.Namespace) -> list[Case]:
    def wanted(name: str) -> bool:
        if name in ("record", "record_inside", "record_tensors"):
            return options.record is not None
        everything = not options.names and not options.k
        return everything or name in options.names or any(text in name for text in options.k)

    return [case for name, case in CASES.items() if wanted(name)]


def attempt(case: Case, tools: Toolchain, options: argparse.Namespace) -> tuple[str, str]:
    """Gives the case's outcome, and the text to print for it."""
    trial = Trial(case.name, tools, options)
    began = time.monotonic()
    try:
        case.body(trial)
    except Skipped as reason:
        return "skipped", f"skipped {case.name}: {reason}"
    except Exception:  # noqa: BLE001 - one broken case must not stop the rest
        trial.failures.append(traceback.format_exc(limit=-2))
    finally:
        trial.keep()
    outcome = "FAILED" if trial.failures or not trial.checks else "passed"
    text = f"{outcome:7} {case.name} ({trial.checks} checks, {time.monotonic() - began:.0f} s)"
    lines = trial.notes + (trial.evidence() if outcome == "FAILED" else [])
    return outcome, "\n    ".join([text, *"\n".join(lines).splitlines()])


def run_all(cases: list[Case], tools: Toolchain, options: argparse.Namespace) -> int:
    began = time.monotonic()
    outcomes: dict[str, list[str]] = {"passed": [], "FAILED": [], "skipped": []}
    for alone, workers in (False, max(4, len(os.sched_getaffinity(0)))), (True, 1):
        with ThreadPoolExecutor(workers) as pool:
            batch = [case for case in cases if case.alone == alone]
            futures = {pool.submit(attempt, case, tools, options): case for case in batch}
            for future in as_completed(futures):
                outcome, text = future.result()
                outcomes[outcome].append(futures[future].name)
                print(text, flush=True)
    counts = ", ".join(f"{len(names)} {name.lower()}" for name, names in outcomes.items())
    print(f"{counts}, in {time.monotonic() - began:.0f} s", *outcomes["FAILED"], sep="\n  ")
    return 1 if outcomes["FAILED"] else 0


def main() -> int:
    options = arguments()
    cases = chosen(options)
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return 0
    gpu = None if options.compile_only else find_gpu()
    if not gpu and not options.compile_only:
        print(f"skipped all {len(cases)} cases: there is no NVIDIA GPU")
        return NO_GPU
    with tempfile.TemporaryDirectory(prefix="warpath-gpu-", ignore_cleanup_errors=True) as scratch:
        tools = Toolchain(Path(scratch), gpu)
        if not gpu:
            return tools.compile_all()
        if not (warpath := shutil.which(options.warpath)):
            sys.exit(f"cannot run {options.warpath}: build it, or pass --warpath")
        options.warpath = os.path.abspath(warpath)
        print(f"{len(cases)} cases on {gpu.name}", flush=True)
        return run_all(cases, tools, options)


if __name__ == "__main__":
    sys.exit(main())
