"""The examples in docs/usage.md and docs/python.md work, and the manual leaves nothing out."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

import blindalign
from blindalign.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"
USAGE = (DOCS / "usage.md").read_text()
COMMANDS = {name: app.get_command(None, name) for name in app.list_commands(None)}


def python_examples():
    """On loopback, in place of the example's address."""
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)
    return [re.sub(r', address=".*?"', "", block) for block in blocks]


def test_the_python_examples_run(capsys):
    rehearsing, hosting, joining, coordinating = python_examples()
    exec(rehearsing, {})
    ours = {"blindalign": blindalign, "customers": pl.DataFrame({"email": ["a@b.cd", "e@f.gh"]})}
    theirs = {"blindalign": blindalign, "subscribers": pl.DataFrame({"mail": ["E@F.GH"]})}
    with ThreadPoolExecutor(2) as pool:
        ours["send_to_telco"] = lambda invite: theirs.update(invite=invite) or pool.submit(exec, joining, theirs)
        ours["send_out"] = lambda invites: [
            pool.submit(blindalign.join, invite, [1, 2, name], protocol="bloom") for name, invite in invites.items()
        ]
        exec(hosting, ours)
        exec(coordinating, ours)
    assert (list(ours["result"].rows), list(theirs["result"].rows)) == ([1], [0])
    assert capsys.readouterr() == ("2\n", "")


def test_every_command_in_the_manual_parses():
    lines = re.findall(r"\$ +blindalign (.*)", USAGE.replace("\\\n", ""))
    assert len(lines) > 3
    for name, *words in map(shlex.split, lines):
        assert not COMMANDS[name].make_context(name, words).args


def test_the_manual_names_every_command_option_and_report_field():
    flags = {flag for each in COMMANDS.values() for option in each.params for flag in option.opts if flag[0] == "-"}
    assert {"--key", "--revoke"} <= flags
    assert {*COMMANDS, *flags, *vars(blindalign.Report())} <= set(re.findall(r"[\w-]+", USAGE))
