"""What a party does alone, without a network."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from blindalign.errors import InputError
from blindalign.options import EngineOptions, KeyOptions
from blindalign.party import steps as party
from blindalign.progress import Progress
from blindalign.settings import check_options, pick

if TYPE_CHECKING:
    from blindalign.alignment.inspection import Inspection

DEFAULT_LOOKUPS = 100_000_000
PREPARE_OPTIONS = party.TABLE_OPTIONS | {"protocol", "rsa_bits", "out", "lookups", "force", "report"}


def inspect(
    table: Any, key: str | Sequence[str] | None = None, *, progress: Progress | None = None, **options: Any
) -> "Inspection":
    """Count a table's rows, blanks and repeats, and show its keys' shapes and what a run would refuse."""
    from blindalign.alignment.inspection import inspect_table
    from blindalign.engines import open_engine

    progress = progress or Progress()
    with party.recorded(options, progress, table) as report:
        checked = check_options({"key": key, **options}, party.TABLE_OPTIONS | {"force", "report"})
        source = party.open_table(table, checked)
        with open_engine(pick(EngineOptions, checked), progress) as engine:
            found = inspect_table(source, pick(KeyOptions, checked), engine, progress)
        report.rows, report.blank_keys, report.duplicate_rows = found.rows, found.blank_keys, found.duplicate_rows
        return found


def prepare(
    table: Any,
    key: str | Sequence[str] | None = None,
    *,
    protocol: str,
    out: str | os.PathLike[str],
    progress: Progress | None = None,
    **options: Any,
) -> int:
    """Do a large holder's work once, into the folder `out`, for Host(prepared=out). Returns the number of keys."""
    progress = progress or Progress()
    options = {"key": key, "protocol": protocol, "out": out, **options}
    with party.recorded(options, progress, table) as report:
        checked = check_options(options, PREPARE_OPTIONS)
        if checked.get("protocol") not in ("rsa", "ecdh"):
            raise InputError("Preparing needs --protocol rsa or --protocol ecdh.")
        if "out" not in checked:
            raise InputError("Name the folder to make with --out DIR.")
        folder = checked.pop("out")
        job = party.make_job(checked)
        report.protocol = job.protocol.protocol
        source = party.open_table(table, checked)

        from blindalign.alignment import pipeline as alignment

        keys = alignment.prepare(source, job, folder, checked.get("lookups", DEFAULT_LOOKUPS), progress, report)
        report.parties = [{"name": "host", "keys": keys}]
        return keys
