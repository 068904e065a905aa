"""What was measured, and the JSON file that keeps each job's latest result."""

import os
import platform
import re
import sys
from collections.abc import Callable
from pathlib import Path

import msgspec
import psutil

DEFAULT_FOLDER = Path(__file__).resolve().parents[1] / ".benchmarks"
DEFAULT_FILE = DEFAULT_FOLDER / "results.json"


class RunFailed(Exception):
    """A run stopped, hung or gave a wrong result."""


def exit_with(main: Callable[[], int | None]) -> None:
    """Run a benchmark, and end with its exit code or with its failure's words in place of a traceback."""
    try:
        sys.exit(main())
    except RunFailed as failure:
        sys.exit(str(failure))
    except KeyboardInterrupt:
        sys.exit(130)


class Measure(msgspec.Struct):
    """One run of all parties, from the first one's start to the last one's exit."""

    seconds: float
    cpu_seconds: float
    peak_bytes: list[int]  # One a process, the centre first.
    traffic: int | None = None  # Bytes over all links, both ways.
    phases: dict[str, dict[str, float]] = {}  # Seconds by phase, for the centre and the first guest.
    notes: list[str] = []
    repeats: list[float] = []  # The seconds of all runs of which this one is the median.


class Result(msgspec.Struct):
    name: str  # The job's, with @ROWS if its size was overridden.
    title: str
    rows: list[int]
    hardware: str
    beside: str | None = None
    ours: Measure | None = None
    peer: Measure | None = None
    peer_name: str | None = None
    floor: Measure | None = None
    notes: list[str] = []
    failures: list[str] = []


def median(runs: list[Measure]) -> Measure | None:
    """The run with the median time; of two in the middle, the slower."""
    if not runs:
        return None
    middle = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
    return msgspec.structs.replace(middle, repeats=[run.seconds for run in runs])


def cores() -> int:
    return len(os.sched_getaffinity(0))


def hardware() -> str:
    info = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", info, re.MULTILINE)
    processor = model[1] if model else platform.machine()
    # It decides whether the extra `fast`, and SecretFlow's like of it, can run.
    processor += f" {'with' if 'avx512ifma' in info else 'without'} AVX-512 IFMA"
    memory = psutil.virtual_memory().total / 1e9
    return f"{cores()} cores of {processor}, {memory:.0f} GB, {platform.system()}, Python {platform.python_version()}"


def load(path: Path) -> dict[str, Result]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, Result]) if path.exists() else {}


def merge(path: Path, result: Result) -> None:
    results = load(path) | {result.name: result}
    path.parent.mkdir(parents=True, exist_ok=True)
    pending = path.with_suffix(".new")
    pending.write_bytes(msgspec.json.format(msgspec.json.encode(results)) + b"\n")
    pending.replace(path)
