"""The whole job on sample tables, with each party a real process on loopback: align, train and score."""

import csv
import math
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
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

POPULATION, ROWS, APPLICANTS, SHOWN = 6000, 4000, 200, 5
#: Each party's key column.
KEYS = {"bank": "email", "telco": "mail", "shop": "customer"}
_TRAINING = {
    "bank": "train host bank.csv --key email --label default --model scorecard --out bank.json"
    " --name bank --guest telco --invite-dir training",
    "telco": "train join telco.csv --key mail --out telco.json --invite-file training/telco.invite",
}
_SCORING = {
    "bank": "score host bank.json applicants.csv --key email --out scored.csv"
    " --name bank --guest telco --invite-dir scoring",
    "telco": "score join telco.json telco.csv --key mail --invite-file scoring/telco.invite",
}


class _DemoKeywords(ProtocolKeywords, ReportKeywords, total=False):
    out_dir: Annotated[str, Option("Output", checks.path, "DIR", "Keep the files in this new folder.")]


@command(flags(_DemoKeywords, without=["force", "purpose"]), examples=["demo", "demo --protocol rsa --out-dir sample"])
def demo(progress: Display, **options: Any) -> None:
    """Align, train and score on sample tables.

    Each party is a process of its own. --protocol and --report apply to the alignment. Training and scoring need the
    extra `train`.
    """
    checked = check_options(_DemoKeywords, options)
    progress.close()
    with ExitStack() as stack:
        folder = checked.get("out_dir") or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if folder.is_dir() and any(folder.iterdir()):
            raise InputError(f"--out-dir {folder} is not empty.", "Name a new folder.")
        folder.mkdir(parents=True, exist_ok=True)
        _make_tables(folder)
        say(f"1. Align. A bank, a telco and a shop each hold {ROWS:,} customers. Each runs one command:\n")
        reports = [str(path) if path.bucket else os.path.abspath(path) for path in checked.get("report", ())]
        _run_parties(folder, _aligning(checked.get("protocol"), reports))
        click.echo(_side_by_side(folder))
        if find_spec("tenseal"):
            _train_and_score(folder)
        else:
            say("\nTo see the bank and the telco go on to train and score a model: pip install '.[train]'")
    if "out_dir" in checked:
        say(f"\nThe tables and all that was made from them are in {folder}.")


def _make_tables(folder: Path) -> None:
    """Each party spells the addresses its own way. A default follows from the bank's column and from the telco's."""
    chance = random.Random(0)
    rows: dict[str, list[str]] = {name: [] for name in KEYS}
    for person in range(POPULATION):
        email, balance, late = f"user{person:04}@example.com", chance.randrange(1000), chance.randrange(4)
        default = chance.random() < 1 / (1 + math.exp(1.5 + balance / 600 - 0.8 * late))
        rows["bank"].append(f"{email},{balance},{default:d}")
        rows["telco"].append(f"{email.upper()},{late}")
        rows["shop"].append(f"{email.capitalize()},{chance.randrange(50)}")
    for held in rows.values():
        chance.shuffle(held)
    applicants = [row.rpartition(",")[0] for row in rows["bank"][-APPLICANTS:]]
    for name, lines in {
        "bank": ["email,balance,default", *rows["bank"][:ROWS]],
        "telco": ["mail,late_bills", *rows["telco"][:ROWS]],
        "shop": ["customer,orders", *rows["shop"][:ROWS]],
        "applicants": ["email,balance", *applicants],
    }.items():
        (folder / f"{name}.csv").write_text("\n".join([*lines, ""]))


def _aligning(protocol: Protocol | None, reports: list[str]) -> dict[str, list[str]]:
    """Each party's words, the centre first."""
    centre = "coordinator" if needs_coordinator(protocol) else "bank"
    seats = [word for name in KEYS if name != centre for word in ("--guest", name)] + ["--invite-dir", "invites"]
    commands = {centre: ["coordinate", *seats]}
    for name, key in KEYS.items():
        own = [f"{name}.csv", "--key", key, "--out", f"{name}.aligned.csv"]
        guest = ["join", *own, "--invite-file", f"invites/{name}.invite"]
        commands[name] = ["host", *own, "--name", name, *seats] if name == centre else guest
    commands["bank"] += [word for path in reports for word in ("--report", path)]
    return {name: words + (["--protocol", protocol] if protocol else []) for name, words in commands.items()}


def _train_and_score(folder: Path) -> None:
    say("\n2. Train. The bank knows who defaulted, and the telco who paid late. They fit one scorecard:\n")
    _run_parties(folder, {name: line.split() for name, line in _TRAINING.items()})
    say(f"\n3. Score. {APPLICANTS} people apply to the bank, and each party brings its half of the model:\n")
    _run_parties(folder, {name: line.split() for name, line in _SCORING.items()})
    lines = (folder / "scored.csv").read_text().splitlines()[: SHOWN + 1]
    click.echo("\n".join(["\nThe bank's scored.csv:\n", *(f"  {line}" for line in lines)]))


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
                    raise kind(f"The demo's {name} stopped.", said.strip(), party=name)
            if is_ready:
                return
            time.sleep(0.01)

    say("\n".join(f"  {name}$ blindalign {shlex.join(words)}" for name, words in commands.items()))
    say("\nWhat the bank sees:\n")
    try:
        for name, words in commands.items():
            if "--invite-file" in words:
                wait_until((folder / words[words.index("--invite-file") + 1]).exists)
            with ExitStack() as stack:
                log = sys.stderr if name == "bank" else stack.enter_context((folder / f"{name}.log").open("wb"))
                line = [sys.executable, "-P", "-m", "blindalign", *words]
                running[name] = subprocess.Popen(line, cwd=folder, stdin=subprocess.DEVNULL, stderr=log)
        wait_until(lambda: all(process.poll() is not None for process in running.values()))
    finally:
        for process in running.values():
            process.terminate()
        for process in running.values():
            process.wait()


def _side_by_side(folder: Path) -> str:
    tables = {name: list(csv.reader((folder / f"{name}.aligned.csv").read_text().splitlines())) for name in KEYS}
    columns = [[f"{name}.aligned.csv", *(",".join(row) for row in rows[: SHOWN + 1])] for name, rows in tables.items()]
    lines = ["  " + " | ".join(f"{cell:<28}" for cell in line).rstrip() for line in zip(*columns, strict=True)]
    return "\n".join(
        [
            f"\nEach has its own rows for the {len(tables['bank']) - 1:,} customers of all three, in the same order:\n",
            *lines,
            "\nNone of them learned anything about the others' remaining customers, beyond how many there are.",
        ]
    )
