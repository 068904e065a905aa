"""Each program runs in a process of its own, which starts without any library's threads."""

import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing
import polars as pl
import blindalign
from support.network import TERMS, listener

def align():
    tables = [pl.DataFrame(dict(id=keys)) for keys in (["a", "b"], ["b", "c"])]
    return blindalign.rehearse(tables, key="id")[0].table["id"].to_list()

def child():
    try:
        print(align())
    except blindalign.InputError as error:
        print(error)

host = listener("a")
{before}
process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
process.start()
process.join(60)
"""


@pytest.mark.parametrize("before,said", [("", "['b']"), ("align()", '"spawn"'), ("host.arrive(TERMS)", '"spawn"')])
def test_a_forked_process_works_or_is_told_to_use_spawn(before, said, pytestconfig):
    command = [sys.executable, "-uc", PROGRAM.format(before=before)]
    assert said in subprocess.check_output(command, cwd=pytestconfig.rootpath / "tests", text=True)
