"""A query on an SQLite file, which is opened read-only."""

import re
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from blindalign.errors import InputError
from blindalign.storage import Location, reading
from blindalign.tables.databases.queries import QuerySource, failed, rejected, subquery
from blindalign.tables.headers import is_among
from blindalign.tables.rows.values import Kinds, typed_series

_BATCH_CELLS = 200_000
_ABOUT_THE_QUERY = re.compile(r"no such |near |ambiguous column|incomplete input|wrong number of|misuse of")
_ABOUT_THE_FILE = re.compile(r"file is not a database|database is locked|database disk image|unable to open")


class SqliteSource(QuerySource):
    """Opening runs the query once, since any row may bring another type."""

    def __init__(self, location: str, query: str, wanted: Sequence[str]) -> None:
        self._path, self._query = _file(location), query
        kinds: list[Kinds] = []
        for names, columns in self._batches():
            kinds = kinds or [Kinds(is_among(name, wanted)) for name in names]
            for kind, values in zip(kinds, columns, strict=True):
                kind.observe(values)
        self._kinds, self._dtypes = kinds, [kind.dtype for kind in kinds]
        super().__init__(names, estimated_bytes=self._path.stat().st_size)
        self.name, self.paths = f"sqlite:///{Location(self._path)}", [Location(self._path)]

    def frames(self) -> Generator[pl.DataFrame, None, None]:
        return (self._frame(*batch) for batch in self._batches())

    def _frame(self, names: list[str], columns: Sequence[Sequence[Any]]) -> pl.DataFrame:
        dtypes = [kind.observe(values).dtype for kind, values in zip(self._kinds, columns, strict=False)]
        if (names, dtypes) != (self.columns, self._dtypes):
            raise InputError(f"{self._path} changed while it was read.", "Run again.")
        return pl.DataFrame(list(map(typed_series, self.names, columns, dtypes)))

    def _batches(self) -> Iterator[tuple[list[str], Sequence[Sequence[Any]]]]:
        """The names and the columns, at least once."""
        uri = f"{self._path.absolute().as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True, check_same_thread=False)) as connection:
                connection.execute(f"EXPLAIN SELECT * FROM {subquery(self._query)}")
                cursor = connection.execute(self._query)
                names = [column[0] for column in cursor.description]
                cursor.arraysize = max(1, _BATCH_CELLS // len(names))
                yield names, list(zip(*cursor.fetchmany(), strict=True)) or [()] * len(names)
                while rows := cursor.fetchmany():
                    yield names, list(zip(*rows, strict=True))
            return
        except (sqlite3.Error, ValueError) as error:
            reason = str(error)
        if _ABOUT_THE_QUERY.match(reason):
            raise rejected(reason)
        if _ABOUT_THE_FILE.match(reason):
            raise InputError(
                f"Cannot read {self._path}: {reason}.", "Check that it is a whole SQLite file, not in use."
            )
        if reason.startswith("Could not decode"):
            raise InputError(f"{self._path} holds text that is not UTF-8.", "Select that column as CAST(name AS BLOB).")
        raise failed()


def _file(location: str) -> Path:
    """sqlite:///data/a.db is a relative path to SQLAlchemy, and an absolute one to other tools."""
    location = location.partition("?")[0]
    if re.match(r"[^/]*@", location):
        raise InputError("An SQLite URL takes no user or password.", "Write sqlite:///data.db.")
    relative, absolute = Path(location.removeprefix("/")).expanduser(), Path(location)
    with reading(relative):
        for path in (relative, absolute):
            if path.is_file():
                return path
    raise InputError(f"The database {relative} does not exist.", "Write sqlite:///data.db or sqlite:////full/path.db.")
