"""Each program runs in a process of its own, which starts without any library's threads."""

import subprocess
import sys

import pytest

PROGRAM = """
import multiprocessing, sys
import polars as pl
from blindalign import InputError, forks
from support.network import TERMS, listener

def child():
    try:
        forks.refuse_unsafe_fork()
        print(pl.DataFrame(dict(a=[2, 1])).sort("a").item(0, 0))
    except InputError as error:
        print(error)

host = listener("a")
{before}
process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
process.start()
process.join(60)
forks.refuse_unsafe_fork()
"""


@pytest.mark.parametrize(
    "before,said",
    [("", "1\n"), ("pl.DataFrame(dict(a=[2, 1])).sort('a')", '"spawn"'), ("host.arrive(TERMS)", '"spawn"')],
)
def test_a_forked_process_works_or_is_told_to_use_spawn(before, said, pytestconfig):
    command = [sys.executable, "-c", PROGRAM.format(before=before)]
    assert said in subprocess.check_output(command, cwd=pytestconfig.rootpath / "tests", text=True)
