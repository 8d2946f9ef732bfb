"""Windows and switches record exactly the work that was launched while they were on."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Iterator

from report import marked
from toolchain import PROGRAMS
from trial import Command, Run, Trial, case

SOURCE = PROGRAMS / "on_demand.cu"


@contextlib.contextmanager
def started(t: Trial, command: Command) -> Iterator["subprocess.Popen[str]"]:
    """A process group that is killed at the timeout, so that no read from it hangs."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
        cwd=t.folder,
        env=t.environment,
        start_new_session=True,
    ) as child:

        def kill() -> None:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)

        timer = threading.Timer(t.options.timeout, kill)
        timer.start()
        try:
            yield child
        finally:
            timer.cancel()
            kill()


def ended(t: Trial, label: str, child: "subprocess.Popen[str]") -> Run:
    stdout, stderr = child.communicate()
    run = Run(label, child.returncode, stdout, stderr, time.time())
    t.runs.append(run)
    t.equal(f"{label}: exit status", run.status, 0)
    return t.read(run, t.folder / label)


def work(server: "subprocess.Popen[str]", steps: int) -> None:
    assert server.stdin and server.stdout
    print(steps, file=server.stdin, flush=True)
    if server.stdout.readline() != "done\n":
        raise RuntimeError(f"the program stopped: {server.communicate()}")


def window(t: Trial, server: "subprocess.Popen[str]", label: str, steps: int) -> Run:
    with started(
        t, [t.options.warpath, "attach", str(server.pid), "--seconds", "600", "-o", label]
    ) as attach:
        assert attach.stderr
        if "recording for" not in (line := attach.stderr.readline()):
            raise RuntimeError(f"no window opened: {line}")
        work(server, steps)
        attach.send_signal(signal.SIGINT)
        return ended(t, label, attach)


@case
def three_windows(t: Trial) -> None:
    """The graph, the stream and the range all predate the first."""
    direct, replay = marked(SOURCE, "direct"), marked(SOURCE, "replay")
    command = [t.options.warpath, "run", "-ds", "-o", "run", "--", t.tools.cuda(SOURCE), "serve"]
    with started(t, command) as server:
        for steps in 10, 200, 3000:
            work(server, 77)
            run = window(t, server, f"window-{steps}", steps)
            t.whole(run, submitted=2 * steps)
            kernels = run.kernels
            for what, found in {
                "direct launches": kernels.named("nothing").under(direct),
                "first nodes": kernels.named("nothing").under(
                    replay, "<captured at>", marked(SOURCE, "node_a")
                ),
                "second nodes": kernels.named("spin").under(
                    replay, "<captured at>", marked(SOURCE, "node_b")
                ),
            }.items():
                t.equal(f"{run.label}: {what}", found.count, steps, kernels)
            t.equal(f"{run.label}: kernels in the range", kernels.under("serving").count, 3 * steps, kernels)
            [process] = run.report["processes"]
            t.equal(
                f"{run.label}: devices with a name", [bool(d["name"]) for d in process["devices"]], [True]
            )
            usage = run.report["usage"]
            t.between(
                f"{run.label}: idle time", usage["idle_ns"], 1, process["elapsed_ns"] - usage["busy_ns"]
            )
            t.equal(f"{run.label}: idle time on paths", kernels.sum("idle_before_ns"), usage["idle_ns"])
            t.equal(f"{run.label}: leaks", (run.report["memory"]["device"] or {}).get("leaks", []), [])
        work(server, 77)
        ended(t, "run", server)


@case
def a_running_kernel_is_never_idle(t: Trial) -> None:
    for how in "alone", "graph":
        command = [t.options.warpath, "run", "-o", how, "--", t.tools.cuda(SOURCE), "long_kernel", how]
        with started(t, command) as server:
            work(server, 10)
            inside = window(t, server, f"{how}-window", 50)
            t.equal(f"{how}: idle time in the window", inside.report["usage"]["idle_ns"], 0)
            work(server, 300)
            usage = ended(t, how, server).report["usage"]
        # The kernel times itself by the device's clock, whose rate differs a little from the host's.
        t.between(f"{how}: busy time", usage["busy_ns"], 9.99e9, 10.1e9)
        t.between(f"{how}: idle time", usage["idle_ns"], 0, 1e6)


@case
def cuda_profiler_calls(t: Trial) -> None:
    command = [t.tools.cuda(SOURCE), "profiler_calls"]
    run = t.profile(command, "-ds", label="armed")
    t.whole(run, submitted=4020)
    for marker, count in ("first_stretch", 20), ("second_stretch", 4000):
        t.equal(marker, run.kernels.under(marked(SOURCE, marker)).count, count, run.kernels)
    t.whole(t.profile(command, label="recording"), submitted=54322)


@case
def nvtx_range_switch(t: Trial) -> None:
    run = t.profile([t.tools.cuda(SOURCE), "ranges"], "--range", "step", "--skip", "2")
    t.whole(run, submitted=3 + 4 + 5)
    inside = run.kernels.under("step").under(marked(SOURCE, "in_step"))
    t.equal("kernels of the last three steps", inside.count, 3 + 4 + 5, run.kernels)
