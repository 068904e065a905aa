import socket
from datetime import date, datetime
from decimal import Decimal
from urllib.parse import urlsplit

import polars as pl
import pytest
from support.mariadb import PASSWORD, mariadb, run
from support.relay import Relay
from support.tables import CANARY, deliver, frame_of, refusal

from blindalign.errors import InputError
from blindalign.options import ReadOptions
from blindalign.tables.opening import open_source

MANY = "SELECT seq AS id, REPEAT('x', 2000) AS pad FROM seq_1_to_{}"


@pytest.fixture(scope="module")
def server():
    with mariadb() as url:
        people = f"INSERT INTO people VALUES ('007', 1), ('{CANARY}', NULL), ('Zoë', 3)"
        run(url, "CREATE TABLE people (id varchar(9) CHARACTER SET latin1, n int)", people, "CREATE SEQUENCE counter")
        yield url


def test_a_query_is_a_table(server, tmp_path):
    query = "SELECT p.id, p.n, q.n FROM people p JOIN people q USING (id) WHERE id LIKE '%' ORDER BY id DESC -- all\n;"
    url = server.replace("mysql", "mariadb+pymysql") + "?charset=utf8"
    deliver(url, None, tmp_path / "rest.csv", common=lambda positions: positions < 0, query=query)
    assert (tmp_path / "rest.csv").read_text() == f"id,n,n\nZoë,3,3\n{CANARY},,\n007,1,1\n"
    assert frame_of(server, query="WITH none AS (SELECT * FROM people WHERE n < 0) SELECT * FROM none").shape == (0, 2)


def test_values_lose_nothing(server):
    digits = "123456789012345678901234567890.123456789012345"
    columns = {
        "decimal(10, 2)": ("0.50", Decimal("0.50")),
        "decimal(38, 38)": ("-0." + "9" * 38, Decimal("-0." + "9" * 38)),
        "decimal(4) unsigned": ("9999", Decimal(9999)),
        "decimal(45, 15)": (digits, digits),
        "bigint unsigned": (str(2**64 - 1), 2**64 - 1),
        "bigint": (str(-(2**63)), -(2**63)),
        "int(5) zerofill": ("42", "00042"),
        "double": ("0.1e0 + 0.2e0", 0.1 + 0.2),
        "date": ("'9999-12-31'", date(9999, 12, 31)),
        "datetime(6)": ("'1000-01-02 03:04:05.000006'", datetime(1000, 1, 2, 3, 4, 5, 6)),
        "datetime": ("'2024-01-02 03:04:05'", datetime(2024, 1, 2, 3, 4, 5)),
        "time": ("'-838:59:59'", "-838:59:59"),
        "year": ("2024", "2024"),
        "varbinary(2)": ("x'00ff'", b"\0\xff"),
        "bit(1)": ("1", b"\1"),
        "text COLLATE utf8mb4_bin": ("'😀'", "😀"),
        "json": ("""'{"b": 1.0}'""", '{"b": 1.0}'),
        "enum('a', 'b')": ("'b'", "b"),
        "uuid": ("'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    }
    run(
        server,
        f"CREATE TABLE kinds ({', '.join(f'c{index} {kind}' for index, kind in enumerate(columns))})",
        f"INSERT INTO kinds VALUES ({', '.join(typed for typed, _ in columns.values())})",
        "INSERT INTO kinds VALUES ()",
    )
    frame = frame_of(server, "", query="SELECT * FROM kinds")
    assert frame.rows() == [tuple(read for _, read in columns.values()), (None,) * len(columns)]
    assert frame.dtypes[0] == pl.Decimal(10, 2) and str(frame.item(0, 0)) == "0.50"
    assert frame_of(server, "", query="SELECT SUM(c0), c0 / 3 FROM kinds").row(0) == (
        Decimal("0.5"),
        Decimal("0.166667"),
    )


def test_a_date_of_zeros_is_not_made_blank(server):
    run(server, "CREATE TABLE zeros (id int, born date)", "INSERT INTO zeros VALUES (1, '0000-00-00')")
    assert "AS CHAR" in refusal(server, query="SELECT * FROM zeros")
    assert frame_of(server, query="SELECT id, CAST(born AS CHAR) FROM zeros").row(0) == (1, "0000-00-00")


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT * FROM persons", "persons"),
        ("SELECT mail FROM people", "mail"),
        (f"SELECT 1 AS id '{CANARY}'", "syntax error"),
        ("DELETE FROM people RETURNING id", "SELECT"),
        ("SELECT * FROM people; DROP TABLE people", "SELECT"),
        ("SELECT id, id FROM people INTO OUTFILE 'copy'", "SELECT"),
        ("SELECT NEXTVAL(counter) AS id", "failed"),
    ],
)
def test_a_bad_query_is_explained_and_changes_nothing(server, query, cause):
    assert cause in refusal(server, query=query)
    assert run(server, "SELECT COUNT(*), MAX(next_not_cached_value) FROM people, counter") == ((3, 1),)


def test_a_server_s_own_limit_does_not_cut_the_rows(server):
    run(server, "SET GLOBAL sql_select_limit = 1")
    try:
        assert len(frame_of(server, query="SELECT * FROM people")) == 3
    finally:
        run(server, "SET GLOBAL sql_select_limit = DEFAULT")


def test_rows_are_streamed_and_the_rest_is_not_fetched(server):
    blocks = open_source(server, ReadOptions(query=MANY.format(10**12))).blocks(1 << 16)
    assert next(blocks).frame()["id"][0] == 1
    blocks.close()


def test_a_failure_after_many_rows_is_not_taken_for_the_end(server):
    query = "SELECT seq AS id, IF(seq < 3000, 1, (SELECT id FROM people WHERE seq > 0)) FROM seq_1_to_5000"
    assert "withheld" in refusal(server, query=query)
    port = urlsplit(server).port
    with Relay(port) as relay:
        blocks = open_source(server.replace(f"127.0.0.1:{port}", relay.address), ReadOptions(query=MANY.format(10**9)))
        relay.after(1 << 20, relay.cut)
        with pytest.raises(InputError, match="connection was lost"):
            list(blocks.blocks())


def test_no_failure_to_connect_shows_the_password(server, monkeypatch):
    query = "SELECT 1 AS id"
    assert "user or password" in refusal(server.replace(PASSWORD, f"{CANARY}-wrong"), query=query)
    assert "user or password" in refusal(server.replace(PASSWORD, f"[{CANARY}]#?"), query=query)
    assert "no such database" in refusal(server + "x", query=query)
    assert "ssl_ca" in refusal(f"{server}?password={CANARY}", query=query)
    for password in (f"{CANARY} a", f"a@{CANARY}", f"a/{CANARY}", f"1/{CANARY}"):
        assert "%40" in refusal(server.replace(PASSWORD, password), query=query)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert "nothing answers" in refusal(f"mysql://a:{CANARY}@127.0.0.1:{closed.getsockname()[1]}/b", query=query)
    assert CANARY not in open_source(server, ReadOptions(query=query)).record()["name"]
    monkeypatch.setenv("MYSQL_PWD", PASSWORD)
    assert len(frame_of(server.replace(f":{PASSWORD}", ""), query=query)) == 1


def test_asking_for_a_checked_certificate_never_falls_back_to_plain_text(server):
    assert "TLS failed" in refusal(f"{server}?ssl_ca=/etc/ssl/certs/ca-certificates.crt", query="SELECT 1 AS id")
