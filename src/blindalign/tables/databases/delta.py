"""A Delta table as its log says, at the version that is the latest when it is opened. `deltalake` does the reading."""

import os
import re
from collections.abc import Callable, Generator
from typing import Any, TypeVar

import polars as pl

from blindalign.errors import InputError
from blindalign.storage import Location
from blindalign.storage.buckets.client import RETRIES, explain, finish, in_background
from blindalign.tables.databases.queries import QuerySource
from blindalign.tables.limits import extra

T = TypeVar("T")

#: Each of these changes what a reader must do. Any other could change it in a way that nobody here knows.
_HONOURED = {"columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"}
#: One stream, so that the same version always gives its rows in the same order, and few are held.
_SESSION = {"datafusion.execution.target_partitions": "1"}
_EXPORT = "Export its present rows as Parquet, with the program that keeps it."


class DeltaSource(QuerySource):
    def __init__(self, location: Location) -> None:
        self._location, deltalake = location, extra("deltalake", "delta")
        retries = {"max_retries": RETRIES["max_retries"], "retry_timeout": f"{RETRIES['retry_timeout'].seconds}s"}
        settings = {name: str(value) for name, value in retries.items()} if location.bucket else None
        self._table = self._ask(lambda: deltalake.DeltaTable(_uri(location), storage_options=settings))
        protocol = self._table.protocol()
        if protocol.min_reader_version > 3:
            raise self._unsupported(f"version {protocol.min_reader_version} of the reader's protocol")
        if unknown := set(protocol.reader_features or ()) - _HONOURED:
            raise self._unsupported(", ".join(sorted(unknown)))
        super().__init__([field.name for field in self._table.schema().fields])
        self.name, self.paths = f"{location} (version {self._table.version()})", [location]

    def frames(self) -> Generator[pl.DataFrame, None, None]:
        # The library's own reader holds the GIL while it waits for a store, which would stop this party's heartbeat.
        reader = extra("pyarrow", "delta").RecordBatchReader
        batches = self._ask(lambda: reader.from_stream(self._table.scan(session_config=_SESSION)))
        frame, schema = None, batches.schema
        while (batch := self._ask(lambda: next(batches, None))) is not None:
            yield (frame := self._frame(batch))
        if frame is None:
            yield self._frame(schema.empty_table())

    def _frame(self, batch: Any) -> pl.DataFrame:
        frame = pl.DataFrame(batch)
        # A partition's column arrives as a dictionary.
        return frame.with_columns(pl.col(pl.Categorical).cast(pl.String)).rename(
            dict(zip(frame.columns, self.names, strict=True))
        )

    def _ask(self, work: Callable[[], T]) -> T:
        return finish(in_background(work, self._explain))

    def _explain(self, error: BaseException) -> InputError:
        """The library's words may hold a cell or a key."""
        reason = re.sub(r"\x1b\[\d+m|\s*↳", "", str(error))
        if features := re.search(r"(?i)(?:unsupported|unknown)[^\n]*feature[^\n]*", reason):
            named = re.findall(r"[\"']([\w-]+)[\"']", features[0]) or re.findall(r"\b[A-Z][a-z]+[A-Z]\w+", features[0])
            return self._unsupported(", ".join(named) or "a feature")
        if re.search(r"(?i)catalog.?(managed|owned|version)", reason):
            return self._unsupported("catalogManaged")
        if version := re.search(r"(?i)reader version:? (\d+)", reason):
            return self._unsupported(f"version {version[1]} of the reader's protocol")
        if re.search(r"not found|No such file|status code: 404", reason):
            cause = f"The Delta table {self._location} lacks a file that its log names."
            return InputError(cause, "Run again if it was being vacuumed, or else copy the whole table again.")
        if self._location.bucket and re.search(r"HTTP error|status code|[cC]redential", reason):
            return explain("read", self._location, error)
        return InputError(f"The Delta table {self._location} is damaged, or may not be read.", _EXPORT)

    def _unsupported(self, what: str) -> InputError:
        return InputError(f"The Delta table {self._location} uses {what}, which is not supported.", _EXPORT)


def _uri(location: Location) -> str:
    return str(location) if location.bucket else os.path.realpath(location)
