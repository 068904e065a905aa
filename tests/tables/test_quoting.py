"""Dialects of delimited text, the doubt between them, and what database clients print around the rows."""

import gzip
import random

import pytest
from support.tables import CANARY, deliver, engine_with, frame_of, refusal, saved

from blindalign.tables.formats.csv.dialects import Dialect, requoted
from blindalign.tables.formats.text import without_ending


def escaped(cell, separator):
    for mark, letter in (("\\", "\\"), ("\n", "n"), ("\r", "r"), ("\t", "t")):
        cell = cell.replace(mark, "\\" + letter)
    return cell.replace(separator, "\\" + separator)


def spark(cell, separator):
    needs_quotes = not cell or cell == "\\N" or any(mark in cell for mark in f'{separator}"\r\n')
    return enclosed(cell, "") if needs_quotes else cell


def enclosed(cell, _):
    return '"' + cell.replace("\\", "\\\\").replace('"', '\\"') + '"'


@pytest.mark.parametrize("separator", [",", "\t", "|", "\x01"])
@pytest.mark.parametrize("write", [escaped, spark, enclosed])
def test_whatever_a_backslash_writer_writes_is_read_back(tmp_path, write, separator):
    chance = random.Random(separator)
    parts = ['"', "\\", separator, "\n", "\r", "\t", " ", "N", "n", "é", ","]
    for _ in range(12):
        cells = (
            None if chance.random() < 0.1 else "".join(chance.choices(parts, k=chance.randrange(5))) for _ in range(60)
        )
        rows = [(f"k{i}", next(cells), next(cells)) for i in range(30)]
        # Without such a cell, nothing tells Spark's bare cells from those with escapes.
        rows.insert(chance.randrange(30), ("path", "C:\\data", "x"))
        lines = [separator.join("\\N" if it is None else write(it, separator) for it in row) for row in rows]
        table = saved(tmp_path, chance.choice(["\n", "\r\n"]).join([separator.join(["id", "a", "b"]), *lines]))
        assert frame_of(table, block_bytes=chance.choice([20, 1 << 20]), quoting="backslash").rows() == rows


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_row_of_nulls_is_a_row(tmp_path, width, block_bytes):
    lines = [["id", "a", "b"], ["\\N"] * 3, ["k", "x", "y"], [], ["\\N"] * 3]
    table = saved(tmp_path, "".join("\t".join(line[:width]) + "\n" for line in lines))
    nothing = (None,) * width if width > 1 else ("",)
    rows = frame_of(table, block_bytes=block_bytes, quoting="backslash").rows()
    assert rows == [nothing, ("k", "x", "y")[:width], nothing]


@pytest.mark.parametrize(
    "text", [" id | n\n----+---\n a  | 1\n(1 row)\n", "+----+---+\n| id | n |\n+----+---+\n| a  | 1 |\n+----+---+\n"]
)
def test_a_table_drawn_for_the_screen_is_called_that(tmp_path, text):
    assert "drawn for the screen" in refusal(saved(tmp_path, text))


def test_requoting_stays_within_its_room():
    chance = random.Random(0)
    for _ in range(2000):
        text = bytes(chance.choices(b'",\\\nN a', k=chance.randrange(12)))
        for dialect in set(Dialect) - {Dialect.CSV}:
            result = requoted(text, dialect, ",", 99)
            assert len(result.text) < 3 * len(text) + 7 and result.whole <= len(text)


def test_one_dialect_serves_all_parts(tmp_path):
    saved(tmp_path, "id,path\na,C:\\new\n", "1.csv")
    saved(tmp_path, 'id,path\nb,"5\\", C:\\\\"\nc,D:\\data\n', "2.csv")
    assert frame_of(tmp_path, quoting="backslash")["path"].to_list() == ["C:\\new", '5", C:\\', "D:\\data"]


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|", "\x01"])
def test_a_stray_quote_swallows_no_row(tmp_path, separator, block_bytes):
    text = f'id,n,note\na,1,x\nb,2,"{CANARY}\nc,3,y\nd,4,5"\ne,5,z\n'.replace(",", separator)
    message = refusal(saved(tmp_path, text), engine=engine_with(block_bytes))
    assert message.startswith("Row 3 ") and 'quoting="none"' in message
    assert frame_of(saved(tmp_path, text), quoting="none")["note"].to_list() == ["x", f'"{CANARY}', "y", '5"', "z"]
    assert frame_of(saved(tmp_path, text), quoting="csv")["id"].to_list() == ["a", "b", "e"]


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
@pytest.mark.parametrize(
    ("rows", "cure"),
    [
        (['a\t"Bo"', "b\tLee"], "none"),
        (['a\t"Lee, Bo"', 'b\t5" nail'], "none"),
        (['a\t"Bo" Lee', "b\tx"], "none"),
        (['a\t"open', "b\tx"], "none"),
        (['a\t"5\\" nail"', "b\tx"], "backslash"),
        (['a\t5\\" nail', "b\tx"], "backslash"),
        (["a\tDOMAIN\\\\user", "b\tx"], "backslash"),
        (["a\ttwo\\nlines", "b\t\\N"], "backslash"),
    ],
)
def test_a_file_that_leaves_doubt_names_the_option(tmp_path, rows, cure, block_bytes):
    for ordered in (rows, rows[::-1]):
        table = saved(tmp_path, "\n".join(["id\tnote", *ordered, ""]))
        assert f'quoting="{cure}"' in refusal(table, engine=engine_with(block_bytes))


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ('id\tnote\na\t5" nail\nb\tC:\\temp\n', ['5" nail', "C:\\temp"]),
        ("id\tnote\na\t\\N\nb\tx\n", ["\\N", "x"]),
        ('id\tnote\na\t"two\nlines"\nb\t"Bo"\nc\tx\n', ["two\nlines", "Bo", "x"]),
        ('id\tnote\na\t"Lee, Bo"\nb\t"5"" nail"\nc\tx\n', ["Lee, Bo", '5" nail', "x"]),
        ('"id"\t"note"\n1\t"Bo"\n2\t\n', ["Bo", None]),
        ('id,note\na,"High St\nLondon, UK"\n', ["High St\nLondon, UK"]),
        ('id,n,note\na,1,"x\ny,z,w"\nb,2,"Lee, Bo"\n', ["x\ny,z,w", "Lee, Bo"]),
        ('id,note\na,"{""b"":""\\""""}"\nb,"C:\\"\n', ['{"b":"\\""}', "C:\\"]),
    ],
)
def test_a_file_that_leaves_no_doubt_needs_no_option(tmp_path, text, notes):
    for block_bytes in (4, 1 << 20):
        assert frame_of(saved(tmp_path, text), block_bytes=block_bytes)["note"].to_list() == notes


@pytest.mark.parametrize("spelled", [None, "\x01", "\\001", "\\x01", "\\u0001", "^A"])
def test_ctrl_a_separates(tmp_path, spelled):
    table = saved(tmp_path, "a\x01Lee, Bo\nb\x01Li, Na\n", "000000_0")
    assert frame_of(table, "1", no_header=True, separator=spelled).rows() == [("a", "Lee, Bo"), ("b", "Li, Na")]


@pytest.mark.parametrize("header", ["id", "id,n"])
@pytest.mark.parametrize(
    "closing",
    [
        "\n(2 rows)\n",
        "\r\n\r\n(2 rows affected)\r\n\r\nCompletion time: 2024-05-06T07:08:09.1234567+02:00\r\n",
        "\n\n(2 row(s) affected)",
        "\n\n(2 行受影响)\n",
        "\n\n2 rows selected.\n\nElapsed: 00:00:00.01\n",
        "\n\n2 rows selected.\n\nSQL> spool off\n",
        "\n\n  2 record(s) selected.\n\n",
        "\n2 rows in set (0.00 sec)\n",
        "\n\\.\n",
        "\r\n\x1a",
        "\x1a\x1a",
    ],
)
def test_closing_lines_are_no_rows(tmp_path, header, closing):
    text = f"{header}\n" + "\n".join(key + ",1" * ("," in header) for key in "ab") + closing
    for block_bytes in (3, 1 << 20):
        assert frame_of(saved(tmp_path, text), block_bytes=block_bytes)["id"].to_list() == ["a", "b"]


def test_only_the_end_of_a_file_closes_it(tmp_path):
    assert refusal(saved(tmp_path, "id,n\na,1\n(1 row)\nb,2\n")).startswith("Row 3 ")
    assert refusal(saved(tmp_path, "id,n\na,1\nb\n(2 rows)\n")).startswith("Row 3 ")
    assert frame_of(saved(tmp_path, "id,n\na,1\n(1 Zeile betroffen)\n")).rows() == [("a", "1")]
    assert frame_of(saved(tmp_path, "id\n(2 pack)\n")).rows() == [("(2 pack)",)]
    assert frame_of(saved(tmp_path, "id,n\na,(2 rows)\n")).rows() == [("a", "(2 rows)")]
    assert frame_of(saved(tmp_path, "id,n\n\n(0 rows affected)\n")).shape == (0, 2)


def test_the_dashes_under_a_header_are_no_row(tmp_path):
    assert frame_of(saved(tmp_path, "id,name\n--,----\na,-\n")).rows() == [("a", "-")]
    assert frame_of(saved(tmp_path, "id,name\n-,-\na,b\n")).rows() == [("-", "-"), ("a", "b")]


def test_holding_back_the_end_loses_no_byte():
    chance = random.Random(0)
    for _ in range(200):
        chunks = [chance.randbytes(chance.choice([0, 1, 300, 511, 512, 900])) for _ in range(chance.randrange(6))]
        seen = []
        passed = list(without_ending(chunks, 700, lambda end, seen=seen: seen.append(len(end)) or end))
        assert b"".join(passed) == b"".join(chunks) and seen[0] >= min(512, sum(map(len, chunks)))


def test_small_files_make_one_block_and_keep_their_row_numbers(tmp_path):
    for number in range(30):
        saved(tmp_path, f"id,n\n\na{number},1\n(1 row)\n", f"parts/day={number}/p.csv")
    deliver(tmp_path / "parts", None, tmp_path / "out.csv", common=lambda positions: positions < 0)
    assert (tmp_path / "out.csv").read_text() == "id,n,day\n" + "".join(f"a{n},1,{n}\n" for n in range(30))
    saved(tmp_path, "id,n\n\na,1\nb\n", "parts/day=17/p.csv")
    assert refusal(tmp_path / "parts").startswith("Row 4 of day=17/p.csv")


def test_a_cut_last_row_among_small_archives_keeps_its_number(tmp_path):
    for number in range(5):
        saved(tmp_path, gzip.compress(b"id,n\na,1\n\nb,2\nc" + b",3" * (number != 3)), f"{number}.csv.gz")
    assert refusal(tmp_path).startswith("Row 5 of 3.csv.gz")
