"""One party through the Python API: ROLE KIND TABLE OUT REPORT INVITE_FILE.

KIND is `path`, `pandas`, or `hidden` for a path in a Python that hides OpenSSL's symbols.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import blindalign


def take_part(align: Any, kind: str, table: str, out: str, report: str) -> None:
    if kind == "path":
        align(table, key="id", report=report).table.write_csv(out)
    elif kind == "hidden":
        from blindalign.crypto.native import openssl

        openssl.functions = openssl.callbacks()
        align(table, key="id", report=report, out=out, keep=False)
    else:
        import pandas as pd

        align(pd.read_parquet(table), key="id", report=report).table.to_parquet(out, index=False)


def main(role: str, kind: str, table: str, out: str, report: str, invite_file: str) -> None:
    invite = Path(invite_file)
    if role == "host":
        with blindalign.Host(guests=[invite.stem], invite_dir=invite.parent) as host:
            take_part(host.align, kind, table, out, report)
    else:
        take_part(partial(blindalign.join, invite.read_text().strip()), kind, table, out, report)


if __name__ == "__main__":
    main(*sys.argv[1:])
