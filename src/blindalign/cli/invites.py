"""How invites leave a host's terminal and reach a guest's command."""

import getpass
import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from blindalign.cli.display import Display
from blindalign.errors import InputError

if TYPE_CHECKING:
    from blindalign.net.lobby.host import Listener

LONGEST_INVITE_FILE = 4096


def hand_out(listener: "Listener", display: Display, words: Sequence[str], invite_dir: Path | None = None) -> None:
    """Write the invites now, or print each guest's line once this party's own table has opened.

    `words` is the guest's command between `blindalign` and the invite. Not for standing invites.
    """
    command = shlex.join(["blindalign", *words])
    if invite_dir:
        listener.write_invites(invite_dir)
        lines = [f"Send each guest its file from {invite_dir}, to use with:", f"  {command} --invite-file FILE"]
    else:
        width = max(map(len, listener.invites)) + 1
        lines = ["Send each guest its own line:"]
        lines += [f"  {name + ':':<{width}} {command} --invite {code}" for name, code in listener.invites.items()]
    if listener.loopback:
        lines.append(f"Only this machine can reach {listener.address}. For guests elsewhere, give --address HOST:PORT.")
    display.when_opened = lambda: display.note("\n".join(lines))


def read_invite(invite: str | None, invite_file: str | os.PathLike[str] | None) -> str:
    """The invite from the option, the file, BLINDALIGN_INVITE or a hidden prompt, in that order."""
    if invite is not None and invite_file is not None:
        raise InputError("Give --invite or --invite-file, not both.")
    if invite is not None:
        return invite
    if invite_file is not None:
        try:
            with open(invite_file, "rb") as file:
                data = file.read(LONGEST_INVITE_FILE)
        except OSError as error:
            raise InputError(f"Cannot read --invite-file {invite_file}: {error.strerror}.") from None
        # PowerShell saves text as UTF-16.
        return data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig", "replace").strip()
    if code := os.environ.get("BLINDALIGN_INVITE"):
        return code
    if sys.stdin.isatty():
        with suppress(EOFError):
            return getpass.getpass("Paste your invite (it will not show): ")
    raise InputError("This needs the invite from the host. Give --invite or --invite-file, or set BLINDALIGN_INVITE.")
