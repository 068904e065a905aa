"""A query on MySQL or MariaDB, streamed inside a read-only transaction.

The driver converts nothing. Cells arrive as the text that the server prints, and Polars types a column at a time.
"""

import os
import re
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote, unquote_to_bytes

import polars as pl

from blindalign.errors import InputError
from blindalign.tables.databases.queries import QuerySource, failed, rejected, subquery
from blindalign.tables.limits import extra

T = TypeVar("T")

_BATCH_BYTES = 2 << 20
_CONNECT_SECONDS = 30
_SESSION = (
    "SET SESSION TRANSACTION READ ONLY",
    # A server's own settings could cut the result short in silence, or hang up on a reader that pauses.
    "SET sql_select_limit = 18446744073709551615, net_write_timeout = 86400",
    "START TRANSACTION READ ONLY",
)
_PARAMETERS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket")
_URL = re.compile(
    r"((?P<user>[^:@/\s]*)(:(?P<password>[^@/\s]*))?@)?(?P<host>\[[\da-fA-F:.]+\]|[\w.-]*)(:(?P<port>\d{1,5}))?"
    r"(/(?P<database>[^@?\s]*))?(\?(?P<parameters>[^@\s]*))?"
)
_URL_CURE = "Write mysql://USER:PASSWORD@HOST:PORT/DATABASE, with signs such as @ and / in a password as %40 and %2F."

# The protocol's numbers for types, a column's flags, and errors.
_INTEGERS, _DECIMALS, _DATES, _MOMENTS, _BIT = (1, 2, 3, 8, 9), (0, 246), (10, 14), (7, 12), 16
_FLOATS = {4: pl.Float32(), 5: pl.Float64()}
_STRINGS, _BINARY_CHARSET = (15, 249, 250, 251, 252, 253, 254, 255), 63
_UNSIGNED, _ZEROFILL = 32, 64
_REPEATED_NAME, _SYNTAX = 1060, 1064
#: Errors that quote a name from the query, and never a cell.
_ABOUT_NAMES = (1046, 1049, 1052, 1054, 1109, 1142, 1143, 1146, 1305)
_CONNECTION_FAULTS = {
    **dict.fromkeys((1045, 1130, 1698), "it refuses this user or password"),
    **dict.fromkeys((1044, 1049), "it has no such database, or none that this user may read"),
    **dict.fromkeys((2003, 2006, 2013), "nothing answers at that host and port"),
    **dict.fromkeys((2026, 3159), "TLS failed"),
    1040: "it has too many connections",
}


class MysqlSource(QuerySource):
    """Opening only has the server check the query and name its columns. It runs when the rows are read."""

    def __init__(self, location: str, query: str, wanted: Sequence[str]) -> None:
        self._settings, self._query = _settings(location), query
        (columns,) = self._ask(self._describe)
        super().__init__([name for name, _ in columns])
        self.name = "mysql://" + location.rpartition("@")[2].partition("?")[0]

    def frames(self) -> Generator[pl.DataFrame, None, None]:
        return self._ask(self._frames)

    def _describe(self, cursor: Any) -> Iterable[list[tuple[str, pl.DataType]]]:
        try:
            cursor.execute(f"SELECT 1 FROM {subquery(self._query)} LIMIT 0")
            cursor.fetchall()
        except cursor.connection.Error as error:
            # A subquery may not repeat a column's name, as a join often does. By then it has been parsed.
            if error.args[0] != _REPEATED_NAME:
                raise
        cursor.execute("SET sql_select_limit = 0")
        cursor.execute(self._query)
        yield _columns(cursor)

    def _frames(self, cursor: Any) -> Iterable[pl.DataFrame]:
        cursor.execute(self._query)
        # The types are this run's, since the server may narrow them when it returns no row.
        names, dtypes = zip(*_columns(cursor), strict=True)
        if list(names) != self.columns:
            raise InputError("The query's columns changed while it was read.", "Run again.")
        count = 64
        while True:
            rows = cursor.fetchmany(count)
            columns = list(zip(*rows, strict=True)) or [()] * len(names)
            frame = pl.DataFrame(list(map(_series, self.names, columns, dtypes)))
            yield frame
            if len(rows) < count:
                return
            # In Python, a cell takes about 64 bytes beyond its content.
            count = max(
                1, min(8 * count, _BATCH_BYTES * count // int(frame.estimated_size() + 64 * count * len(names)))
            )

    def _ask(self, question: Callable[[Any], Iterable[T]]) -> Generator[T, None, None]:
        driver = extra("pymysql", "sql")
        connected = False
        try:
            with closing(driver.connect(**self._settings, conv={}, cursorclass=driver.cursors.SSCursor)) as connection:
                # The limit was for a server that never greets. A query may take hours.
                connected, connection._read_timeout = True, None
                cursor = connection.cursor()
                try:
                    for statement in _SESSION:
                        cursor.execute(statement)
                    yield from question(cursor)
                finally:
                    # Otherwise the driver would first fetch every row that is left.
                    if connection._result:
                        connection._result.unbuffered_active = False
                    cursor.connection = None
            return
        except (driver.Error, OSError, ValueError) as error:
            code, reason = error.args[:2] if isinstance(error, driver.Error) and error.args[1:] else (0, "")
        if not connected:
            fault = "TLS failed" if "SSL" in reason and code == 2003 else _CONNECTION_FAULTS.get(code)
            raise InputError(f"Cannot connect to the database: {fault or 'the URL is not accepted'}.", _URL_CURE)
        if code == _SYNTAX or code in _ABOUT_NAMES:
            raise rejected("syntax error" if code == _SYNTAX else reason.replace("'", '"'))
        raise failed(
            ", since the connection was lost" if code in (2006, 2013) else f" with error {code}" if code else ""
        )


def _settings(location: str) -> dict[str, Any]:
    """The driver's keywords for a URL. With a CA, the server's certificate and name are checked."""
    # Strictly, or a piece of the password would be looked up as a host.
    if not (url := _URL.fullmatch(location)) or int(url["port"] or 0) >> 16:
        raise InputError("The database URL cannot be read.", _URL_CURE)
    settings = {name.replace("-", "_"): value for name, value in parse_qsl(url["parameters"]) if name != "charset"}
    if not settings.keys() <= set(_PARAMETERS):
        raise InputError("The database URL has a parameter that is not known.", f"Use {', '.join(_PARAMETERS)}.")
    return {
        **settings,
        "host": url["host"].strip("[]"),
        "port": int(url["port"] or 3306),
        "user": unquote(url["user"] or ""),
        "password": unquote_to_bytes(url["password"] or "") or os.fsencode(os.environ.get("MYSQL_PWD", "")),
        "database": unquote(url["database"] or "") or None,
        "charset": "utf8mb4",
        "connect_timeout": _CONNECT_SECONDS,
        "read_timeout": _CONNECT_SECONDS,
        "ssl_verify_identity": "ssl_ca" in settings,
        "autocommit": None,
    }


def _columns(cursor: Any) -> list[tuple[str, pl.DataType]]:
    # The public description leaves out the flags and the character set.
    return [(field.name, _dtype(field)) for field in cursor._result.fields]


def _dtype(field: Any) -> pl.DataType:
    """What no type holds exactly stays text: 00042 under ZEROFILL, more than 38 digits, a TIME of 800 hours."""
    kind, unsigned = field.type_code, bool(field.flags & _UNSIGNED)
    if field.flags & _ZEROFILL and kind in (*_INTEGERS, *_DECIMALS, *_FLOATS):
        return pl.String()
    if kind in _INTEGERS:
        return pl.UInt64() if unsigned and kind == 8 else pl.Int64()
    # A decimal's length counts its point and its sign.
    if kind in _DECIMALS and field.scale <= (digits := field.length - bool(field.scale) - (not unsigned)) <= 38:
        return pl.Decimal(max(digits, 1), field.scale)
    if kind in (*_DATES, *_MOMENTS):
        return pl.Date() if kind in _DATES else pl.Datetime("us")
    if kind == _BIT or (kind in _STRINGS and field.charsetnr == _BINARY_CHARSET):
        return pl.Binary()
    return _FLOATS.get(kind, pl.String())


def _series(name: str, cells: Sequence[Any], dtype: pl.DataType) -> pl.Series:
    printed = pl.Series(name, cells, pl.Binary if dtype == pl.Binary else pl.String, strict=False)
    if dtype == pl.Date:
        series = printed.str.to_date("%Y-%m-%d", strict=False)
    elif dtype == pl.Datetime:
        series = printed.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    else:
        series = printed.cast(dtype, strict=False)
    if series.null_count() > cells.count(None):
        what = "a date that no calendar has, such as 0000-00-00" if dtype.is_temporal() else "a value beyond its type"
        raise InputError(f"The column {name!r} holds {what}.", "Select it as text, with CAST(name AS CHAR).")
    return series
