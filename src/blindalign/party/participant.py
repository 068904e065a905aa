"""One party's part in one run, whatever the job."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Any, Self, TypeVar

from blindalign.options import EngineOptions, ReadOptions
from blindalign.options.declaring import Checked
from blindalign.progress import Progress
from blindalign.reports.files import Recording
from blindalign.storage import Pending, Record, publish_together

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
        #: Whether a report file is wanted, and so the SHA-256 of inputs and outputs. Make outputs with it.
        self.hashed = recording.has_files
        self._stack = ExitStack()
        #: Each opened table whose entry in `report.inputs` has only its name so far.
        self._unrecorded: list[tuple[Source, dict[str, Any]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is None:
            self._stack.callback(self._record_tables)
        self._stack.__exit__(*failure)

    def enter(self, resource: AbstractContextManager[T]) -> T:
        """Hold a resource, such as a pending output, until the run ends."""
        return self._stack.enter_context(resource)

    def open_table(self, table: Any, wanted: Sequence[str] = ()) -> "Source":
        """Make the quick checks of a table that must have the `wanted` columns."""
        from blindalign.tables.opening import open_source

        source = open_source(table, ReadOptions.of(self.options), wanted, self.options.get("temp_dir"))
        self.report.inputs.append({"name": source.name, "bytes": None, "sha256": None})
        if self.hashed:
            source.start_hashing()
            self._unrecorded.append((source, self.report.inputs[-1]))
        return source

    def record_input(self, record: Record) -> None:
        """Name in the report an input that is no table, such as a model."""
        self.report.inputs.append(dict(record))

    def open_engine(self) -> "Engine":
        """The engine that runs this party's tasks."""
        from blindalign.engines import open_engine
        from blindalign.kernels import announcing_compilation

        self.enter(announcing_compilation(self.progress.note))
        return self.enter(open_engine(EngineOptions.of(self.options), self.progress))

    def publish(self, outputs: Sequence[Pending]) -> None:
        """Give pending outputs their names, all or none, and name them in the report."""
        self._record_tables()
        publish_together(outputs)
        self.report.outputs += [dict(record) for output in reversed(outputs) if (record := output.record())]

    def _record_tables(self, only_files: bool = False) -> None:
        for source, entry in list(self._unrecorded):
            if source.files or not only_files:
                entry.update(source.record())
                self._unrecorded.remove((source, entry))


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
        # Now, since the wait may be long, and the next export may replace the files meanwhile.
        self._record_tables(only_files=True)
        self.progress.phase("waiting")
        session = self.session = self.lobby.start(keys, offer)
        self._stack.callback(self._record_traffic)
        self.report.fingerprint = session.fingerprint
        self.report.parties = [
            {"name": party.name, "keys": party.keys, "address": party.address} for party in session.parties
        ]
        return session

    def commit(self, outputs: Sequence[Pending] = ()) -> None:
        """Wait until every party has written and synced its pending outputs, then publish this party's."""
        self.progress.phase("finishing")
        self._record_tables()
        self.recording.require_room()
        self.session.commit()
        self.publish(outputs)

    def _record_traffic(self) -> None:
        self.report.bytes_sent, self.report.bytes_received = self.session.bytes_sent, self.session.bytes_received
