"""One job from start to end: warm up, make the tables, then run each program in turn."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import baselines
import ours
import peer
from inputs import Inputs
from jobs import Job
from results import Measure, Result, RunFailed, cores, hardware, median
from runs import empty_folder

WARM_UP_ROWS = 2000

Run = Callable[[], Measure]


def time_job(job: Job, work_dir: Path, repeat: int, peer_python: Path | None, suffix: str) -> Result:
    """A program that fails is noted in the result and not run again; the others go on."""
    beside = job.beside and job.beside + suffix
    result = Result(job.name + suffix, job.title, list(job.rows), hardware(), beside, peer_name=job.peer)
    failed: set[str] = set()

    @contextmanager
    def attempt(program: str) -> Iterator[None]:
        try:
            yield
        except RunFailed as failure:
            failed.add(program)
            result.failures.append(f"{program}: {failure}")
            print(f"  {result.failures[-1]}", file=sys.stderr)

    # An untimed small run compiles the kernels, and shows a broken job before its large tables are made.
    small = replace(job.resized(WARM_UP_ROWS), extra=None if job.extra == "cold" else job.extra)
    with attempt("blindalign"), _fresh_inputs(small, work_dir) as inputs:
        _our_run(inputs, small, [])()
    if failed:
        return result

    runs: dict[str, list[Measure]] = {"blindalign": [], "SecretFlow": [], "floor": []}
    with _fresh_inputs(job, work_dir) as inputs:
        programs: dict[str, Run] = {}
        with attempt("blindalign"):
            programs["blindalign"] = _our_run(inputs, job, result.notes)
        if job.peer and peer_python:
            programs["SecretFlow"] = lambda: peer.run(inputs, peer_python)
        if job.extra == "floor":
            programs["floor"] = lambda: baselines.floor(inputs)
        # In turns, so that a drift in the machine's speed falls on all alike.
        for name in list(programs) * repeat:
            if name not in failed:
                with attempt(name):
                    runs[name].append(programs[name]())
                    print(f"  {name}: {runs[name][-1].seconds:.2f} s", file=sys.stderr)
    result.ours, result.peer, result.floor = (None if name in failed else median(runs[name]) for name in runs)
    if job.extra == "signatures" and result.ours:
        result.notes.append(_signature_note(sum(job.rows), result.ours.seconds))
    return result


@contextmanager
def _fresh_inputs(job: Job, work_dir: Path) -> Iterator[Inputs]:
    with tempfile.TemporaryDirectory(prefix=f"{job.name}-", dir=work_dir) as folder:
        inputs = Inputs(job, Path(folder))
        inputs.write()
        yield inputs


def _our_run(inputs: Inputs, job: Job, notes: list[str]) -> Run:
    """Do what must come before the job's timed run, and return that run."""
    if job.extra == "prepared":
        return _prepared_run(inputs, job, notes)
    if job.extra == "cold":
        return lambda: _cold_run(inputs, job)
    return lambda: ours.run(inputs, job)


def _prepared_run(inputs: Inputs, job: Job, notes: list[str]) -> Run:
    prepared, cache = inputs.folder / "prepared", inputs.folder / "cache"

    def look_up() -> Measure:
        measure = ours.run(inputs, job, ["--prepared", str(prepared)], ["--cache", str(cache)])
        measure.notes.append(f"with the filter cached, a run moves {(measure.traffic or 0) / 1e6:.2f} MB")
        return measure

    once = ours.prepare(inputs, prepared)
    first = look_up()
    default = ours.run(inputs, replace(job, protocol="vole"))
    notes.append(f"`prepare` took {once.seconds:.1f} s and {once.peak_bytes[0] / 1e9:.2f} GB")
    notes.append(f"the first run, which fetches the filter: {first.seconds:.2f} s, {(first.traffic or 0) / 1e6:.2f} MB")
    notes.append(f"the default protocol on the same files: {default.seconds:.2f} s")
    return look_up


def _cold_run(inputs: Inputs, job: Job) -> Measure:
    """On a copy of the package and in an empty home, since kernels are looked for in both."""
    home = empty_folder(inputs, "install")
    shutil.copytree(ours.package_folder(), home / "blindalign", ignore=shutil.ignore_patterns("*.kernel"))
    places = ("PYTHONPATH", "HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    uncompiled = replace(job, environment=dict.fromkeys(places, str(home)))
    first, second = ours.run(inputs, uncompiled), ours.run(inputs, uncompiled)
    first.notes.append(
        f"both parties share one new install. The next run took {second.seconds:.2f} s,"
        f" so compiling took {first.seconds - second.seconds:.1f} s"
    )
    return first


def _signature_note(signatures: int, our_seconds: float) -> str:
    each = baselines.signature_seconds()
    scaled = each * signatures / cores()
    return (
        f"the gmpy2 baseline is {scaled:.1f} s, {scaled / our_seconds:.2f} × ours. It is scaled, not run in full:"
        f" {baselines.SIGNATURE_SAMPLE:,} CRT signatures took {each * 1e3:.3f} ms each on one core,"
        f" times {signatures:,}, over {cores()} cores"
    )
