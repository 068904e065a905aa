"""The commands that need no other party: rehearse, inspect and prepare."""

from collections.abc import Mapping
from typing import Any

import click

from blindalign.alignment import offline, rehearsal
from blindalign.cli.commands import NEEDS_KEY, TABLE, TABLES, command, flags
from blindalign.cli.summary import summary
from blindalign.reports.amounts import counted


def _key_and_folder(options: Mapping[str, Any]) -> dict[str, str]:
    folder = {"out_dir": "Say where the aligned tables go with --out-dir DIR, or learn only a number: --reveal count."}
    return NEEDS_KEY if options.get("reveal") == "count" else NEEDS_KEY | folder


@command(
    TABLES,
    flags(rehearsal.rehearse),
    needs=_key_and_folder,
    examples=[
        "rehearse bank.csv telco.csv shop.csv --key email --out-dir aligned",
        "rehearse customers.csv subscribers.parquet --key email --names email,mail --out-dir aligned",
    ],
)
def rehearse(tables: tuple[str, ...], **options: Any) -> str:
    """Run every party here, to try keys and settings.

    The progress, the summary and the report are those of the first table's party.
    """
    reports = [result.report for result in rehearsal.rehearse(tables, keep=False, **options)]
    return summary(reports[0], zip(reports, rehearsal.output_paths(tables, options.get("out_dir")), strict=True))


@command(
    TABLE,
    flags(offline.inspect),
    needs=lambda _: NEEDS_KEY,
    examples=["inspect customers.xlsx --key surname:nocase --key born:date"],
)
def inspect(**options: Any) -> None:
    """Check a table's keys, without a network.

    It shows the rows, blanks, repeats, the keys' shapes and what a run would refuse. It shows no key, so two parties
    can compare what it prints.
    """
    inspection = offline.inspect(**options)
    options["progress"].close()
    click.echo(str(inspection))


@command(
    TABLE,
    flags(offline.prepare),
    needs=lambda _: NEEDS_KEY,
    examples=["prepare subscribers.parquet --key msisdn --protocol ecdh --out prepared"],
)
def prepare(protocol: Any = None, out: Any = None, **options: Any) -> str:
    """Do a large holder's work once.

    `host --prepared DIR` then reuses it.
    """
    keys = offline.prepare(protocol=protocol, out=out, **options)
    return (
        f"Prepared {counted(keys, 'key')} in {out}. Keep it as secret as the table.\n"
        f"To use it, run `host` on the same table and key with --protocol {protocol} and --prepared."
    )
