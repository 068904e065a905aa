"""The processes of one run, each in a folder of its own, with a relay between each guest and the centre."""

import multiprocessing
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

from support.modes import Mode
from support.relay import Link, Relay

from blindalign.net.address import Address
from blindalign.net.invites.invite import Invite

#: Only a hang reaches this: it leaves room for a first compile on a busy machine.
PATIENCE = 180
# multiprocessing reads a child's exit code from a pipe, once, in whichever thread looks first.
_children = threading.Lock()


def _run_party(*arguments) -> None:
    from support.tripwire import run_party

    run_party(*arguments)


class Party:
    """A process. A `cold` one starts a new interpreter; the others are forked from one that has done its imports."""

    def __init__(self, folder: Path, words: list[str], halt: tuple[str, int] | None = None, cold: bool = False) -> None:
        self.name, self.said, self.steps = folder.name, "", Counter()
        self.arrived = self.ended = self.code = None
        self.halted = False
        context = multiprocessing.get_context("spawn" if cold else "forkserver")
        # A pipe, since a full disk would swallow a log file's last words.
        (self._log, log), (self._wire, wire) = context.Pipe(duplex=False), context.Pipe()
        self._process = context.Process(target=_run_party, args=(folder, words, log, wire, halt), daemon=True)
        with _children, log, wire:
            if not cold:
                _start_fork_server()
            self._process.start()
        self.pid = self._process.pid

    def look(self) -> None:
        """Catch up with its exit code, its output and its steps."""
        if self.code is not None:
            return
        with _children:
            self.code = self._process.exitcode
        self.ended = time.monotonic()
        while self._log.poll() and (data := os.read(self._log.fileno(), 65536)):
            self.said += data.decode(errors="replace")
        with suppress(EOFError, OSError):
            while self._wire.poll():
                phase = self._wire.recv()
                self.arrived = self.arrived or time.monotonic()
                self.halted |= phase is None
                self.steps[phase] += 1

    def release(self) -> None:
        with suppress(OSError):
            self._wire.send(True)

    def signal(self, number: int) -> None:
        self.look()
        if self.code is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def close(self) -> None:
        with _children, self._log, self._wire:
            self._process.kill()
            self._process.join()
            self._process.close()


def _start_fork_server() -> None:
    # Before Python 3.13, the server does not inherit sys.path.
    with patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, sys.path)), OPENBLAS_NUM_THREADS="1"):
        forkserver.set_forkserver_preload(["support.preloaded"])
        forkserver.ensure_running()


class Stage(ExitStack):
    """Leaving the block kills whatever still runs."""

    def __init__(
        self, mode: Mode, folder: Path, timeout: float, cold: bool = False, link: Link | None = None, wait: float = 3600
    ) -> None:
        super().__init__()
        self.mode, self.folder, self._cold, self._link = mode, folder, cold, link
        self._limits = ["--timeout", str(timeout), "--wait", str(wait)]
        self.parties: dict[str, Party] = {}
        self.relays: dict[str, Relay] = {}

    def start_all(self, halts: dict[str, tuple[str, int]] | None = None) -> None:
        invites = list(map(self._invite_file, self.mode.guests))
        for invite in invites:
            invite.unlink(missing_ok=True)
        centre = self.start(self.mode.centre, (halts or {}).get(self.mode.centre))
        self.until(lambda: all(map(Path.exists, invites)) or centre.code is not None, "the invites")
        assert centre.code is None, "the centre ended before its guests were started"
        for guest in self.mode.guests:
            self.start(guest, (halts or {}).get(guest))

    def start(self, name: str, halt: tuple[str, int] | None = None) -> Party:
        words = [*self.mode.words(name), *self._limits]
        if any((self.folder / name / output).exists() for output in self.mode.outputs(name)):
            words.append("--force")
        if name in self.mode.guests:
            invite = Invite.parse(self._invite_file(name).read_text())
            relay = self.relays[name] = self.enter_context(Relay(Address.parse(invite.address).port, self._link))
            words += ["--invite", replace(invite, address=relay.address).code]
        return self.run(name, words, halt)

    def run(self, name: str, words: list[str], halt: tuple[str, int] | None = None) -> Party:
        party = self.parties[name] = Party(self.folder / name, words, halt, self._cold)
        self.callback(party.close)
        return party

    def until(self, condition: Callable[[], object], what: str, patience: float = PATIENCE) -> None:
        deadline = time.monotonic() + patience
        while True:
            for party in self.parties.values():
                party.look()
            if self.relays and self.parties[self.mode.centre].code is not None:
                for relay in self.relays.values():
                    relay.refuse()
            if condition():
                return
            assert time.monotonic() < deadline, f"hang: gave up waiting for {what}"
            time.sleep(0.02)

    def finish(self, *names: str, patience: float = PATIENCE) -> None:
        names = names or tuple(self.parties)
        self.until(lambda: all(self.parties[name].code is not None for name in names), ", ".join(names), patience)

    def transcript(self) -> str:
        return "\n".join(f"--- {name}, exit {party.code}\n{party.said}" for name, party in self.parties.items())

    def _invite_file(self, guest: str) -> Path:
        return self.folder / "invites" / f"{guest}.invite"
