"""Three sample tables, aligned by three real processes over loopback."""

import csv
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import click

from blindalign.cli.commands import command, flags
from blindalign.cli.display import Display, say
from blindalign.errors import InputError, PeerError
from blindalign.options import checks
from blindalign.options.declaring import Option, check_options
from blindalign.options.protocol import Protocol, ProtocolKeywords
from blindalign.options.tables import ReportKeywords
from blindalign.protocols.catalogue import needs_coordinator

POPULATION, ROWS, SHOWN = 2000, 1000, 5
#: Each party's key column, how it writes an address, and its other column.
SAMPLES: dict[str, tuple[str, Callable[[str], str], str]] = {
    "bank": ("email", str.lower, "balance"),
    "telco": ("mail", str.upper, "minutes"),
    "shop": ("customer", str.capitalize, "orders"),
}


class _DemoKeywords(ProtocolKeywords, ReportKeywords, total=False):
    out_dir: Annotated[str, Option("Output", checks.path, "DIR", "Keep the files in this new folder.")]


@command(
    flags(_DemoKeywords, without=["force", "purpose"]),
    examples=["demo", "demo --protocol rsa --out-dir sample"],
)
def demo(progress: Display, **options: Any) -> None:
    """Align three sample tables as three processes."""
    checked = check_options(_DemoKeywords, options)
    progress.close()
    with ExitStack() as stack:
        folder = checked.get("out_dir") or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if folder.is_dir() and any(folder.iterdir()):
            raise InputError(f"--out-dir {folder} is not empty. Name a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        _make_tables(folder)
        say(f"A bank, a telco and a shop each hold {ROWS:,} customers. Each runs one command:\n")
        reports = [
            word
            for path in checked.get("report", ())
            for word in ("--report", str(path) if path.bucket else os.path.abspath(path))
        ]
        _run_parties(folder, _commands(checked.get("protocol"), reports))
        click.echo(_side_by_side(folder))
    if "out_dir" in checked:
        say(f"\nThe tables and the aligned files are in {folder}.")


def _make_tables(folder: Path) -> None:
    chance = random.Random(0)
    for name, (key, spell, column) in SAMPLES.items():
        people = chance.sample(range(POPULATION), ROWS)
        rows = (f"{spell(f'user{person:04}@example.com')},{chance.randrange(1000)}\n" for person in people)
        (folder / f"{name}.csv").write_text(f"{key},{column}\n{''.join(rows)}")


def _commands(protocol: Protocol | None, reports: list[str]) -> dict[str, list[str]]:
    """Each party's words, the centre first."""
    centre = "coordinator" if needs_coordinator(protocol) else "bank"
    seats = [word for name in SAMPLES if name != centre for word in ("--guest", name)] + ["--invite-dir", "invites"]
    commands = {centre: ["coordinate", *seats]}
    for name, (key, _, _) in SAMPLES.items():
        own = [f"{name}.csv", "--key", key, "--out", f"{name}.aligned.csv"]
        guest = ["join", *own, "--invite-file", f"invites/{name}.invite"]
        commands[name] = ["host", *own, "--name", name, *seats] if name == centre else guest
    commands["bank"] += reports
    return {name: words + (["--protocol", protocol] if protocol else []) for name, words in commands.items()}


def _run_parties(folder: Path, commands: dict[str, list[str]]) -> None:
    """Only the bank's messages are shown; the others' are kept for a failure."""
    running: dict[str, subprocess.Popen[bytes]] = {}

    def wait_until(ready: Callable[[], bool]) -> None:
        while True:
            is_ready = ready()
            for name, process in running.items():
                if process.poll():
                    said = "" if name == "bank" else (folder / f"{name}.log").read_text(errors="replace")
                    kind = InputError if process.returncode == InputError.exit_code else PeerError
                    raise kind(f"The demo's {name} stopped.\n{said}".strip())
            if is_ready:
                return
            time.sleep(0.01)

    say("\n".join(f"  {name}$ blindalign {shlex.join(words)}" for name, words in commands.items()))
    say("\nWhat the bank sees:\n")
    try:
        for name, words in commands.items():
            if words[0] == "join":
                wait_until((folder / "invites" / f"{name}.invite").exists)
            with ExitStack() as stack:
                log = None if name == "bank" else stack.enter_context((folder / f"{name}.log").open("wb"))
                line = [sys.executable, "-P", "-m", "blindalign", *words]
                running[name] = subprocess.Popen(line, cwd=folder, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(lambda: all(process.poll() is not None for process in running.values()))
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.wait()


def _side_by_side(folder: Path) -> str:
    tables = {name: list(csv.reader((folder / f"{name}.aligned.csv").read_text().splitlines())) for name in SAMPLES}
    columns = [[f"{name}.aligned.csv", *(",".join(row) for row in rows[: SHOWN + 1])] for name, rows in tables.items()]
    lines = ["  " + " | ".join(f"{cell:<24}" for cell in line).rstrip() for line in zip(*columns, strict=True)]
    return "\n".join(
        [
            f"\nEach has its own rows for the {len(tables['bank']) - 1} customers of all three, in the same order:\n",
            *lines,
            "\nNone of them learned anything about the others' remaining customers, beyond how many there are.",
        ]
    )
