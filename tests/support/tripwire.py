"""What a party's process runs in a trial: the real command line, which halts at a chosen step for its fault."""

import os
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

from blindalign import cli
from blindalign.net.lobby.base import Lobby
from blindalign.net.session import Session
from blindalign.net.transport.flow import Flow
from blindalign.progress import Progress


def run_party(folder: Path, words: list[str], log: Connection, wire: Connection, halt: tuple[str, int] | None) -> None:
    """Each step's phase goes down `wire`. At step `halt`, None follows, and the party waits for an answer."""
    os.chdir(folder)
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    for stream in (1, 2):
        os.dup2(log.fileno(), stream)
    sys.stdout, sys.stderr = (os.fdopen(stream, "w", 1) for stream in (1, 2))
    steps, lock = Counter(), threading.Lock()

    def step(phase: str) -> None:
        with lock:
            wire.send(phase)
            if (phase, steps[phase]) == halt:
                wire.send(None)
                wire.recv()
            steps[phase] += 1

    def in_lobby(lobby: Lobby, *_: object) -> None:
        # Nobody can miss a party before having met it.
        while halt and halt[0] == "lobby" and not lobby._stated:
            time.sleep(0.01)
        step("lobby")

    _hook(Lobby, "arrive", after=in_lobby)
    _hook(Session, "__init__", after=lambda *_: step("roster"))
    _hook(Flow, "send", before=lambda *_: step("protocol"))
    _hook(Flow, "receive", before=lambda *_: step("protocol"))
    _hook(Progress, "phase", after=lambda progress, *_: progress.name == "writing" and step("writing"))
    _hook(Session, "commit", before=lambda *_: step("commit"), after=lambda *_: step("rename"))
    sys.argv = ["blindalign", *words]
    cli.main()


def _hook(owner: type, name: str, before: Callable = lambda *_: None, after: Callable = lambda *_: None) -> None:
    method = getattr(owner, name)

    def hooked(*arguments, **options):
        before(*arguments)
        result = method(*arguments, **options)
        after(*arguments)
        return result

    setattr(owner, name, hooked)
