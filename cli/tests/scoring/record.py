"""Records the scoring set on an NVIDIA GPU, and packs the profiles as OUT/profiles.tar.xz."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Profiles hold the paths of their programs, so these run in a folder that says nothing of the machine.
JOB = Path("/tmp/scoring")
# This many programs do their imports while they wait for their turn.
AHEAD = 6
# The seconds from one program's turn to the next. Most planted programs leave the GPU idle, so they may overlap.
PLANTED_TURN, HEALTHY_TURN = 2.0, 3.5
# The seconds after which a program is stopped.
LIMIT = 70
SKIPPED = 77


@dataclass
class Program:
    name: str
    ranks: int
    healthy: bool

    @property
    def native(self) -> bool:
        return (JOB / f"{self.name}.cu").exists()

    @property
    def marker(self) -> Path:
        """The file that the program makes when its imports are done. It goes on when the file is gone."""
        return JOB / f"{self.name}.turn"

    def command(self) -> list[str]:
        if self.native:
            return [f"./{self.name}"]
        launcher = (
            f"-m torch.distributed.run --standalone --local-addr=127.0.0.1 --nproc-per-node={self.ranks}"
        )
        return ["python3", *(launcher.split() if self.ranks > 1 else []), f"{self.name}.py"]

    def start(self, out: Path) -> subprocess.Popen[bytes]:
        variables = {
            "TURN_FILE": str(self.marker),
            "HF_HUB_OFFLINE": "1",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
            "OMP_NUM_THREADS": "2",
        }
        # The summary at the end of a run stores the symbols in the profile, which then reads the same anywhere.
        command = [
            "timeout",
            "-k5",
            str(LIMIT),
            "./warpath",
            "run",
            "-o",
            f"profiles/{self.name}",
            *self.command(),
        ]
        with (out / f"{self.name}.txt").open("wb") as log:
            return subprocess.Popen(command, cwd=JOB, env=os.environ | variables, stdout=log, stderr=log)


def build(programs: list[Program]) -> None:
    commands = [
        ["nvcc", "-O2", "-g", "-arch=native", "-o", p.name, f"{p.name}.cu"] for p in programs if p.native
    ]
    for compiler in [subprocess.Popen(command, cwd=JOB) for command in commands]:
        compiler.wait()


def run_in_turns(programs: list[Program], out: Path) -> list[str]:
    """Returns the names of the programs that failed."""
    started: dict[str, subprocess.Popen[bytes]] = {}

    def start_imports(upcoming: list[Program]) -> None:
        started.update({p.name: p.start(out) for p in upcoming if not p.native and p.name not in started})

    start_imports(programs[:AHEAD])
    build(programs)
    for index, program in enumerate(programs):
        start_imports(programs[index : index + AHEAD])
        if program.native:
            started[program.name] = program.start(out)
        while not program.native and not program.marker.exists() and started[program.name].poll() is None:
            time.sleep(0.05)
        # A rank that was slower than the first makes the marker again.
        until = time.monotonic() + (HEALTHY_TURN if program.healthy else PLANTED_TURN)
        while time.monotonic() < until and started[program.name].poll() is None:
            for released in programs[: index + 1]:
                released.marker.unlink(missing_ok=True)
            time.sleep(0.05)
    return [name for name, process in started.items() if process.wait() != 0]


def main() -> int:
    entries = json.loads((HERE / "manifest.json").read_text())
    known = {
        entry["name"]: Program(entry["name"], entry.get("ranks", 1), "planted" not in entry)
        for entry in entries
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpath", type=Path, required=True, help="the command to record with")
    parser.add_argument(
        "--out", type=Path, required=True, help="the folder for the archive and each program's output"
    )
    parser.add_argument("names", nargs="*", help="the programs to record [default: all]")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"the manifest has no program named {', '.join(unknown)}")
    if not Path("/dev/nvidiactl").exists():
        print("skipped: this machine has no NVIDIA GPU")
        return SKIPPED
    if JOB.exists():
        parser.error(f"{JOB} is in the way; remove it if no other recording is going on")

    out = arguments.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    shutil.copytree(HERE / "programs", JOB)
    try:
        shutil.copy(arguments.warpath, JOB / "warpath")
        (JOB / "profiles").mkdir()
        failed = run_in_turns([known[name] for name in arguments.names or known], out)
        pack = ["tar", "-I", "xz -T0", "-cf", str(out / "profiles.tar.xz"), "-C", str(JOB / "profiles"), "."]
        subprocess.run(pack, check=True)
    finally:
        shutil.rmtree(JOB)
    print(f"failed: {', '.join(failed)}" if failed else "recorded")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
