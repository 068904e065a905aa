"""A database URL and a query as a Source. A driver's own words may hold the password or a cell, so few are shown."""

import re
from collections.abc import Sequence

from blindalign.errors import InputError
from blindalign.tables.source import Source

QUERY_CURE = "Give --query one SELECT statement, and try it in the database's own client."


def open_database(url: str, query: str | None, wanted: Sequence[str]) -> Source:
    scheme, _, rest = url.partition("://")
    # SQLAlchemy's URLs name a driver too, as in postgresql+psycopg.
    kind = scheme.lower().partition("+")[0]
    if kind not in ("sqlite", "postgresql", "postgres"):
        raise InputError(
            "A table's URL must start with postgresql:// or sqlite:///. Export or download anything else as a file."
        )
    query = (query or "").strip().rstrip("; \t\r\n")
    if not query:
        raise InputError("A database needs --query, such as --query 'SELECT * FROM customers'.")
    if kind == "sqlite":
        from blindalign.tables.databases.sqlite import SqliteSource

        return SqliteSource(rest, query, wanted)
    from blindalign.tables.databases.postgresql import PostgresSource

    return PostgresSource(rest, query)


def subquery(query: str) -> str:
    """Only a statement that reads can stand here. The line break ends a last comment."""
    return f"({query}\n) AS given"


def rejected(reason: str) -> InputError:
    """For a reason that is about the query's own text, whose literals may be keys."""
    shown = re.sub(r"'.*'|'.*", "...", reason.splitlines()[0].strip())
    return InputError(f"The database rejects the query: {shown}.\n{QUERY_CURE}")
