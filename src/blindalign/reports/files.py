"""Checks the report files before a run, and writes them after it, however it ends."""

import fnmatch
import glob
import os
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from datetime import datetime
from typing import Any, Self

from blindalign.errors import InputError, spell
from blindalign.options.declaring import check_options, options_of
from blindalign.options.tables import ReportKeywords, ReportOptions
from blindalign.progress import Progress
from blindalign.reports.failures import describe
from blindalign.reports.report import HTML_OPENING, JSON_OPENING, Report
from blindalign.storage import InputFile, Location, create_file, find_file, location_of, overlap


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
        self._targets = list({_real(place): place for place in options.report}.values())
        self.has_files = bool(self._targets)
        files = [*inputs, given.get("out"), given.get("unmatched")]
        protected = list(filter(None, map(location_of, files)))
        for target in self._targets:
            _check(target, protected, options.force)
        self.report = Report(started=datetime.now().astimezone().isoformat(timespec="seconds"), purpose=options.purpose)
        self._progress, self._only_failure = progress, only_failure
        self._start, self._earlier = time.perf_counter(), progress.seconds_by_phase()
        self._drafts = ExitStack()

    def require_room(self) -> None:
        """Write unnamed drafts, before the commit, so that a disk too full for the report stops the run in time."""
        for target in self._targets:
            draft = self._drafts.enter_context(create_file(target, force=True))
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
                with create_file(target, force=True) as file:
                    file.write(self._render(target))
                    file.publish()
            except InputError as refusal:
                # It must neither hide why a run stopped, nor call a run failed whose outputs are published.
                report.notes.append(f"The report was not written. {refusal.cause}")

    def _render(self, target: Location) -> bytes:
        if target.suffix.lower() == ".json":
            return self.report.to_json().encode()
        from blindalign.reports.page import render_page

        return render_page(self.report).encode(errors="replace")


def _check(target: Location, protected: list[Location], force: bool) -> None:
    named = spell("report", str(target))
    if target.suffix.lower() not in (".json", ".html"):
        raise InputError(f"{named} must end in .json or .html.")
    precious = (file := find_file(target)) and not _is_report(file)
    # A table may be a pattern or a folder, whose files are inputs too.
    if any(_real(place) == _real(target) or (precious and _holds(place, target)) for place in protected):
        raise InputError(f"{named} is also an input or an output of this run.", "Choose another name.")
    if precious and not force:
        raise InputError(
            f"{named} exists and is not an earlier report.", f"Choose another name, or add {spell('force', True)}."
        )
    create_file(target, force=True).discard()


def _real(place: Location) -> Location:
    return place if place.bucket else Location.of(os.path.realpath(place))


def _holds(place: Location, target: Location) -> bool:
    if place.bucket or target.bucket:
        return any(fnmatch.fnmatchcase(str(target), pattern) for pattern in (str(place), f"{place}/*"))
    return overlap(target, place) or any(overlap(target, it) for it in glob.glob(os.fspath(place), recursive=True))


def _is_report(file: InputFile) -> bool:
    try:
        return file.read(0, 256).startswith((JSON_OPENING.encode(), HTML_OPENING.encode()))
    except InputError:
        return False
