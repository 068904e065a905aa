"""Progress on stderr: bars on a terminal, and otherwise a plain line every few seconds."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Self

from blindalign.errors import InputError
from blindalign.progress import Progress
from blindalign.reports.amounts import counted, duration, size

LINE_SECONDS = 5.0
BAR_SECONDS = 0.1


def say(text: str) -> None:
    """One message on stderr. A log that is closed or full must not stop a run."""
    with suppress(OSError):
        sys.stderr.write(text + "\n")
        sys.stderr.flush()


class Display(Progress):
    """Shows a run while it is entered."""

    def __init__(self) -> None:
        super().__init__()
        #: Called once this party's table has passed its quick checks.
        self.when_opened: Callable[[], None] = lambda: None
        #: What the parties' sizes count: rows, where they match in several passes.
        self.roster_unit = "key"
        self._terminal = sys.stderr.isatty()
        self._bar: Any = None
        self._asking = False
        self._screen = threading.RLock()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._tick, name="display", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop showing progress, and leave the terminal clean for other text."""
        self._ended.set()
        with self._paused():
            if self._asking:
                say("")

    def note(self, text: str) -> None:
        with self._paused():
            say(text)

    def table_opened(self) -> None:
        announce, self.when_opened = self.when_opened, lambda: None
        announce()

    def roster(self, parties: Sequence[tuple[str, int | None]], fingerprint: str) -> None:
        names = (name if keys is None else f"{name} ({counted(keys, self.roster_unit)})" for name, keys in parties)
        self.note(f"Parties: {', '.join(names)}\nFingerprint: {fingerprint}")

    def confirm(self, parties: Sequence[tuple[str, int | None]], fingerprint: str) -> bool:
        """Ask the operator about the roster, which has just been shown."""
        self._asking = True
        with self._paused():
            sys.stderr.write("Does everyone see this fingerprint, and do you want to go on? [y/N] ")
            sys.stderr.flush()
        answer = sys.stdin.readline()
        self._asking = False
        if not answer:
            raise InputError("--confirm got no answer.", "Run it on a terminal, or leave it out.")
        return answer.strip().lower() in ("y", "yes")

    def status(self) -> str:
        """The phase, the amount done and whom this party is waiting for."""
        text = self.name[:1].upper() + self.name[1:]
        if self.done or self.total:
            amounts = [self.done, self.total] if self.total else [self.done]
            if self.unit == "bytes":
                text += f": {' of '.join(map(size, amounts))}"
            else:
                text += f": {' of '.join(f'{amount:,}' for amount in amounts)} {self.unit}".rstrip()
        if left := self.seconds_left():
            text += f", about {duration(left)} left"
        if not (awaited := ", ".join(self.awaited)):
            return text
        return f"Waiting for {awaited}" if text == "Waiting" else f"{text} (waiting for {awaited})"

    @contextmanager
    def _paused(self) -> Iterator[None]:
        with self._screen:
            self._clear()
            yield

    def _tick(self) -> None:
        while not self._ended.wait(BAR_SECONDS if self._terminal else LINE_SECONDS):
            with self._screen, suppress(OSError):
                if self._asking or self._ended.is_set():
                    continue
                if self._terminal:
                    self._draw()
                else:
                    say(self.status())

    def _draw(self) -> None:
        if self._bar is None:
            from blindalign.cli.bar import Bar

            self._bar = Bar()
        self._bar.draw(self.status(), self.done, self.total)

    def _clear(self) -> None:
        if self._bar is not None:
            with suppress(OSError):
                self._bar.clear()
