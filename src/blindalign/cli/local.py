"""The commands that need no other party: rehearse, inspect and prepare."""

from typing import Annotated, Any

import typer

from blindalign import api
from blindalign.api import rehearsal
from blindalign.cli import options as groups
from blindalign.cli.display import Display, say
from blindalign.cli.options import Table, option, require_key, takes
from blindalign.cli.process import limit_libraries
from blindalign.cli.summary import summary
from blindalign.errors import InputError
from blindalign.options import OutputOptions
from blindalign.reports.amounts import counted
from blindalign.settings import check_options

_LOCAL = groups.READING + groups.RESOURCES + groups.ENGINE


@takes(
    groups.KEYS,
    option("Output", "out_dir", "DIR", "Where each table's aligned rows go, under the table's name."),
    groups.FORCE + groups.REPORT + groups.PROTOCOL + groups.REVEAL + groups.RSA_BITS + _LOCAL,
)
def rehearse(
    tables: Annotated[list[str], typer.Argument(metavar="TABLE TABLE...", help="One for each party.")],
    **options: Any,
) -> None:
    """Run every party on this machine, to try keys and settings.

    The progress, the summary and the report are those of the first table's party.
    """
    limit_libraries(options["threads"])
    require_key(options)
    if options["out_dir"] is None and check_options(options).get("reveal") != "count":
        raise InputError("Say where the aligned tables go with --out-dir DIR, or learn only a number: --reveal count.")
    with Display() as display:
        results = api.rehearse(tables, keep=False, progress=display, **options)
    say(summary(results[0].report, OutputOptions()))
    for result, path in zip(results, rehearsal.output_paths(tables, options["out_dir"]), strict=True):
        if path:
            say(f"Wrote {counted(result.report.common_rows or 0, 'row')} to {path}.")


@takes(groups.KEYS, groups.FORCE, groups.REPORT, _LOCAL)
def inspect(table: Table, **options: Any) -> None:
    """Show a table's rows, blanks, repeats and key shapes, and what a run would refuse.

    It uses no network and shows no key, so two parties can compare what it prints.
    """
    limit_libraries(options["threads"])
    require_key(options)
    with Display() as display:
        inspection = api.inspect(table, progress=display, **options)
    typer.echo(str(inspection))


@takes(
    groups.KEYS,
    option("Output", "out", "DIR", "The folder to make. It is as secret as the table."),
    groups.FORCE + groups.REPORT,
    option("Protocol", "protocol", "rsa|ecdh", "The protocol that the runs will use."),
    option("Protocol", "lookups", "N", "The most padded guest keys to answer over all runs. Default: 100000000."),
    groups.RSA_BITS + _LOCAL,
)
def prepare(table: Table, **options: Any) -> None:
    """Do a large holder's work once, for `host --prepared DIR` to reuse."""
    limit_libraries(options["threads"])
    require_key(options)
    with Display() as display:
        keys = api.prepare(table, progress=display, **options)
    say(f"Prepared {counted(keys, 'key')} in {options['out']}. Keep it as secret as the table.")
    say(f"To use it, run `host` on the same table and key with --protocol {options['protocol']} and --prepared.")
