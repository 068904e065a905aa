"""The host of `cluster.py`. It hands out its invite once its engine is up, which is when the clock starts."""

import sys
from pathlib import Path

import blindalign
from blindalign.files import write_private

engine, protocol, table, out, invite = sys.argv[1:]


class Inviter(blindalign.Progress):
    def table_opened(self) -> None:
        write_private(Path(invite), host.invites["guest"])


with blindalign.Host(progress=Inviter()) as host:
    host.align(table, "id", keep=False, engine=engine, protocol=protocol, out=out, report="host.json")
