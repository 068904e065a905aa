"""Help, completion and mistyped lines, none of which needs a run."""

import os
import shlex
import subprocess
import sys
import sysconfig

import pytest

from blindalign import InputError, __version__
from blindalign.cli.app import app, dispatch
from blindalign.cli.invites import read_invite
from blindalign.cli.network import guest_words
from blindalign.reports.failures import describe

COMMANDS = {name: app.get_command(None, name) for name in app.list_commands(None)}


@pytest.fixture
def typed(monkeypatch, tmp_path):
    """Run a line in this process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setattr("blindalign.errors._interface", "command")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["blindalign", *shlex.split(line)])
        return dispatch()

    return run


def test_help_shows_examples_and_loads_no_heavy_library():
    shown = subprocess.run([sys.executable, "-X", "importtime", "-m", "blindalign", "--help"], capture_output=True)
    loaded = {line.split()[-1] for line in shown.stderr.decode().splitlines()}
    assert shown.returncode == 0 and b"blindalign demo" in shown.stdout
    assert "click" in loaded and not {"numpy", "numba", "polars"} & loaded


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("train", "score")])
def test_every_example_in_the_help_parses(name):
    examples = COMMANDS[name].epilog.splitlines()
    assert examples
    for example in examples:
        assert example.split()[0] == name
        assert not COMMANDS[name].make_context(name, shlex.split(example.partition(">")[0])[1:]).args


def test_version(typed, capsys):
    assert typed("--version") == 0
    assert capsys.readouterr().out == f"blindalign {__version__}\n"


@pytest.mark.parametrize(
    ("line", "offered"),
    [("reh", "rehearse"), ("host a.csv --protocol e", "ecdh"), ("train join a.csv --lab", "--label")],
)
def test_bash_completes_commands_options_and_choices(line, offered):
    words = ["blindalign", *line.split()]
    script = f"""eval "$(blindalign completion bash)"
COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
_blindalign_completion blindalign; echo "${{COMPREPLY[@]}}"
"""
    path = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    shown = subprocess.run(["bash", "-c", script], env=os.environ | path, capture_output=True, text=True)
    assert shown.stdout.split() == [offered], shown.stderr


@pytest.mark.parametrize(
    ("line", "naming"),
    [
        ("hots", "hots"),
        ("host", "TABLE"),
        ("host a.csv --out o.csv", "--key"),
        ("host a.csv --key id", "--out"),
        ("join a.csv --key id --unmatched u.csv", "--out"),
        ("join a.csv --key id --out o.csv", "BLINDALIGN_INVITE"),
        ("join a.csv --key id --out o.csv --invite-file missing", "--invite-file"),
        ("join a.csv --key id --out o.csv --invite ba1-CANARYCANARY", "invite"),
        ("join a.csv --key id --out o.csv ba1-CANARYCANARY", "extra argument"),
        ("join a.csv --key id --out o.csv --invite-file ba1-CANARYCANARY", "--invite-file"),
        ("join a.csv --key id --out o.csv --invit=ba1-CANARYCANARY", "--invite"),
        ("inspect a.csv postgresql://me:CANARY@db/sales --key id", "extra argument"),
        ("host a.csv --key id --out o.csv --threads CANARY", "--threads"),
        ("host a.csv --key id --out o.csv --reveal count", "--out"),
        ("coordinate --guest one", "two or more"),
        ("rehearse a.csv b.csv --key id", "--out-dir"),
        ("rehearse a.csv b.csv c.csv --key id --reveal count", "--protocol bloom"),
        ("completion tcsh", "zsh"),
        ("prepare a.csv --key id --out set", "--protocol"),
        ("invite --guest telco --invite-dir standing", "--address"),
    ],
)
def test_a_mistyped_line_names_the_cure_and_no_secret(typed, line, naming, tmp_path):
    with pytest.raises(InputError) as refusal:
        typed(line)
    assert naming in describe(refusal.value) and "CANARY" not in describe(refusal.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_invite_file_may_be_saved_by_any_editor_and_comes_before_the_environment(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("BLINDALIGN_INVITE", "ba1-other")
    (tmp_path / "i").write_text("ba1-code\r\n", encoding)
    assert read_invite(None, tmp_path / "i") == "ba1-code"


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"key": "secret column"}, "--key YOUR_COLUMN --out aligned.csv"),
        ({"key": ["a:int", "b"]}, "--key YOUR_COLUMN_1:int --key YOUR_COLUMN_2 --out aligned.csv"),
        ({"key": "a:phone", "hash": "md5"}, "--key YOUR_COLUMN --out aligned.csv"),
        ({"key": "a", "reveal": "count"}, "--key YOUR_COLUMN --protocol ecdh --reveal count"),
        ({"key": "a", "protocol": "rsa", "rsa_bits": 3072}, "aligned.csv --protocol rsa --rsa-bits 3072"),
    ],
)
def test_the_guests_line_carries_what_must_match(options, ending):
    assert shlex.join(guest_words(options)).endswith(ending)
