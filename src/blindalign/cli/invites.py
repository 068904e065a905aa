"""How invites leave a host's terminal and reach a guest's command."""

import os
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from blindalign.cli.display import Display
from blindalign.errors import InputError
from blindalign.options.declaring import options_of
from blindalign.party.roles import Centre
from blindalign.reports.files import Recording

C = TypeVar("C", bound=Centre)

LONGEST_INVITE_FILE = 4096
_HEAD_START_SECONDS = 5


def open_centre(kind: type[C], options: dict[str, Any], guest_words: Callable[[], Sequence[str]]) -> C:
    """Make a host or coordinator from a command's options, and take out of them those that it has used.

    Each guest's line is printed once this party's own table has opened. `guest_words` then gives the guest's command
    between `blindalign` and the invite.
    """
    display: Display = options.pop("progress")
    with Recording(options, display, only_failure=True):
        used = {name: options.pop(name) for name in options_of(kind.__init__) if name in options}
        centre = kind(progress=display, **used)
    display.when_opened = lambda: display.note(_handing_out(centre, used, guest_words))
    return centre


def _handing_out(centre: Centre, options: dict[str, Any], guest_words: Callable[[], Sequence[str]]) -> str:
    if "standing" in options and "invite_dir" not in options:
        return f"Serving standing invites at {centre.address} for {', '.join(centre.invites)}."
    command = shlex.join(["blindalign", *guest_words()])
    if "invite_dir" in options:
        lines = [
            f"Send each guest its file from {options['invite_dir']}, to use with:",
            f"  {command} --invite-file FILE",
        ]
    else:
        width = max(map(len, centre.invites)) + 1
        lines = ["Send each guest its own line:"]
        lines += [f"  {name + ':':<{width}} {command} --invite {code}" for name, code in centre.invites.items()]
    if centre.loopback:
        lines.append(f"Only this machine can reach {centre.address}. For guests elsewhere, give --address HOST:PORT.")
    return "\n".join(lines)


def read_invite(invite: str | None, invite_file: str | os.PathLike[str] | None) -> str:
    """The invite from the option, the file, BLINDALIGN_INVITE or a hidden prompt, in that order."""
    if invite is not None and invite_file is not None:
        raise InputError("Give --invite or --invite-file, not both.")
    if invite is not None:
        return invite
    if invite_file is not None:
        _wait_briefly_for(Path(invite_file))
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
        import getpass

        with suppress(EOFError):
            return getpass.getpass("Paste your invite (it will not show): ")
    raise InputError(
        "This needs the invite from the host.", "Give --invite or --invite-file, or set BLINDALIGN_INVITE."
    )


def _wait_briefly_for(path: Path) -> None:
    """A script that starts both parties may get to the guest before the host has written its invite."""
    deadline = time.monotonic() + _HEAD_START_SECONDS
    while path.suffix == ".invite" and not os.path.lexists(path) and time.monotonic() < deadline:
        time.sleep(0.01)
