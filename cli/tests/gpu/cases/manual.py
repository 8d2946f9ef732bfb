"""What the README and the manual tell a new user to do."""

import re
import shutil
import sys
from pathlib import Path

from report import Entries, Line
from toolchain import HERE
from trial import Run, Trial, case, timed_case

EXAMPLES = HERE.parents[2] / "examples"
GIB = 1 << 30


def line_with(script: Path, code: str) -> Line:
    lines = enumerate(script.read_text().splitlines(), 1)
    return Line(script.name, next(number for number, text in lines if code in text))


@case
def doctor(t: Trial) -> None:
    said = t.run("doctor", [t.options.warpath, "doctor", "--python", sys.executable], COLUMNS="1000").stdout
    for what, pattern in {
        "Python's frames are read": r"^ok +Python .* its frames are read",
        "the driver names a device": r"^ok +CUDA +The driver is for CUDA 1\d\.\d+: \w",
        "PyTorch's CUPTI suits the driver": r"^ok +CUPTI +Python's packages.* suits the driver",
        "a CUDA kernel is attributed": r"^ok +CUDA +A kernel ran .* is on its call path",
        "the counters are judged": r"^(ok|warning) +counters ",
        "the verdict": r"^warpath can profile CUDA( and OpenCL)? programs here\.$",
    }.items():
        t.that(what, re.search(pattern, said, re.MULTILINE), said)


@timed_case
def guide(t: Trial) -> None:
    script = shutil.copyfile(EXAMPLES / "train.py", t.folder / "train.py")

    def findings(run: Run, kind: str, at: Line) -> int:
        return len(Entries(run.report["findings"]).of(kind).under(at).entries)

    def steady_idle_ns(run: Run) -> int:
        return int((run.report["phases"] or {"steady": run.report["usage"]})["steady"]["idle_ns"])

    load, wait, model = (line_with(script, code) for code in ("time.sleep", "total +=", "model(batch"))
    slow = t.profile([sys.executable, script], label="slow")
    t.run("patch", ["patch", script, EXAMPLES / "train.patch"])
    fast = t.profile([sys.executable, script], label="fast")
    for run, expected in (slow, 1), (fast, 0):
        t.whole(run)
        t.equal(f"{run.label}: starved at {load}", findings(run, "starved", load), expected)
        t.equal(f"{run.label}: a wait in a loop at {wait}", findings(run, "wait_in_loop", wait), expected)
    t.that(f"backward kernels lie under {model}", slow.kernels.under("<gradient of>", model).count)
    t.that("the summary tags them", "[backward]" in slow.stderr, slow.stderr)
    t.between(
        "GPU time, fast against slow", fast.kernels.sum("gpu_ns") / slow.kernels.sum("gpu_ns"), 0.7, 1.4
    )
    t.between("idle time, fast against slow", steady_idle_ns(fast) / steady_idle_ns(slow), 0, 0.5)


@timed_case
def long_texts(t: Trial) -> None:
    script = EXAMPLES / "long_texts.py"
    run = t.profile([sys.executable, script], status=1)
    t.whole(run)
    failure = run.report["memory"]["tensors"]["failures"][-1]
    t.equal("the request is one layer's scores", failure["bytes"], 8 * GIB)
    kept = Entries(failure["holders"]).under(line_with(script, "softmax"))
    t.between("the share of the kept weights", kept.sum("bytes") / failure["allocated_bytes"], 0.7, 1, kept)
    t.that("the summary starts with it", "warpath: out of memory on cuda:0" in run.stderr, run.stderr)
