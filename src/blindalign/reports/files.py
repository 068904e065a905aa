"""Checks the report files before a run, and writes them after it, however it ends."""

import glob
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from blindalign.errors import InputError, spell
from blindalign.options.declaring import check_options, options_of
from blindalign.options.tables import ReportKeywords, ReportOptions
from blindalign.progress import Progress
from blindalign.reports.failures import describe
from blindalign.reports.page import HTML_OPENING, render_page
from blindalign.reports.report import JSON_OPENING, Report
from blindalign.storage import PendingFile, write_private

_RENDERERS = {".json": Report.to_json, ".html": render_page}


class Recording:
    """A run's Report, which is completed and written to the files that `report` names when the `with` block ends.

    Make it before anything else, from the options as they were given, so that a bad option is reported too.
    """

    def __init__(
        self, given: Mapping[str, Any], progress: Progress, inputs: Iterable[object] = (), *, only_failure: bool = False
    ) -> None:
        """No report may replace one of the `inputs`. `only_failure` is for steps that come before the run itself."""
        options = ReportOptions.of(
            check_options(ReportKeywords, {name: given.get(name) for name in options_of(ReportKeywords)})
        )
        self._targets = list({os.path.realpath(path): path for path in options.report}.values())
        files = [*inputs, given.get("out"), given.get("unmatched")]
        protected = [os.path.expanduser(path) for path in files if isinstance(path, str | os.PathLike)]
        for target in self._targets:
            _check(target, protected, options.force)
        self.report = Report(started=datetime.now().astimezone().isoformat(timespec="seconds"), purpose=options.purpose)
        self._progress, self._only_failure = progress, only_failure
        self._start, self._earlier = time.perf_counter(), progress.seconds_by_phase()
        self._drafts = ExitStack()

    def require_room(self) -> None:
        """Write unnamed drafts, before the commit, so that a disk too full for the report stops the run in time."""
        for target in self._targets:
            draft = self._drafts.enter_context(PendingFile(target, force=True))
            draft.write(self._render(target))
            draft.sync()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._drafts.close()
        if error is None and self._only_failure:
            return
        report = self.report
        report.status = "ok" if error is None else "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
        report.error = None if error is None else describe(error)
        report.seconds = round(time.perf_counter() - self._start, 3)
        phases = self._progress.seconds_by_phase().items()
        report.seconds_by_phase = {name: round(seconds - self._earlier.get(name, 0), 3) for name, seconds in phases}
        for target in self._targets:
            try:
                write_private(target, self._render(target), force=True)
            except InputError as refusal:
                # It must neither hide why a run stopped, nor call a run failed whose outputs are published.
                report.notes.append(f"The report was not written. {refusal.cause}")

    def _render(self, target: Path) -> bytes:
        return _RENDERERS[target.suffix.lower()](self.report).encode(errors="replace")


def _check(target: Path, protected: list[str], force: bool) -> None:
    named = spell("report", str(target))
    if target.suffix.lower() not in _RENDERERS:
        raise InputError(f"{named} must end in .json or .html.")
    precious = target.exists() and not _is_report(target)
    for path in protected:
        # A table may be a glob or a folder, whose files are inputs too.
        holds = precious and any(
            target.resolve().is_relative_to(os.path.realpath(found)) for found in glob.glob(path, recursive=True)
        )
        if holds or os.path.realpath(path) == os.path.realpath(target):
            raise InputError(f"{named} is also an input or an output of this run.", "Choose another name.")
    if precious and not force:
        raise InputError(
            f"{named} exists and is not an earlier report.", f"Choose another name, or add {spell('force', True)}."
        )
    PendingFile(target, force=True).discard()


def _is_report(path: Path) -> bool:
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return file.read(256).startswith((JSON_OPENING.encode(), HTML_OPENING.encode()))
