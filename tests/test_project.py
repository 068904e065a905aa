"""Rules that hold across the whole source and manual."""

import ast
import graphlib
import re
import shlex
from pathlib import Path

import grimp
import pytest

import blindalign
from blindalign import training
from blindalign.cli.app import app
from blindalign.errors import flag
from blindalign.options.declaring import options_of

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "src" / "blindalign"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("blindalign", cache_dir=None)
    graphlib.TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()


def test_only_the_command_line_writes_out_a_flag():
    """Elsewhere a message goes through `spell`. The terms keep their flags as names, since reports have them."""
    calls = (blindalign.Host.__init__, blindalign.prepare, blindalign.rehearse, training.join, training.rehearse)
    flags, found = "|".join(flag(name) for call in calls for name in options_of(call)), []
    for path in PACKAGE.rglob("*.py"):
        tree = ast.parse(path.read_text("utf-8"))
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings]
        if "cli" not in path.relative_to(PACKAGE).parts:
            found += [text for text in texts if re.search(rf"\s({flags})\b|^({flags})\b.*\.$", str(text))]
    assert not [text for text in found if "`ray start" not in text]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_links_lead_somewhere_and_its_commands_parse(page):
    text = page.read_text("utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / name if name else page
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
        assert not anchor or anchor in {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
    for line in re.findall(r"\$ +blindalign (.*)", text.replace("\\\n", "")):
        command, words = app, shlex.split(line, comments=True)
        while hasattr(command, "get_command"):
            command = command.get_command(None, words.pop(0))
        assert not command.make_context(command.name, words).args, line
