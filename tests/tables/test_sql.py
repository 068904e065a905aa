import hashlib
import re
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest
from adbc_driver_postgresql import dbapi
from support.keys import digests, expected
from support.postgres import PASSWORD, postgres
from support.processes import Parties
from support.tables import CANARY, deliver, frame_of, refusal

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.tables.databases import sqlite
from blindalign.tables.opening import open_source

PEOPLE = f"CREATE TABLE people (id text, n int); INSERT INTO people VALUES ('007', 1), ('{CANARY}', NULL)"


def run_in_sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return f"sqlite:///{path}"


@pytest.fixture(scope="module")
def server():
    with postgres() as url:
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            for statement in [*PEOPLE.split(";"), "CREATE SEQUENCE counter"]:
                cursor.execute(statement)
        yield url


@pytest.fixture
def file(tmp_path):
    return run_in_sqlite(tmp_path / "my data.db", PEOPLE)


@pytest.fixture(params=["file", "server"])
def url(request):
    return request.getfixturevalue(request.param)


def test_a_query_is_a_table(url, tmp_path):
    query = "SELECT p.id, p.n, q.n FROM people p JOIN people q USING (id) ORDER BY id -- all\n;"
    deliver(url, tmp_path / "out.csv", tmp_path / "rest.parquet", common=lambda positions: positions == 0, query=query)
    assert (tmp_path / "out.csv").read_text() == "id,n,n\n007,1,1\n"
    rest = pl.read_parquet(tmp_path / "rest.parquet")
    assert rest.rows() == [(CANARY, None, None)] and rest.dtypes[1].is_integer()


def test_no_rows_still_give_the_columns(url):
    assert frame_of(url, query="SELECT * FROM people WHERE n < 0").columns == ["id", "n"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (None, "query="),
        ("SELECT * FROM persons", "persons"),
        ("SELECT mail FROM people", "mail"),
        ("SELECT n FROM people", "no column 'id'"),
        (f"SELECT 1 AS id '{CANARY}'", "syntax error"),
        ("DELETE FROM people RETURNING id", "SELECT"),
        ("SELECT * FROM people; DROP TABLE people", "SELECT"),
    ],
)
def test_a_bad_query_is_explained_and_changes_nothing(url, query, cause):
    assert cause in refusal(url, query=query)
    assert len(frame_of(url, query="SELECT * FROM people")) == 2


def test_a_failure_on_a_row_does_not_quote_it(file, server):
    assert "withheld" in refusal(file, query="SELECT json_extract('{}', id) AS id FROM people WHERE n IS NULL")
    assert "UTF-8" in refusal(file, query="SELECT id || CAST(x'ff' AS text) AS id FROM people WHERE n IS NULL")
    assert "withheld" in refusal(server, query="SELECT id::int FROM people")


def test_a_failure_after_many_rows_is_not_taken_for_the_end(server):
    query = "SELECT repeat('x', 4000) AS pad, 1 / (5000 - n) AS id FROM generate_series(1, 5000) n"
    assert "failed" in refusal(server, query=query)


def test_the_server_is_only_read(server):
    assert "failed" in refusal(server, query="SELECT nextval('counter') AS id")


def test_postgresql_values_lose_nothing(server):
    columns = {
        "0.50::numeric(10, 2)": Decimal("0.50"),
        "123456789012345678901234567890.123456789012345": "123456789012345678901234567890.123456789012345",
        "900000000000000001::bigint": 900000000000000001,
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "'1990-03-25'::date": date(1990, 3, 25),
        "'2024-01-02 03:04+01'::timestamptz": datetime(2024, 1, 2, 2, 4, tzinfo=UTC),
        "'192.0.2.1'::inet": "192.0.2.1",
        "NULL::inet": None,
        "interval '1 month 2 days'": "1 mon 2 days",
        """'{"b": 1.0}'::json""": '{"b": 1.0}',
        "ARRAY[[1], [2]]": "{{1},{2}}",
        "'x'::bytea": b"x",
        "true": True,
    }
    frame = frame_of(server, "", query=f"SELECT {', '.join(columns)}")
    assert frame.row(0) == tuple(columns.values()) and frame.dtypes[0] == pl.Decimal(10, 2)


@pytest.mark.parametrize(
    "value", ["'infinity'::date", "'-infinity'::date", "'infinity'::timestamp", "'NaN'::numeric(5, 2)"]
)
def test_a_value_that_no_column_type_holds_is_refused(server, value):
    assert "::text" in refusal(server, query=f"SELECT 1 AS id, {value} AS odd")


def test_a_numeric_key_matches_its_text(server):
    frame = frame_of(server, query="SELECT 42::numeric(10, 2) AS id, 42::numeric AS bare")
    assert digests(frame, "id") == digests(frame, "bare") == expected("42")


def test_no_failure_to_connect_shows_the_password(server):
    query = "SELECT 1 AS id"
    assert "user or password" in refusal(server.replace(PASSWORD, f"{CANARY}-wrong"), query=query)
    assert "no such database" in refusal(server + "x", query=query)
    for password in (f"{CANARY} a", f"{CANARY}%zz", f"a@{CANARY}", f"a/{CANARY}"):
        assert "%40" in refusal(server.replace(PASSWORD, password), query=query)
    assert "postgresql://" in refusal(server.replace("postgresql", "postgress"), query=query)
    assert "does not exist" in refusal(server.replace("://", ":/"))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "nothing answers" in refusal(f"postgres://a:{CANARY}@127.0.0.1:{closed.getsockname()[1]}/b", query=query)


def test_the_command_line_and_its_report_hide_the_password(server, tmp_path):
    with Parties(tmp_path) as parties:
        words = ["--key", "id", "--query", "SELECT id::int FROM people", "--out-dir", "out", "--report", "run.json"]
        run = parties.start("run", "rehearse", server.replace("postgresql", "postgresql+psycopg"), server, *words)
        assert run.finish() == 2
    assert "query failed" in run.said and CANARY not in run.said + str(run.report)


def test_sqlite_columns_take_a_type_that_fits_every_row(file, monkeypatch):
    monkeypatch.setattr(sqlite, "_BATCH_CELLS", 1)
    query = "SELECT 1 AS id, 1 AS real, NULL AS late UNION ALL SELECT 'x', 0.5, x'ff'"
    assert frame_of(file, query=query).rows() == [("1", 1.0, None), ("x", 0.5, b"\xff")]


def test_sqlite_that_changes_its_types_meanwhile_is_refused(file, tmp_path):
    source = open_source(file, ReadOptions(query="SELECT * FROM people"))
    run_in_sqlite(tmp_path / "my data.db", "UPDATE people SET n = 'many'")
    with pytest.raises(InputError, match="changed"):
        list(source.blocks())


def test_sqlite_paths(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    query = "SELECT * FROM people"
    for url in ("sqlite:///my data.db", f"sqlite://{tmp_path}/my data.db"):
        assert len(frame_of(url, query=query)) == 2
    assert "does not exist" in refusal("sqlite:///other.db", query=query)
    assert "sqlite:///my data.db" in refusal("my data.db")
    assert "sqlite:///" in refusal("my data.db", query=query)
    assert [path.name for path in tmp_path.iterdir()] == ["my data.db"]


def test_a_database_in_another_encoding_is_converted(server):
    def made(encoding, statement):
        with dbapi.connect(server, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
        url = server.removesuffix("postgres") + encoding
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
        return url

    people = r"CREATE TABLE people AS SELECT E'Zo\353' AS id"
    latin, unstated = made("latin1", people), made("sql_ascii", people)
    for url in (latin, f"{latin}?client_encoding=LATIN1"):
        frame = frame_of(url, query="SELECT id, 1 AS année FROM people WHERE id = 'Zoë'")
        assert frame.to_dicts() == [{"id": "Zoë", "année": 1}]
    cure = re.search(r"convert_from.*\)", refusal(unstated, query="SELECT * FROM people"))[0]
    assert frame_of(unstated, query=f"SELECT {cure.replace('name', 'id')} AS id FROM people").item() == "Zoë"


def test_a_query_s_record_is_of_the_rows_that_were_read(server):
    source = open_source(server, ReadOptions(query="SELECT n, random()::text AS id FROM generate_series(1, 500) n"))
    source.start_hashing()
    first, second = (pl.concat(rows.frame() for rows in source.repeatable().blocks(size)) for size in (300, 5000))
    text, record = first.write_csv().encode(), source.record()
    assert first.equals(second) and len(first) == 500
    assert (record["sha256"], record["bytes"]) == (hashlib.sha256(text).hexdigest(), len(text))
    assert record["name"] == "postgresql://" + server.partition("@")[2] and "CSV" in record["hashed"]
