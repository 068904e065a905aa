import gzip
import random
import subprocess
import sys

import polars as pl
import pytest
import zstandard
from support.tables import CANARY, deliver, engine_with, frame_of, refusal, saved

from blindalign.errors import InputError
from blindalign.tables.opening import open_source

TEXT = 'id,name\n007,"Lée, Bo"\nNA,0.50\n'
ROWS = [("007", "Lée, Bo"), ("NA", "0.50")]
SAVED_AS = {
    "crlf": TEXT.replace("\n", "\r\n"),
    "cr": TEXT.replace("\n", "\r"),
    "no last line end": TEXT[:-1],
    "utf-8 mark": TEXT.encode("utf-8-sig"),
    "utf-16": TEXT.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + TEXT).encode("utf-16-be"),
    "semicolons": "id;name\n007;Lée, Bo\nNA;0.50\n",
    "tabs": "id\tname\n007\tLée, Bo\nNA\t0.50\n",
    "bars": "id|name\n007|Lée, Bo\nNA|0.50\n",
    "all in quotes": '\ufeff"id","name"\n"007","Lée, Bo"\n"NA","0.50"\n',
    "spaces around quotes": '"id", "name"\n"007", "Lée, Bo" \n"NA", "0.50"\n',
    "hint for excel": "sep=^\nid^name\n007^Lée, Bo\nNA^0.50\n",
    "title": "Customers, May; by id\n\n" + TEXT,
    "title that is the key's name": "ID,\n" + TEXT,
    "details above": "Exported,2024-01-02,by hand\nKey:,id,\n\n" + TEXT,
    "blank rows": TEXT.replace("\nNA", "\n\n  \n,\nNA") + ",,,\n\n",
    "separator after each row": 'id,name\n007,"Lée, Bo",\nNA,0.50,\n',
    "separator after the header": TEXT.replace("name", "name,"),
    "gzip": gzip.compress(TEXT.encode()),
    "gzip members": gzip.compress(TEXT[:9].encode()) + gzip.compress(TEXT[9:].encode()),
    "zstd frames": zstandard.compress(TEXT[:9].encode()) + zstandard.compress(TEXT[9:].encode()),
    "gzip of utf-16": gzip.compress(TEXT.encode("utf-16")),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_usual_way_of_saving_gives_the_same_table(tmp_path, form):
    for block_bytes in (1, 5, 1 << 20):
        frame = frame_of(saved(tmp_path, SAVED_AS[form]), block_bytes=block_bytes)
        assert (frame.columns, frame.rows()) == (["id", "name"], ROWS)


@pytest.mark.parametrize("cell", ['5" nail', "x^2", "\ufeffa", "a\0", "#N/A", " a ", "a\\"])
def test_cells_that_trip_other_readers_pass(tmp_path, cell):
    assert frame_of(saved(tmp_path, f"id,n\n{cell},{cell}\n", "a [1].csv")).rows() == [(cell, cell)]


def test_options_say_what_the_file_cannot(tmp_path):
    assert frame_of(saved(tmp_path, TEXT.encode("cp1252")), encoding="cp1252").rows() == ROWS
    assert frame_of(saved(tmp_path, TEXT.encode("utf-16-le")), encoding="utf-16-le").rows() == ROWS
    assert frame_of(saved(tmp_path, TEXT.encode("utf-8-sig")), encoding="cp1252").rows() == ROWS
    assert frame_of(saved(tmp_path, 'id, name\n007, "Lée, Bo"\nNA, 1\n')).rows() == [ROWS[0], ("NA", " 1")]
    assert frame_of(saved(tmp_path, "id:n\na:1\n"), separator=":").rows() == [("a", "1")]
    assert frame_of(saved(tmp_path, TEXT[8:]), "1", no_header=True).rows() == ROWS
    assert frame_of(saved(tmp_path, "a\t1,5\n", "a.tsv"), "1", no_header=True).rows() == [("a", "1,5")]
    assert "separator=" in refusal(saved(tmp_path, "a;1,5\n"), key="1", no_header=True)
    for option, value in (("encoding", "klingon"), ("encoding", "zip"), ("separator", "ab"), ("sheet", "a")):
        assert option in refusal(saved(tmp_path, TEXT), **{option: value})


@pytest.mark.parametrize("block_bytes", [16, 1 << 20])
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"CANARY,1,2", "has 3 cell"),
        (b"CANARY", "has 1 cell"),
        (b'"CANARY,1', "never closed"),
        (b'"CANARY"x,1', "broken quote"),
        (b"CANARY\xe9,1", "encoding="),
    ],
)
def test_a_bad_row_is_named_as_a_spreadsheet_numbers_it(tmp_path, row, cause, block_bytes):
    text = b'Title\n\nid,n\n"two\nlines",1\n\n' + b"a,1\r\n" * 200 + row + b"\nz,1\n"
    for table in (saved(tmp_path, text), saved(tmp_path, gzip.compress(text), "table.csv.gz")):
        message = refusal(table, engine=engine_with(block_bytes))
        assert message.startswith("Row 206 ") and cause in message


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", {}, "empty"),
        (b"\xef\xbb\xbf\r\n", {}, "empty"),
        (b"customer,n\nCANARY,1\n", {}, "'customer', 'n'"),
        (b"CANARY@a.example,1\nb@a.example,2\n", {}, "no_header"),
        (b"CANARY,Lee\nBo,Li\n", {}, "no_header"),
        (b"id,ID,id\nCANARY,1,2\n", {}, "Columns 1 and 3"),
        (b'id,"n\nCANARY,1\n', {}, "never closed"),
        (b"id,pr\xe9nom\nCANARY,1\n", {}, "encoding="),
        ("id\nCANARY\n".encode("utf-16-le"), {}, "encoding="),
        ("id\nCANARY\n".encode("utf-16")[:-1], {}, "Row 2"),
        (b"id\nCANARY\x81\n", {"encoding": "cp1252"}, "Row 2 has bytes that are not cp1252"),
        (random.Random(0).randbytes(5000), {}, "encoding="),
    ],
)
def test_a_file_that_is_no_table_is_explained(tmp_path, content, options, cause):
    assert cause in refusal(saved(tmp_path, content), **options)


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_a_truncated_archive_is_never_taken_for_a_shorter_table(tmp_path, compress):
    whole = compress(f"id\n{CANARY}\n".encode() + "".join(f"{n}\n" for n in range(50_000)).encode())
    for size in (5, len(whole) // 2, len(whole) - 1):
        assert "truncated" in refusal(saved(tmp_path, whole[:size], "table.csv.gz"))


def test_files_of_a_folder_are_read_in_natural_order(tmp_path):
    for name, text in {"part-10.csv": "ID;n\nc;3\n", "part-2.csv": "id,n\nb,2\n", "_SUCCESS": "x", "e.csv": ""}.items():
        saved(tmp_path, text, name)
    assert frame_of(tmp_path).rows() == frame_of(tmp_path / "part-*").rows() == [("b", "2"), ("c", "3")]
    saved(tmp_path, f"id,n\n{CANARY}\n", "part-11.csv")
    assert refusal(tmp_path).startswith("Row 2 of part-11.csv")
    saved(tmp_path, "id,m\nd,4\n", "part-11.csv")
    assert "differ in their columns" in refusal(tmp_path)
    saved(tmp_path, "{}", "other.jsonl")
    assert "several formats" in refusal(tmp_path)
    assert "no files" in refusal(tmp_path / "*.parquet")
    assert "does not exist" in refusal(tmp_path / "absent.csv")


def test_pieces_for_other_machines_give_the_same_rows(tmp_path):
    table = saved(tmp_path, "\ufeffTitle\nid,n\n" + "".join(f'{n},"a\n{n}"\n' for n in range(100)))
    pieces = list(open_source(table, wanted=["id"]).pieces(64, remote=True))
    assert len(pieces) > 10 and pl.concat(piece.load().frame() for piece in pieces).equals(frame_of(table))


def test_a_whole_header_line_is_not_taken_for_one_columns_name(tmp_path):
    with pytest.raises(InputError, match="columns are: 'a', 'b'"):
        open_source(saved(tmp_path, b"a,b\n1,2\n"), wanted=["a,b"])


def test_a_long_cell_is_no_obstacle(tmp_path):
    text = f"id,note\na,{'x' * 3_000_000}\n"
    deliver(saved(tmp_path, text), tmp_path / "out.csv", engine=engine_with(1 << 20))
    assert (tmp_path / "out.csv").read_text() == text


def test_csv_to_csv_never_imports_polars(tmp_path):
    script = "import sys, blindalign; blindalign.rehearse(['a.csv', 'b.csv'], 'id', out_dir='out', keep=False)\n"
    for name in ("a.csv", "b.csv"):
        saved(tmp_path, TEXT, name)
    subprocess.run([sys.executable, "-c", script + "assert 'polars' not in sys.modules"], cwd=tmp_path, check=True)
    assert len((tmp_path / "out/a.csv").read_text()) == len(TEXT)
