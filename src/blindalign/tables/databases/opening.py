"""The table of databases. To add one, write its `Source` in a new file, and give it a line in `_DATABASES`."""

from collections.abc import Sequence
from pkgutil import resolve_name

from blindalign.errors import InputError, spell
from blindalign.tables.source import Source

#: By the scheme of its URL. Each is named and not imported, since it brings its driver with it.
_DATABASES = {
    "sqlite": "sqlite:SqliteSource",
    "postgresql": "postgresql:PostgresSource",
    "postgres": "postgresql:PostgresSource",
    "mysql": "mysql:MysqlSource",
    "mariadb": "mysql:MysqlSource",
}


def open_database(url: str, query: str | None, wanted: Sequence[str]) -> Source:
    scheme, _, rest = url.partition("://")
    # SQLAlchemy's URLs name a driver too, as in postgresql+psycopg.
    kind = scheme.lower().partition("+")[0]
    if kind not in _DATABASES:
        raise InputError(
            "A table's URL must start with postgresql://, mysql://, sqlite:///, s3://, gs:// or az://.",
            "Export or download anything else as a file.",
        )
    query = (query or "").strip().rstrip("; \t\r\n")
    if not query:
        raise InputError(f"A database needs {spell('query')}.", "Give one such as 'SELECT * FROM customers'.")
    return resolve_name(f"{__package__}.{_DATABASES[kind]}")(rest, query, wanted)
