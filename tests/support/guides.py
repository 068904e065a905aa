"""Runs a page of the manual as it is printed, with real processes in one folder.

In a `console` block, `NAME$ blindalign ...` starts a party, and all of a block's parties run together. The lines under
a command must be in what it says, where `...` stands for any text. `$ cat FILE` shows a file: an input is written from
the lines under it, and a file that already exists must equal them.
"""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language="console", heading=None):
    """The code blocks of a page, such as "docs/keys.md", or of one of its sections."""
    text = (ROOT / page).read_text("utf-8")
    if heading:
        text = re.split(r"\n##+ ", text.split(f"# {heading}\n")[1])[0]
    found = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    assert found, f"{page} has no {language} block"
    return found


def follow(parties, page, heading=None, instead=None):
    """Type in every console block. `instead` replaces texts, such as an address, first."""
    for block in blocks(page, heading=heading):
        for printed, typed in (instead or {}).items():
            block = block.replace(printed, typed)
        type_in(parties, block)


def type_in(parties, block):
    running = []

    def finish():
        for process, shown in running:
            assert process.finish() == 0, process.said
            for line in filter(None, map(str.strip, shown.splitlines())):
                pattern = ".*".join(map(re.escape, line.split("...")))
                assert re.search(pattern, process.said), f"{line!r} is not in {process.said}"
        running.clear()

    _, *parts = re.split(r"^(\w*)\$ +(.*)\n", block.replace("\\\n", ""), flags=re.MULTILINE)
    for name, line, shown in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        program, *words = shlex.split(line, comments=True)
        if program == "cat":
            finish()
            path, text = parties.folder / words[0], shown.strip("\n") + "\n"
            if not path.exists():
                path.write_text(text, "utf-8")
            assert path.read_text("utf-8") == text
            continue
        assert program == "blindalign"
        if "--invite-file" in words and running:
            running[0][0].wait_for((parties.folder / words[words.index("--invite-file") + 1]).exists, "an invite")
        elif not name:
            finish()
        running.append((parties.start(f"{name or 'alone'}{len(parties.started)}", *words), shown))
    finish()
