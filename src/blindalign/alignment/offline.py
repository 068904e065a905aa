"""What a party does alone, without a network."""

from typing import TYPE_CHECKING, Annotated, Any, Unpack

from blindalign.errors import InputError, spell
from blindalign.options import KeyOptions, checks
from blindalign.options.checks import OneOf
from blindalign.options.declaring import Option, documented
from blindalign.options.keys import Key, KeyRuleKeywords
from blindalign.options.protocol import RsaKeywords
from blindalign.options.resources import EngineKeywords
from blindalign.options.tables import Place, ReadKeywords, ReportKeywords
from blindalign.party.roles import alone
from blindalign.progress import Progress
from blindalign.protocols.catalogue import PROTOCOLS, check_preparable

if TYPE_CHECKING:
    from blindalign.alignment.inspection import Inspection

DEFAULT_LOOKUPS = 100_000_000
_PREPARABLE = [name for name, entry in PROTOCOLS.items() if entry.preparable]
_Protocol = Annotated[str, Option("Protocol", OneOf(_PREPARABLE), None, "The protocol that the runs will use.")]
_Folder = Annotated[Place, Option("Output", checks.path, "DIR", "The folder to make. It is as secret as the table.")]


class InspectKeywords(KeyRuleKeywords, ReportKeywords, ReadKeywords, EngineKeywords):
    pass


class PrepareKeywords(InspectKeywords, RsaKeywords, total=False):
    lookups: Annotated[
        int | None,
        Option(
            "Protocol", checks.whole(1, 10**15), "N", "The most padded guest keys to answer in all.", DEFAULT_LOOKUPS
        ),
    ]


@documented
def inspect(
    table: Any, key: Key = None, *, progress: Progress | None = None, **options: Unpack[InspectKeywords]
) -> "Inspection":
    """Count a table's rows, blanks and repeats, and show its keys' shapes and what a run would refuse."""
    with alone(inspect, {"key": key, **options}, progress, table) as worker:
        from blindalign.alignment.inspection import inspect_table
        from blindalign.alignment.pipeline import open_keyed

        source, report = open_keyed(worker, table), worker.report
        found = inspect_table(source, KeyOptions.of(worker.options), worker.open_engine(), worker.progress)
        report.rows, report.blank_keys, report.duplicate_rows = found.rows, found.blank_keys, found.duplicate_rows
        report.notes += found.notes
        return found


@documented
def prepare(
    table: Any,
    key: Key = None,
    *,
    protocol: _Protocol,
    out: _Folder,
    progress: Progress | None = None,
    **options: Unpack[PrepareKeywords],
) -> int:
    """Do a large holder's work once, into the folder `out`, for Host(prepared=out). Returns the number of keys."""
    with alone(prepare, {"key": key, "protocol": protocol, "out": out, **options}, progress, table) as worker:
        checked = worker.options
        check_preparable(checked.get("protocol"))
        if "out" not in checked:
            raise InputError(f"Name the folder to make with {spell('out', 'DIR')}.")
        worker.report.protocol = checked["protocol"]

        from blindalign.alignment import pipeline

        keys = pipeline.prepare(worker, table, checked["out"], checked.get("lookups", DEFAULT_LOOKUPS))
        worker.report.parties = [{"name": "host", "keys": keys}]
        return keys
