"""Files past the stated limits are refused by a process that has far too little memory to read them."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest
import xlsxwriter
import zstandard
from support.tables import deliver, frame_of, saved

from blindalign.tables.limits import COLUMNS, ROW_BYTES, WORKBOOK_BYTES

READER = """
import json, resource, sys
import python_calamine
from blindalign.errors import InputError
from blindalign.tables.opening import open_source

def said(name):
    try:
        return str(sum(map(len, open_source(name, wanted=["id"]).blocks())))
    except InputError as error:
        return str(error)

assert said("small.csv") == said("small.jsonl") == "1"
with open("/proc/self/statm") as memory:
    cap = int(memory.read().split()[5]) * resource.getpagesize() + 400_000_000
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
print(json.dumps({name: said(name) for name in sys.argv[1:]}))
"""


def endless(start, unit, compress=zstandard.compress):
    """About 4 GB once unpacked."""
    return compress(start) + compress(unit * (10**6 // len(unit))) * 4000


def workbook(path, change):
    book = openpyxl.Workbook()
    book.active["A1"] = "id"
    change(book.active)
    book.save(path)


def swollen(path):
    """The archive's own record of a member's size bounds what is unpacked."""
    workbook(path, lambda sheet: None)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("xl/padding.xml", " ")
        archive.getinfo("xl/padding.xml").file_size = WORKBOOK_BYTES


def echoing(path):
    """One long shared text, which the reader would copy into each of many cells."""
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet().write_column(0, 0, ["id", *["甲" * 32_000] * 25_000])


PAST_A_LIMIT = {
    "row.csv.gz": (lambda path: path.write_bytes(endless(b"id\na\n", b"x", gzip.compress)), "Row 3 is longer than 16"),
    "quote.csv.zst": (lambda path: path.write_bytes(endless(b'id\na\n"', b"x\n")), "Row 3 is longer than 16"),
    "header.csv.zst": (lambda path: path.write_bytes(endless(b"id", b",x")), "limit"),
    "blank.csv.zst": (lambda path: path.write_bytes(endless(b"", b"\n")), "first 100 rows"),
    "row.jsonl.zst": (lambda path: path.write_bytes(endless(b'{"id":"', b"x")), "Row 1 is longer than 16"),
    "wide.csv": (lambda path: path.write_text("id" + ",x" * COLUMNS), "50,000 columns"),
    "wide.jsonl": (lambda path: path.write_text("".join(f'{{"{n}":1}}\n' for n in range(10**5))), "50,000 columns"),
    "stray.xlsx": (lambda path: workbook(path, lambda sheet: sheet.cell(1048576, 16384, 1)), "column 16384"),
    "swollen.xlsx": (swollen, "2 GB"),
    "echoing.xlsx": (echoing, "2 GB"),
}


@pytest.fixture(scope="module")
def messages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    saved(folder, 'id\n"a"\n', "small.csv")
    saved(folder, '{"id":1}', "small.jsonl")
    for name, (write, _) in PAST_A_LIMIT.items():
        write(folder / name)
    return json.loads(subprocess.check_output([sys.executable, "-c", READER, *PAST_A_LIMIT], cwd=folder))


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused_under_a_memory_cap(messages, name):
    assert PAST_A_LIMIT[name][1] in messages[name]


@pytest.mark.parametrize(
    "text",
    ["id\n" + "x" * ROW_BYTES, "id" + ",x" * (COLUMNS - 1) + "\na" + "," * (COLUMNS - 1)],
    ids=["row", "columns"],
)
def test_a_file_at_a_limit_passes(tmp_path, text):
    deliver(saved(tmp_path, text + "\n"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == text + "\n"


def test_a_far_cell_that_has_only_a_format_does_not_count(tmp_path):
    workbook(tmp_path / "a.xlsx", lambda sheet: setattr(sheet.cell(1048576, 16384), "number_format", "0.00"))
    assert frame_of(tmp_path / "a.xlsx").shape == (0, 1)
