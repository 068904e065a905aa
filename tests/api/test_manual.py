import re
from pathlib import Path

from blindalign import Report
from blindalign.cli.app import app

DOCS = Path(__file__).parents[2] / "docs"


def test_the_first_python_example_runs():
    exec(re.search(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL)[1], {})


def test_the_manual_names_every_option_and_report_field():
    manual = set(re.findall(r"[\w-]+", (DOCS / "usage.md").read_text()))
    commands = [app.get_command(None, name) for name in app.list_commands(None)]
    flags = {flag for command in commands for option in command.params for flag in option.opts if flag[0] == "-"}
    assert {"--key", "--revoke"} <= flags
    assert flags | vars(Report()).keys() <= manual
