"""Checks the report files before a run, and writes them after it, however it ends."""

import glob
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from blindalign.errors import InputError
from blindalign.progress import Progress
from blindalign.reports.failures import describe
from blindalign.reports.page import HTML_OPENING, render_page
from blindalign.reports.report import JSON_OPENING, Report
from blindalign.storage import PendingFile

_RENDERERS = {".json": Report.to_json, ".html": render_page}


@contextmanager
def recording(
    paths: Sequence[str | os.PathLike[str]] | None,
    progress: Progress,
    protect: Iterable[object] = (),
    force: bool = False,
) -> Iterator[Report]:
    """Yield a Report, complete it when the block ends or fails, and write it to each path.

    `protect` lists the run's inputs and outputs, which no report may replace; what is not a path is ignored.
    """
    targets = list({os.path.realpath(path): Path(path) for path in paths or ()}.values())
    protected = [os.path.expanduser(path) for path in protect if isinstance(path, str | os.PathLike)]
    with ExitStack() as stack:
        files = {}
        for target in targets:
            _check(target, protected, force)
            files[target] = stack.enter_context(PendingFile(target, force=True))
        report = Report(started=datetime.now().astimezone().isoformat(timespec="seconds"))
        start, earlier = time.perf_counter(), progress.seconds_by_phase()

        def finish() -> None:
            report.seconds = round(time.perf_counter() - start, 3)
            phases = progress.seconds_by_phase().items()
            report.seconds_by_phase = {name: round(seconds - earlier.get(name, 0), 3) for name, seconds in phases}
            for target, file in files.items():
                file.write(_RENDERERS[target.suffix.lower()](report).encode(errors="replace"))
                file.publish()

        try:
            yield report
        except BaseException as error:
            report.status = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            report.error = describe(error)
            # A disk that has filled must not hide why the run stopped.
            with suppress(InputError, OSError):
                finish()
            raise
        report.status = "ok"
        finish()


def _check(target: Path, protected: list[str], force: bool) -> None:
    if target.suffix.lower() not in _RENDERERS:
        raise InputError(f"--report {target} must end in .json or .html.")
    precious = target.exists() and not _is_report(target)
    for path in protected:
        # A table may be a glob or a folder, whose files are inputs too.
        holds = precious and any(
            target.resolve().is_relative_to(os.path.realpath(found)) for found in glob.glob(path, recursive=True)
        )
        if holds or os.path.realpath(path) == os.path.realpath(target):
            raise InputError(f"--report {target} is also an input or an output of this run. Choose another name.")
    if precious and not force:
        raise InputError(f"--report {target} exists and is not an earlier report. Choose another name, or add --force.")


def _is_report(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(256).startswith((JSON_OPENING.encode(), HTML_OPENING.encode()))
