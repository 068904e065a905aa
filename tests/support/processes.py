"""Real parties, each a process of the command line, on loopback.

with Parties(tmp_path) as parties:
    host = parties.host(parties.table("a", ["1", "2"]))
    guest = parties.join("guest", parties.table("b", ["2", "3"]))
    assert parties.finish() == [0, 0]
    assert host.keys == guest.keys == ["2"]
"""

import csv
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "blindalign"]
#: Only a hang reaches this: it leaves room for a first compile on a busy machine.
PATIENCE = 180


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


@dataclass
class Process:
    """A started party. Its files are NAME.log, NAME.json and NAME.out.csv."""

    name: str
    folder: Path
    popen: subprocess.Popen

    @property
    def said(self) -> str:
        """Its stdout and stderr so far."""
        return (self.folder / f"{self.name}.log").read_text(errors="replace")

    @property
    def out(self) -> Path:
        return self.folder / f"{self.name}.out.csv"

    @property
    def rows(self) -> list[dict[str, str]]:
        with self.out.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    @property
    def keys(self) -> list[str]:
        return [row["id"] for row in self.rows]

    @property
    def report(self) -> dict:
        return json.loads((self.folder / f"{self.name}.json").read_text())

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        """Fails at once, with what the process said, if it ends first."""
        wait_until(lambda: condition() or self.popen.poll() is not None, what)
        assert condition(), f"{self.name} ended without {what}: {self.said}"

    def wait_to_say(self, text: str) -> None:
        self.wait_for(lambda: text in self.said, f"saying {text!r}")

    def finish(self) -> int:
        """Its exit code. Every party is held to printing no traceback."""
        code = self.popen.wait(PATIENCE)
        assert "Traceback" not in self.said, self.said
        return code


class Parties:
    """Starts processes in one folder, and kills those that are left when the block ends."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.started: list[Process] = []

    def __enter__(self) -> "Parties":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.started:
            process.popen.kill()
            process.popen.wait()

    def table(self, name: str, keys: Iterable[object]) -> Path:
        """NAME.csv, with the key in `id` and the table's name in `owner`."""
        path = self.folder / f"{name}.csv"
        path.write_text("id,owner\n" + "".join(f"{key},{name}\n" for key in keys), encoding="utf-8")
        return path

    def start(self, name: str, *words: object, env: dict | None = None, stdin=subprocess.DEVNULL) -> Process:
        """Any command, exactly as given."""
        inherited = {key: value for key, value in os.environ.items() if key != "BLINDALIGN_INVITE"}
        with (self.folder / f"{name}.log").open("wb") as log:
            popen = subprocess.Popen(
                [*COMMAND, *map(str, words)],
                cwd=self.folder,
                env=inherited | (env or {}),
                stdin=stdin,
                stdout=log,
                stderr=log,
            )
        self.started.append(Process(name, self.folder, popen))
        return self.started[-1]

    def host(self, table: Path, *words: object, guests: Iterable[str] = ("guest",), **how) -> Process:
        """Returns once the invites are written. `--key id` and `--out` are added where `words` need them."""
        return self.centre("host", "host", *_table_words("host", table, words), guests=guests, **how)

    def coordinate(self, *words: object, guests: Iterable[str], **how) -> Process:
        return self.centre("coordinator", "coordinate", *words, guests=guests, **how)

    def centre(self, name: str, *words: object, guests: Iterable[str], **how) -> Process:
        """Any command that admits guests, such as `train coordinate`."""
        invites = [self.invite_file(guest) for guest in guests]
        for invite in invites:
            invite.unlink(missing_ok=True)
        seats = [word for invite in invites for word in ("--guest", invite.stem)]
        process = self.start(name, *words, *seats, "--invite-dir", "invites", "--report", f"{name}.json", **how)
        process.wait_for(lambda: all(invite.exists() for invite in invites), "writing the invites")
        return process

    def join(self, name: str, table: Path, *words: object, **how) -> Process:
        seat = ["--invite-file", self.invite_file(name), "--report", f"{name}.json"]
        return self.start(name, "join", *_table_words(name, table, words), *seat, **how)

    def invite_file(self, guest: str) -> Path:
        return self.folder / "invites" / f"{guest}.invite"

    def finish(self) -> list[int]:
        """Every exit code, in the order of starting."""
        return [process.finish() for process in self.started]


def _table_words(name: str, table: Path, words: tuple) -> list:
    key = [] if "--key" in words else ["--key", "id"]
    out = [] if "--out" in words or "count" in words else ["--out", f"{name}.out.csv"]
    return [table, *key, *out, *words]
