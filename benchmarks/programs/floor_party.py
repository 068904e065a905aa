"""What no alignment can avoid: read TABLE as text, take ROWS of it in a random order, and write them to OUT."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl


def main(table: str, rows: str, out: str, report: str) -> None:
    start = time.monotonic()
    frame = pl.read_csv(table, infer_schema=False)
    read = time.monotonic()
    frame = frame[np.random.default_rng().choice(frame.height, int(rows), replace=False)]
    reordered = time.monotonic()
    frame.write_csv(out)
    phases = {"reading": read - start, "reordering": reordered - read, "writing": time.monotonic() - reordered}
    Path(report).write_text(json.dumps({"seconds_by_phase": phases}))


if __name__ == "__main__":
    main(*sys.argv[1:])
