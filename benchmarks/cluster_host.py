"""The host of `cluster.py`. It hands out its invite once its engine is up, which is when the clock starts."""

import sys
from pathlib import Path

import blindalign
from blindalign.cli.process import run_process
from blindalign.storage import write_private

engine, protocol, table, out, invite = sys.argv[1:]


class Inviter(blindalign.Progress):
    code = ""

    def table_opened(self) -> None:
        write_private(Path(invite), self.code)


def main() -> int:
    inviter = Inviter()
    with blindalign.Host(progress=inviter) as host:
        inviter.code = host.invites["guest"]
        host.align(table, "id", keep=False, engine=engine, protocol=protocol, out=out, report="host.json")
    return 0


# It starts and ends as the command line does.
run_process(main)
