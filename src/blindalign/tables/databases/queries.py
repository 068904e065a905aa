"""What all databases share: rows that arrive as a stream of frames, and the wording of a query's failure."""

import pickle
import re
import tempfile
import weakref
from abc import abstractmethod
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import IO, Self

import polars as pl

from blindalign.activity import waiting_outside
from blindalign.errors import InputError, spell
from blindalign.storage import Record, writing
from blindalign.tables.rows.frames import FrameRows, LoadedPiece, frame_bytes, frame_pieces
from blindalign.tables.rows.numbering import Origin
from blindalign.tables.source import RowsDigest, Source


class QuerySource(Source):
    """A table whose rows another program sends to this process, once for each reading."""

    _hashing = _repeating = False
    _digest: RowsDigest | None = None
    _kept: tuple[IO[bytes], int] | None = None

    @abstractmethod
    def frames(self) -> Generator[pl.DataFrame, None, None]:
        """Run the query. At least one frame, and all of the same types."""

    def pieces(self, block_bytes: int, remote: bool = False) -> Iterator[LoadedPiece]:
        frames = self._replayed() if self._kept else self._fetched()
        return frame_pieces(_gathered(frames, block_bytes), Origin(None, 0), block_bytes)

    def repeatable(self) -> Self:
        self._repeating = True
        return self

    def start_hashing(self) -> None:
        self._hashing = True

    def record(self) -> Record:
        if not self._digest:
            self.start_hashing()
            for _ in self._fetched():
                pass
        assert self._digest
        return self._digest.record(self.name)

    def _fetched(self) -> Iterator[pl.DataFrame]:
        digest, count = RowsDigest() if self._hashing else None, 0
        with writing("a temporary file"):
            copy = tempfile.TemporaryFile(dir=self.temp_dir) if self._repeating else None  # noqa: SIM115
        if copy:
            weakref.finalize(self, copy.close)
        with closing(self.frames()) as frames:
            while True:
                with waiting_outside():
                    frame = next(frames, None)
                if frame is None:
                    break
                if digest:
                    digest.add(frame)
                if copy:
                    with writing("a temporary file"):
                        pickle.dump(FrameRows(frame), copy)
                        copy.flush()
                count += 1
                yield frame
        self._digest, self._kept = digest, (copy, count) if copy else None

    def _replayed(self) -> Iterator[pl.DataFrame]:
        assert self._kept
        (copy, count), position = self._kept, 0
        for _ in range(count):
            copy.seek(position)
            rows, position = pickle.load(copy), copy.tell()
            yield rows.frame()


def _gathered(frames: Iterable[pl.DataFrame], block_bytes: int) -> Iterator[pl.DataFrame]:
    """A driver's batches may be far smaller than a block."""
    held: list[pl.DataFrame] = []
    size = 0
    for frame in frames:
        if held and size + frame_bytes(frame) > block_bytes:
            yield pl.concat(held, rechunk=len(held) > 1)
            held, size = [], 0
        held.append(frame)
        size += frame_bytes(frame)
    yield pl.concat(held, rechunk=len(held) > 1)


def subquery(query: str) -> str:
    """Only a statement that reads can stand here. The line break ends a last comment."""
    return f"({query}\n) AS given"


def rejected(reason: str) -> InputError:
    """For a reason that is about the query's own text, whose literals may be keys."""
    shown = re.sub(r"'.*'|'.*", "...", reason.splitlines()[0].strip())
    return InputError(f"The database rejects the query: {shown}.", _cure())


def failed(how: str = "") -> InputError:
    """For any other reason."""
    return InputError(f"The query failed{how}. The database's words could hold a cell, so are withheld.", _cure())


def _cure() -> str:
    return f"Give {spell('query')} one SELECT statement, and try it in the database's own client."
