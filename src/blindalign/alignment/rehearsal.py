"""Every party in this process, each on a thread of its own, over the real connection on loopback."""

import glob
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from blindalign.alignment.result import Result
from blindalign.errors import Error, InputError, PeerError
from blindalign.party import steps as party
from blindalign.progress import Progress
from blindalign.reports import Report
from blindalign.settings import check_options
from blindalign.tables.formats import format_of

_OPTIONS = party.TABLE_OPTIONS | {"protocol", "reveal", "rsa_bits", "out_dir", "force", "report"}
_WRITTEN_AS = {".txt": ".csv", ".xlsm": ".xlsx"}
#: How long a failed rehearsal waits for its other parties to let go of their files.
_STOP_SECONDS = 2


class _WithoutNotes(Progress):
    """A centre's news of guests who arrive and leave means nothing when they are all here."""

    def __init__(self, shown: Progress) -> None:
        super().__init__()
        self._shown = shown

    def waiting_for(self, names: Sequence[str]) -> None:
        self._shown.waiting_for(names)

    def roster(self, parties: Sequence[tuple[str, int | None]], fingerprint: str) -> None:
        self._shown.roster(parties, fingerprint)


def rehearse(
    tables: Sequence[Any],
    key: str | Sequence[str] | None = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Any,
) -> list[Result]:
    """Align the tables as if each were at another party, and return their results in the same order.

    `out_dir` gets each table's aligned rows under the table's name. `progress` and `report` follow the first table.
    """
    if not isinstance(tables, list | tuple) or len(tables) < 2:
        raise InputError("A rehearsal needs a list of two or more tables, one for each party.")
    progress = progress or Progress()
    outs = output_paths(tables, options.get("out_dir"))
    with party.recorded(options, progress, *tables, *outs) as report:
        checked = check_options({"key": key, **options}, _OPTIONS)
        _refuse_clashes(tables, outs)
        with _folder(checked.get("out_dir")):
            return _play(tables, outs, checked, progress, report, keep)


def output_paths(tables: Sequence[Any], out_dir: Any) -> list[Path | None]:
    folder = check_options({"out_dir": out_dir}).get("out_dir")
    return [folder and folder / _output_name(table, number) for number, table in enumerate(tables, 1)]


def _path_of(table: Any) -> Path | None:
    return (
        Path(os.path.expanduser(table))
        if isinstance(table, str | os.PathLike) and "://" not in os.fspath(table)
        else None
    )


def _output_name(table: Any, number: int) -> str:
    """The table's own name, in the nearest format that can be written."""
    path = _path_of(table)
    if path is None:
        return f"table{number}.parquet"
    path = Path(os.path.abspath(path))
    if path.is_dir():
        return f"{path.name}.parquet"
    kind, compression = format_of(path)
    name = Path(path.stem if compression else path.name)
    is_glob = not path.exists() and glob.escape(path.name) != path.name
    suffix = _WRITTEN_AS.get(name.suffix.lower(), name.suffix) if kind else ".csv"
    return (path.parent.name if is_glob else name.stem) + suffix


def _refuse_clashes(tables: Sequence[Any], outs: list[Path | None]) -> None:
    inputs = {os.path.realpath(path) for path in map(_path_of, tables) if path}
    seen = set()
    for out in filter(None, outs):
        if os.path.realpath(out) in inputs:
            raise InputError(f"{out} is one of the tables, and would be replaced. Choose another --out-dir.")
        # Some file systems ignore letter case.
        if out.name.casefold() in seen:
            raise InputError(f"Two tables would both be written to {out}. Give the tables different names.")
        seen.add(out.name.casefold())


@contextmanager
def _folder(path: Path | None) -> Iterator[None]:
    """Make the folder if need be, and take it away again if the run fails."""
    made = [folder for folder in (path, *path.parents) if not os.path.lexists(folder)] if path else []
    try:
        if path:
            try:
                path.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot make --out-dir {path}: {error.strerror}.") from None
        yield
    except BaseException:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()
        raise


def _play(
    tables: Sequence[Any], outs: list[Path | None], checked: dict, progress: Progress, report: Report, keep: bool
) -> list[Result]:
    from blindalign.net.invites.invite import Invite
    from blindalign.net.lobby.guest import Dialer

    central = checked.get("protocol") == "bloom"
    if checked.get("reveal") == "count" and len(tables) > 2 and not central:
        raise InputError("Counting among three or more parties needs a coordinator. Add --protocol bloom.")
    names = [f"party{number}" for number in range(1, len(tables) + 1)]
    labels = [str(_path_of(table) or f"Table {number}") for number, table in enumerate(tables, 1)]
    checked = checked | {"memory": _share_of_memory(checked, len(tables) + central)}
    jobs = [
        party.make_job(checked | ({"out": out} if out else {}), parties=len(tables), coordinator=central)
        for out in outs
    ]
    sources = []
    for table, label in zip(tables, labels, strict=True):
        with _blaming(label):
            sources.append(party.open_table(table, checked))
    watchers = [progress, *(Progress() for _ in tables[1:])]
    reports = [report, *(Report(started=report.started) for _ in tables[1:])]

    def play(index: int) -> Result:
        with _blaming(labels[index]):
            return party.take_part(lobbies[index], sources[index], jobs[index], watchers[index], reports[index], keep)

    running: list[Future[Result]] = []
    try:
        # This thread holds every lobby, so that the first failure closes them all and nobody is left waiting.
        with ExitStack() as stack:
            seats = {"guest": names} if central else {"guest": names[1:], "name": names[0]}
            centre = stack.enter_context(
                party.listen(seats, Progress() if central else _WithoutNotes(progress), coordinator=central)
            )
            lobbies = [
                stack.enter_context(Dialer(Invite.parse(centre.invites[name]), job.network, watcher))
                if name in centre.invites
                else centre
                for name, job, watcher in zip(names, jobs, watchers, strict=True)
            ]
            running += [_start(partial(play, index)) for index in range(len(tables))]
            if central:
                job = party.centre_job(checked, centre)
                running.append(_start(partial(party.take_part, centre, None, job, Progress(), Report(), False)))
            ended = wait(running, return_when=FIRST_EXCEPTION).done
            if failures := [failure for future in running if future in ended and (failure := future.exception())]:
                raise min(failures, key=lambda failure: isinstance(failure, PeerError))
    finally:
        wait(running, _STOP_SECONDS)
    for other, watcher in zip(reports[1:], watchers[1:], strict=True):
        other.status, other.seconds_by_phase = "ok", watcher.seconds_by_phase()
        other.seconds = sum(other.seconds_by_phase.values())
    return [future.result() for future in running[: len(tables)]]


def _share_of_memory(checked: dict, parties: int) -> int:
    """Each party's budget. The interpreter and its libraries, which every budget includes, are here only once."""
    from blindalign.engines.resources import FIXED_BYTES, WORKER_BYTES, available_memory

    least = FIXED_BYTES + parties * WORKER_BYTES * checked.get("threads", 1)
    memory = checked.get("memory") or max(available_memory() // 2, least)
    if memory < least:
        raise InputError(f"--memory is too small: {parties} parties need at least {least // 10**6} MB. Raise it.")
    return FIXED_BYTES + (memory - FIXED_BYTES) // parties


@contextmanager
def _blaming(label: str) -> Iterator[None]:
    """Say whose table an error is about."""
    try:
        yield
    except Error as error:
        if label not in str(error):
            error.args = (f"{label}: {error}",)
        raise


def _start(work: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's thread, this one cannot keep an interrupted program alive."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="party", daemon=True).start()
    return future
