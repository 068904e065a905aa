"""A query on PostgreSQL, streamed in Arrow batches inside a read-only transaction."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import polars as pl

from blindalign.errors import InputError
from blindalign.tables.databases.queries import QuerySource, failed, rejected, subquery
from blindalign.tables.limits import extra

T = TypeVar("T")

#: Types that Arrow holds exactly. The server spells any other as text, even an array: the driver would flatten it.
_KEPT = re.compile(r"bool|int[248]|float[48]|text|varchar|bpchar|bytea|date|time|timestamp(tz)?")
_CONNECT_SECONDS = 30
_RECODED = "convert_from(convert(convert_to(name, 'SQL_ASCII'), 'LATIN1', 'UTF8'), 'SQL_ASCII')"
_CONNECTION_FAULTS = {
    r"password|authentication|role .* does not exist|pg_hba": "it refuses this user or password",
    r"database .* does not exist": "it has no such database",
    r"translate host name": "its host name is not known",
    r"refused|timeout|timed out|unreachable|No route|No such file": "nothing answers at that host and port",
    r"SSL|certificate": "TLS failed",
}
_URL_CURE = (
    "Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with signs such as @ and / in a password as %40 and %2F."
)


class PostgresSource(QuerySource):
    """Opening only has the server check the query. It runs when the rows are read."""

    def __init__(self, location: str, query: str, wanted: Sequence[str]) -> None:
        # Otherwise a piece of the password would be looked up as a host.
        if not re.fullmatch(r"([^@/\s]*@)?[^@\s?]*(\?[^@\s]*)?", location):
            raise InputError("The database URL cannot be read.", _URL_CURE)
        # The server converts from the database's own encoding. Of two values for a parameter, the last counts.
        added = "client_encoding=UTF8" + (
            "" if "connect_timeout=" in location else f"&connect_timeout={_CONNECT_SECONDS}"
        )
        self._url = f"postgresql://{location}{'&' if '?' in location.rpartition('@')[2] else '?'}{added}"
        (schema,) = self._ask(lambda cursor: [cursor.adbc_execute_schema(f"SELECT * FROM {subquery(query)}")])
        super().__init__(schema.names)
        self.name = "postgresql://" + location.rpartition("@")[2].partition("?")[0]
        self._decimals = list(map(_decimal_type, schema))
        aliases = [f"c{index}" for index in range(len(schema))]
        chosen = [
            alias if _KEPT.fullmatch(field.metadata[b"POSTGRESQL:type"].decode()) else _spelled(alias)
            for alias, field in zip(aliases, schema, strict=True)
        ]
        self._query = f"SELECT {', '.join(chosen)} FROM {subquery(query)}({', '.join(aliases)})"

    def frames(self) -> Generator[pl.DataFrame, None, None]:
        return (self._frame(batch) for batch in self._ask(self._batches))

    def _batches(self, cursor: Any) -> Iterator[Any]:
        cursor.execute(self._query)
        reader, count = cursor.fetch_record_batch(), 0
        for batch in reader:
            count += 1
            yield batch
        if not count:
            yield reader.schema.empty_table()

    def _frame(self, batch: Any) -> pl.DataFrame:
        return pl.DataFrame(list(map(_series, self.names, batch.columns, self._decimals)))

    def _ask(self, question: Callable[[Any], Iterable[T]]) -> Iterator[T]:
        arrow, driver = extra("pyarrow", "sql"), extra("adbc_driver_postgresql.dbapi", "sql")
        connected = False
        try:
            with driver.connect(self._url) as connection, connection.cursor() as cursor:
                connected = True
                cursor.execute("SET TRANSACTION READ ONLY")
                yield from question(cursor)
            return
        except (driver.Error, arrow.ArrowException, OSError, UnicodeError) as error:
            reason, state = str(error), getattr(error, "sqlstate", None) or ""
        if not connected:
            raise _no_connection(reason)
        # Class 42 is for syntax, names and rights.
        if state.startswith("42") and (found := re.search(r"ERROR: +(.+)", reason)):
            raise rejected(found[1])
        if re.search("invalid byte sequence|has no equivalent in encoding", reason):
            cure = f"In SQL_ASCII, select such a column as {_RECODED}, with the encoding that it really has."
            raise InputError("The database holds text that is not in the encoding that it states.", cure)
        raise failed(f" with SQLSTATE {state}" if state else ", or the connection was lost")


def _no_connection(reason: str) -> InputError:
    # Before it dials, the driver quotes the part of the URL that it cannot read.
    faults = _CONNECTION_FAULTS if re.search(r"connection to server|translate host name", reason) else {}
    cause = next((cause for signs, cause in faults.items() if re.search(signs, reason)), "the URL is not accepted")
    return InputError(f"Cannot connect to the database: {cause}.", _URL_CURE)


def _spelled(alias: str) -> str:
    """As the server prints it, which a cast to text does not always do."""
    return f"CASE WHEN num_nulls({alias}) = 0 THEN concat({alias}) END AS {alias}"


def _decimal_type(field: Any) -> pl.Decimal | None:
    """The type of a numeric(precision, scale) column. Without those two, its values stay text and lose no digit."""
    if field.metadata[b"POSTGRESQL:type"] != b"numeric":
        return None
    precision, scale = divmod(int(field.metadata.get(b"POSTGRESQL:typmod", -1)) - 4, 1 << 16)
    return pl.Decimal(precision, scale) if scale <= precision <= 38 else None


def _series(name: str, array: Any, decimal: pl.Decimal | None) -> pl.Series:
    series = pl.Series(name, array)
    if decimal:
        series = series.cast(decimal, strict=False)
    # The driver turns an infinite date into one far beyond any calendar.
    readable = (
        series.dt.year().is_between(-9999, 9999).sum() if series.dtype in (pl.Date, pl.Datetime) else series.count()
    )
    if readable < len(array) - array.null_count:
        raise InputError(f"The column {name!r} holds an infinite date or a NaN.", "Select it as text, with ::text.")
    return series
