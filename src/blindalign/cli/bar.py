"""The line that a terminal shows while a run goes on. The only progress code that imports Rich."""

import time

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from blindalign.reports.amounts import duration


class Bar:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._console = Console(stderr=True)
        self._live: Live | None = None

    def draw(self, status: str, done: int, total: int | None) -> None:
        line = Table.grid(padding=(0, 1))
        elapsed = Text(duration(time.monotonic() - self._start), style="dim")
        line.add_row(ProgressBar(total or None, done, width=24), Text(status), elapsed)
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(line, refresh=True)

    def clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None
