"""Work that no ordinary launch, copy or fill asks for."""

from toolchain import PROGRAMS
from trial import Run, Skipped, Trial, case


def warns(run: Run, words: str) -> bool:
    return any(words in warning for warning in run.report["warnings"])


@case
def conditional_nodes(t: Trial) -> None:
    source = PROGRAMS / "conditional.cu"
    run = t.profile([t.tools.cuda(source)], "--check-unwind")
    t.planted(run, source)
    t.whole(run, submitted=20)
    t.equal("kernels", run.kernels.count, 111, run.kernels)
    t.equal("warnings", run.report["warnings"], [])


@case
def conditional_nodes_after_instantiation(t: Trial) -> None:
    run = t.profile([t.tools.cuda(PROGRAMS / "conditional.cu"), "late"], "-ds")
    t.whole(run, submitted=20)
    t.that("it is said that work may be missing", warns(run, "instantiated while recording was off"))
    t.notes.append(f"{run.kernels.named('body').count} of 105 kernels in conditional nodes were recorded")


@case
def launches_from_the_device(t: Trial) -> None:
    for label, flags in ("kernels", ["-rdc=true"]), ("graphs", []):
        run = t.profile([t.tools.cuda(PROGRAMS / "from_device.cu", *flags)], label=label)
        t.equal(f"{label}: parents", run.kernels.named("parent").count, 5, run.kernels)
        t.that(f"{label}: the missing work is said", warns(run, "launched from the device is missing"))


@case
def decompression(t: Trial) -> None:
    source = PROGRAMS / "decompress.cu"
    run = t.profile([t.tools.cuda(source)])
    if run.facts("engine") == [0]:
        raise Skipped("this GPU has no decompression engine")
    t.planted(run, source)
    t.whole(run)


@case
def prefetch(t: Trial) -> None:
    run = t.profile([t.tools.cuda(PROGRAMS / "prefetch.cu")])
    moved = run.operations.named("migration to device")
    t.between("bytes moved", moved.sum("bytes"), 4 << 20, 6 << 20, run.operations)


@case
def managed_variable(t: Trial) -> None:
    """Counters that come on too late still win the race with the kernel now and then, so it runs several times."""
    for attempt in range(5):
        run = t.profile([t.tools.cuda(PROGRAMS / "managed_variable.cu")], label=f"run-{attempt}")
        moved = run.operations.named("migration to device")
        t.between("bytes moved", moved.sum("bytes"), 4 << 20, 6 << 20, run.operations)
        t.equal("what is missing", run.report["missing"], [])
