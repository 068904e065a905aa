"""What a Python user gets from the declared options: help, types, and messages in Python's words."""

import pydoc
import subprocess
import sys

import pytest

import blindalign
from blindalign import training

PROGRAM = """
import pandas as pd
import polars as pl

import blindalign
from blindalign import training

tables = [pl.DataFrame(), pl.DataFrame()]
reveal_type(blindalign.rehearse(tables, "id", duplicates="first")[0].table)
reveal_type(blindalign.join("invite", "a.csv", key=["a", "b"], memory="4GB").table)
reveal_type(blindalign.Host(wait=5).align([1, 2]).table)
blindalign.rehearse(tables, duplicate="first")
blindalign.rehearse(tables, duplicates="frist")
training.join("invite", "a.csv", "y", ignor="id")
"""


def test_mypy_knows_the_keywords_and_the_type_of_a_result(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--ignore-missing-imports", "--follow-imports=silent", "program.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout.splitlines()
    types = [line.split('"')[1].rpartition(".")[2] for line in said if "Revealed type" in line]
    assert types[:2] == ["DataFrame", "DataFrame"] and "int]" in types[2]
    assert {line.split(":")[1] for line in said if ": error:" in line} == {"12", "13", "14"}


@pytest.mark.parametrize("call", [blindalign.join, blindalign.Host, blindalign.prepare, training.join])
def test_help_lists_each_keyword_with_its_meaning(call):
    shown = pydoc.render_doc(call, renderer=pydoc.plaintext)
    assert "sheet: The sheet of a workbook." in shown and "sheet: str | int | None = None" in shown
    assert "**options" not in shown


def test_a_message_names_the_keyword_and_an_error_has_its_fields():
    with pytest.raises(blindalign.InputError) as refusal:
        blindalign.rehearse([["a"], ["a", "a"]])
    error = refusal.value
    assert (error.fault, error.table) == ("own", "Table 2")
    assert 'duplicates="first"' in error.cure and "--" not in str(error)
    assert str(error) == f"Table 2: {error.cause}\n{error.cure}"
