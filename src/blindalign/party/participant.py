"""One party's part in one run, whatever the job."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, Self, TypeVar

from blindalign.options import EngineOptions, ReadOptions
from blindalign.options.declaring import Checked
from blindalign.progress import Progress
from blindalign.reports.files import Recording
from blindalign.storage import publish_together

if TYPE_CHECKING:
    from blindalign.engines import Engine
    from blindalign.net.lobby.base import Lobby
    from blindalign.net.session import Session
    from blindalign.tables.source import Source

T = TypeVar("T")


class Worker:
    """What any call works with, also one that meets nobody: its options, progress, report, tables and engine.

    Whatever it opens is closed when its `with` block ends.
    """

    def __init__(self, options: Checked, progress: Progress, recording: Recording) -> None:
        self.options, self.progress, self.report = options, progress, recording.report
        self.recording = recording
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    def enter(self, resource: AbstractContextManager[T]) -> T:
        """Hold a resource, such as a pending output, until the run ends."""
        return self._stack.enter_context(resource)

    def open_table(self, table: Any, wanted: Sequence[str] = ()) -> "Source":
        """Make the quick checks of a table that must have the `wanted` columns."""
        from blindalign.tables.opening import open_source

        return open_source(table, ReadOptions.of(self.options), wanted)

    def open_engine(self) -> "Engine":
        """The engine that runs this party's tasks."""
        from blindalign.engines import open_engine
        from blindalign.kernels import announcing_compilation

        self.enter(announcing_compilation(self.progress.note))
        return self.enter(open_engine(EngineOptions.of(self.options), self.progress))

    def publish(self, outputs: Sequence[Any]) -> None:
        """Give pending outputs their names, all or none."""
        publish_together(outputs)


class Participant(Worker):
    """A Worker that meets other parties. A job is a function of one, and takes these steps in order:

    1. Check its options, open its table and its pending outputs. A mistake here leaves the invites good.
    2. `arrive` with its terms. The connection is made in the background while it reads its table.
    3. `meet` the others, and run its protocol over the Session.
    4. Write its outputs, and `commit` them.
    """

    #: Set by `meet`.
    session: "Session"

    def __init__(self, lobby: "Lobby", options: Checked, progress: Progress, recording: Recording) -> None:
        super().__init__(options, progress, recording)
        self.lobby = lobby
        self.has_arrived = False
        self.report.party = lobby.name

    @property
    def guests(self) -> list[str] | None:
        """The guests' names at the centre. None at a guest, which learns them only when all meet."""
        from blindalign.net.lobby.host import Listener

        return list(self.lobby.invites) if isinstance(self.lobby, Listener) else None

    def open_engine(self) -> "Engine":
        """The engine that runs this party's tasks. They stop as soon as the run has failed."""
        engine = super().open_engine()
        engine.check = self.lobby.check
        return engine

    def arrive(self, terms: Mapping[str, str]) -> None:
        """State the terms, which must be the same at every party, and start to connect."""
        self.report.terms = dict(terms)
        self.has_arrived = True
        self.progress.table_opened()
        self.lobby.arrive(terms)

    def meet(self, keys: int | None = None, offer: Mapping[str, str] | None = None) -> "Session":
        """Declare this party's number of keys, and wait until all have agreed to the roster."""
        self.progress.phase("waiting")
        session = self.session = self.lobby.start(keys, offer)
        self._stack.callback(self._record_traffic)
        self.report.fingerprint = session.fingerprint
        self.report.parties = [
            {"name": party.name, "keys": party.keys, "address": party.address} for party in session.parties
        ]
        return session

    def commit(self, outputs: Sequence[Any] = ()) -> None:
        """Wait until every party has written and synced its pending outputs, then publish this party's."""
        self.progress.phase("finishing")
        self.recording.require_room()
        self.session.commit()
        self.publish(outputs)

    def _record_traffic(self) -> None:
        self.report.bytes_sent, self.report.bytes_received = self.session.bytes_sent, self.session.bytes_received
