import subprocess
import sys

PROGRAM = """
import os, sys
from blindalign.cli.process import run_process
run_process(lambda: os.write(2, b"a cell in a panic") and print("ours", file=sys.stderr) or 5)
"""


def test_what_a_native_library_prints_is_dropped_and_our_own_words_are_not():
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (5, "ours\n")
