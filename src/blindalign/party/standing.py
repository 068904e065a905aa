"""Standing invites, which serve every run of a schedule."""

from pathlib import Path
from typing import Annotated

from blindalign.errors import InputError, spell
from blindalign.options import checks
from blindalign.options.checks import Several
from blindalign.options.declaring import Option, check_options, documented
from blindalign.options.network import Address, Guests
from blindalign.options.tables import Place

_Folder = Annotated[Place, Option("Network", checks.path, "DIR", "The folder of standing invites, to make or change.")]
_Revoked = Annotated[
    str | list[str] | None, Option("Network", Several(checks.text), "NAME", "Withdraw this guest's invite.")
]
_ForCoordinator = Annotated[
    bool, Option("Network", checks.switch, None, "The invites are for a coordinator, not a host.")
]


@documented
def invite(
    invite_dir: _Folder,
    guest: Guests = None,
    address: Address = None,
    *,
    revoke: _Revoked = None,
    coordinator: _ForCoordinator = False,
) -> dict[str, Path]:
    """Make or revoke standing invites, which `Host(standing=invite_dir)` then serves. Returns each guest's file."""
    from blindalign.net.invites import standing

    given = {"invite_dir": invite_dir, "guest": guest, "address": address, "revoke": revoke, "coordinator": coordinator}
    checked = check_options(invite, given)
    folder, guests, revoked = checked.get("invite_dir"), checked.get("guest"), checked.get("revoke", ())
    if not folder or not (guests or revoked):
        adding = f"{spell('address', 'HOST:PORT')} and {spell('guest', 'NAME')}"
        raise InputError(f"Give {spell('invite_dir', 'DIR')}, with {adding}, or with {spell('revoke', 'NAME')}.")
    for name in revoked:
        standing.revoke(folder, name)
    if not guests:
        return {}
    files = standing.create(folder, checked.get("address"), list(guests), coordinator=coordinator)
    return {name: files[name] for name in guests}
