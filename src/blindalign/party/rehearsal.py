"""Plays every party of any job in this process, each on its own thread, over the real connection on loopback."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

from blindalign.errors import InputError, PeerError, spell
from blindalign.options import NetworkOptions
from blindalign.options.declaring import Checked
from blindalign.party.participant import Participant, Worker
from blindalign.party.roles import listen
from blindalign.progress import Progress
from blindalign.reports.files import Recording
from blindalign.storage import Location, Place, location_of
from blindalign.storage.location import STANDARD_INPUT

T = TypeVar("T")

#: How long a failed rehearsal waits for its other parties to let go of their files.
_STOP_SECONDS = 2


@dataclass(frozen=True)
class Role(Generic[T]):
    """One party of a rehearsal: its job, as a real run would call it, and its checked options."""

    job: Callable[[Participant], T]
    options: Checked
    #: Its table, by whose name an error is told from the other parties'.
    table: Any = None


class _WithoutNotes(Progress):
    """A centre's news of guests who arrive and leave means nothing when they are all here."""

    def __init__(self, shown: Progress) -> None:
        super().__init__()
        self._shown = shown

    def waiting_for(self, names: Sequence[str]) -> None:
        self._shown.waiting_for(names)

    def roster(self, parties: Sequence[tuple[str, int | None]], fingerprint: str) -> None:
        self._shown.roster(parties, fingerprint)


def require_tables(tables: Any) -> None:
    if not isinstance(tables, list | tuple) or len(tables) < 2:
        raise InputError("A rehearsal needs a list of two or more tables, one for each party.")
    if sum(isinstance(table, str) and table == STANDARD_INPUT for table in tables) > 1:
        raise InputError("Only one of a rehearsal's tables can be -, the standard input.", "Name the others.")


def play(
    stage: Worker, roles: Sequence[Role[T]], coordinator: Role[Any] | None = None, *, followed: int = 0
) -> list[T]:
    """Run the roles' jobs together, and return their results. Without a coordinator, the first role hosts.

    `stage` is the rehearsal's own Worker. Its progress and report follow the role with the index `followed`, and its
    memory is shared among all.
    """
    from blindalign.net.invites.invite import Invite
    from blindalign.net.lobby.guest import Dialer

    names = [f"party{number}" for number in range(1, len(roles) + 1)]
    seats = {"guest": names} if coordinator else {"guest": names[1:], "name": names[0]}
    cast = [*roles, coordinator] if coordinator else list(roles)
    memory = _share_of_memory(stage.options, len(cast))
    watchers = [stage.progress if index == followed else Progress() for index in range(len(cast))]

    def act(index: int) -> Any:
        role, watcher = cast[index], watchers[index]
        with ExitStack() as stack:
            if index < len(roles):
                stack.enter_context(_blaming(str(location_of(role.table) or f"Table {index + 1}")))
            recording = stage.recording if index == followed else stack.enter_context(Recording({}, watcher))
            party = Participant(lobbies[index], {**role.options, "memory": memory}, watcher, recording)
            return role.job(stack.enter_context(party))

    running: list[Future[Any]] = []
    try:
        # This thread holds every lobby, so that the first failure closes them all and nobody is left waiting.
        with ExitStack() as stack:
            quiet = Progress() if coordinator else _WithoutNotes(watchers[0])
            centre = stack.enter_context(listen(seats, quiet, coordinator=bool(coordinator)))
            lobbies = [
                stack.enter_context(Dialer(Invite.parse(centre.invites[name]), NetworkOptions(), watcher))
                if name in centre.invites
                else centre
                for name, watcher in zip([*names, centre.name], watchers, strict=False)
            ]
            running += [_start(partial(act, index)) for index in range(len(cast))]
            ended = wait(running, return_when=FIRST_EXCEPTION).done
            if failures := [failure for future in running if future in ended and (failure := future.exception())]:
                raise min(failures, key=lambda failure: isinstance(failure, PeerError))
    finally:
        wait(running, _STOP_SECONDS)
    return [future.result() for future in running[: len(roles)]]


@contextmanager
def output_folder(place: Place | None) -> Iterator[None]:
    """Make the folder for the parties' outputs if need be, and take it away again if the rehearsal fails."""
    path = Path(place) if place and not Location.of(place).bucket else None
    made = [folder for folder in (path, *path.parents) if not os.path.lexists(folder)] if path else []
    try:
        if path:
            try:
                path.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"Cannot make {spell('out_dir', str(path))}: {error.strerror}.") from None
        yield
    except BaseException:
        for folder in made:
            with suppress(OSError):
                folder.rmdir()
        raise


def _share_of_memory(checked: Checked, parties: int) -> int:
    """Each party's budget. The interpreter and its libraries, which every budget includes, are here only once."""
    from blindalign.engines.resources import FIXED_BYTES, WORKER_BYTES, available_memory

    least = FIXED_BYTES + parties * WORKER_BYTES * checked.get("threads", 1)
    memory = checked.get("memory") or max(available_memory() // 2, least)
    if memory < least:
        raise InputError(f"{spell('memory')} is too small: {parties} parties need at least {least // 10**6} MB.")
    return FIXED_BYTES + (memory - FIXED_BYTES) // parties


@contextmanager
def _blaming(table: str) -> Iterator[None]:
    """Say whose table an error is about."""
    try:
        yield
    except InputError as error:
        error.table = table
        raise


def _start(work: Callable[[], T]) -> Future[T]:
    """Unlike an executor's thread, this one cannot keep an interrupted program alive."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="party", daemon=True).start()
    return future
