"""What every benchmark shares."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SPANCAST = Path(sys.executable).with_name("spancast")


@dataclass(frozen=True)
class Row:
    """One line of the table. `met` is None where there is no target, or the peer is absent."""

    work: str
    ours: str
    peer: str = ""
    target: str = ""
    met: bool | None = None


def cpu_seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least CPU time of several calls."""
    times = []
    for _ in range(repeats):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return min(times)


@dataclass(frozen=True)
class Process:
    """A finished command: its seconds by the clock and of CPU, and what it printed."""

    wall: float
    cpu: float
    output: str


def process(*command: object, env: dict[str, str] | None = None, check: bool = True) -> Process:
    """Run a command to its end, and time it whole."""

    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    started, before = time.perf_counter(), children()
    done = subprocess.run(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, check=check, env=env
    )
    return Process(time.perf_counter() - started, children() - before, done.stdout)


def peer_python(name: str, packages: list[str]) -> Path:
    """The interpreter of a peer's own environment, which is made on the first run."""
    environment = Path(__file__).resolve().parents[1] / f".venv-{name}"
    python, ready = environment / "bin" / "python", environment / ".ready"
    if not ready.exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        install = [python, "-m", "pip", "install", "--quiet", *packages]
        subprocess.run(install, check=True, stdout=sys.stderr)
        ready.touch()
    return python
