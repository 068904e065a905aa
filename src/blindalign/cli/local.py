"""The commands that need no other party: rehearse, inspect and prepare."""

from typing import Any

import click

import blindalign as api
from blindalign.alignment import rehearsal
from blindalign.cli import options as groups
from blindalign.cli.commands import argument, command, option
from blindalign.cli.display import Display, say
from blindalign.cli.options import require_key
from blindalign.cli.process import limit_libraries
from blindalign.cli.summary import summary
from blindalign.errors import InputError
from blindalign.reports.amounts import counted
from blindalign.settings import check_options

_LOCAL = groups.READING + groups.RESOURCES + groups.ENGINE


@command(
    argument("tables", "TABLE TABLE...", repeated=True) + groups.KEYS,
    option("Output", "out_dir", "DIR", "Where each table's aligned rows go, under the table's name."),
    groups.FORCE + groups.REPORT + groups.PROTOCOL + groups.REVEAL + groups.RSA_BITS + _LOCAL,
    examples=["rehearse bank.csv telco.csv shop.csv --key email --out-dir aligned"],
)
def rehearse(tables: tuple[str, ...], **options: Any) -> None:
    """Run every party here, to try keys and settings.

    The progress, the summary and the report are those of the first table's party.
    """
    limit_libraries(options["threads"])
    require_key(options)
    if options["out_dir"] is None and check_options(options).get("reveal") != "count":
        raise InputError("Say where the aligned tables go with --out-dir DIR, or learn only a number: --reveal count.")
    with Display() as display:
        results = api.rehearse(tables, keep=False, progress=display, **options)
    paths = rehearsal.output_paths(tables, options["out_dir"])
    written = [(result.report, path) for result, path in zip(results, paths, strict=True)]
    say(summary(results[0].report, written))


@command(
    groups.TABLE + groups.KEYS + groups.FORCE + groups.REPORT + _LOCAL,
    examples=["inspect customers.xlsx --key surname:nocase --key born:date"],
)
def inspect(table: str, **options: Any) -> None:
    """Check a table's keys, without a network.

    It shows the rows, blanks, repeats, the keys' shapes and what a run would refuse. It shows no key, so two parties
    can compare what it prints.
    """
    limit_libraries(options["threads"])
    require_key(options)
    with Display() as display:
        inspection = api.inspect(table, progress=display, **options)
    click.echo(str(inspection))


@command(
    groups.TABLE + groups.KEYS,
    option("Output", "out", "DIR", "The folder to make. It is as secret as the table."),
    groups.FORCE + groups.REPORT,
    option("Protocol", "protocol", "rsa|ecdh", "The protocol that the runs will use."),
    option("Protocol", "lookups", "N", "The most padded guest keys to answer over all runs. Default: 100000000."),
    groups.RSA_BITS + _LOCAL,
    examples=["prepare subscribers.parquet --key msisdn --protocol ecdh --out prepared"],
)
def prepare(table: str, **options: Any) -> None:
    """Do a large holder's work once.

    `host --prepared DIR` then reuses it.
    """
    limit_libraries(options["threads"])
    require_key(options)
    with Display() as display:
        keys = api.prepare(table, progress=display, **options)
    say(f"Prepared {counted(keys, 'key')} in {options['out']}. Keep it as secret as the table.")
    say(f"To use it, run `host` on the same table and key with --protocol {options['protocol']} and --prepared.")
