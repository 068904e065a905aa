"""The examples in docs/keys.md are true."""

import re
from pathlib import Path

import pytest
from support.keys import BLANK, digests, expected, refusal

import blindalign
from blindalign.options.kinds import KINDS

MANUAL = (Path(__file__).parents[2] / "docs" / "keys.md").read_text("utf-8")


def table_under(heading):
    lines = re.search(rf"## {heading}\n(?:[^|].*\n|\n)*((?:\|.*\n)+)", MANUAL)[1].splitlines()[2:]
    return [[re.findall("`(.*?)`", cell) for cell in line.split("|")[1:-1]] for line in lines]


@pytest.mark.parametrize(("kind", "_", "equal", "different"), table_under("Kinds"))
def test_each_kinds_examples(kind, _, equal, different):
    key = [f":{name}" for name in kind]
    assert len(set(digests(equal, *key))) == bool(equal)
    assert len(set(digests(different, *key))) == len(different) > 1


def test_every_kind_is_described():
    assert [name for row in table_under("Kinds") for name in row[0]] == list(KINDS)


@pytest.mark.parametrize(("_", "written", "compared"), table_under("What is never part of a key"))
def test_each_spellings_examples(_, written, compared):
    assert digests(written) == expected(*compared) * len(written)


@pytest.mark.parametrize(("_", "examples"), table_under("What is no key at all"))
def test_each_markers_examples(_, examples):
    assert set(digests(examples)) == {BLANK}


@pytest.mark.parametrize(("_", "example", "cure"), table_under("Columns that stop a run"))
def test_each_guards_example(_, example, cure):
    assert all(word in refusal(example) for word in [*cure, ":exact"])


def test_inspect_prints_what_is_shown(tmp_path):
    table, key, shown = re.search(r"\$ cat .*?\n(.*?)\$ .*? --key (.*?)\n(.*?)\n```", MANUAL, re.DOTALL).groups()
    (tmp_path / "members.csv").write_text(table)
    assert str(blindalign.inspect(tmp_path / "members.csv", key)) == shown
