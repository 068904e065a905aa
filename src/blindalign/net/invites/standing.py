"""Standing invites: one certificate and one secret a guest, kept for scheduled runs.

They only admit. Every nonce, pairwise key and protocol secret is still drawn afresh for each run.
"""

import os
import ssl
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from blindalign.errors import InputError, spell
from blindalign.net.address import Address
from blindalign.net.invites.identity import Identity
from blindalign.net.invites.invite import SECRET_BYTES, Invite, invite_path, make_private_folder, write_invites
from blindalign.net.limits import check_names, is_name, printable
from blindalign.storage import write_private

FILE_NAME = "standing.json"
_FORMAT = 1


class _Versioned(msgspec.Struct):
    format: int


class Standing(_Versioned):
    """What standing.json holds."""

    address: str
    coordinator: bool
    identity: Identity
    secrets: dict[str, bytes]

    def __repr__(self) -> str:
        return f"Standing(address={self.address!r}, guests={list(self.secrets)})"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return [("address", self.address), ("guests", list(self.secrets))]

    def codes(self) -> dict[str, str]:
        pin = self.identity.pin
        return {
            name: Invite(name, self.address, self.coordinator, pin, secret).code
            for name, secret in self.secrets.items()
        }


def create(folder: Path, address: str | None, guests: Sequence[str], coordinator: bool = False) -> dict[str, Path]:
    """Make the folder, or add guests to it, and return every guest's invite file. Earlier guests keep their secrets."""
    if os.path.exists(folder / FILE_NAME):
        standing = load(folder)
        if coordinator and not standing.coordinator:
            raise InputError(
                f"The invites in {folder} are a host's.", f"Give another {spell('invite_dir')} for a coordinator's."
            )
        if address is not None and str(Address.parse(address)) != standing.address:
            raise InputError(
                f"The invites in {folder} are for {standing.address}.", f"Give that, or another {spell('invite_dir')}."
            )
    elif address is None:
        raise InputError(
            "Standing invites need the address that the guests will dial.", f"Give {spell('address', 'HOST:PORT')}."
        )
    else:
        public = Address.parse(address)
        public.require_dialable()
        standing = Standing(_FORMAT, str(public), coordinator, Identity.fresh(), {})
    added = [name for name in guests if name not in standing.secrets]
    check_names("coordinator" if standing.coordinator else "host", [*standing.secrets, *added], standing.coordinator)
    standing.secrets |= {name: os.urandom(SECRET_BYTES) for name in added}
    make_private_folder(folder)
    _save(folder, standing)
    write_invites(folder, standing.codes())
    return {name: invite_path(folder, name) for name in standing.secrets}


def revoke(folder: Path, guest: str) -> None:
    """No later run admits this guest's invite. The others' stay valid."""
    standing = load(folder)
    _require_guests(folder, standing, [guest])
    del standing.secrets[guest]
    _save(folder, standing)
    # The file admits nobody now, so it does no harm if it stays.
    with suppress(OSError):
        invite_path(folder, guest).unlink()


def load(folder: Path, guests: Sequence[str] = ()) -> Standing:
    """The folder's contents, for all of its guests or only those named."""
    path = folder / FILE_NAME
    try:
        data, mode = path.read_bytes(), path.stat().st_mode
    except OSError as error:
        raise InputError(
            f"Cannot read standing invites from {path}: {error.strerror}.", "Make them with `blindalign invite`."
        ) from None
    if os.name == "posix" and mode & 0o077:
        raise InputError(f"Other users can read or change {path}, which holds secrets.", "Run `chmod 600` on it.")
    standing = _decode(data, path)
    if guests:
        _require_guests(folder, standing, guests)
        standing.secrets = {name: standing.secrets[name] for name in guests}
    return standing


def _decode(data: bytes, path: Path) -> Standing:
    with suppress(msgspec.DecodeError, ValueError, TypeError, ssl.SSLError):
        if msgspec.json.decode(data, type=_Versioned).format > _FORMAT:
            raise InputError(f"{path} comes from a later release.", "Upgrade blindalign, or make new invites.")
        standing = msgspec.json.decode(data, type=Standing)
        # Either raises if the key or the certificate is damaged.
        standing.identity.server_context()
        standing.codes()
        if all(is_name(name) and len(secret) == SECRET_BYTES for name, secret in standing.secrets.items()):
            return standing
    raise InputError(f"{path} is damaged.", "Make new invites in another folder with `blindalign invite`.")


def _require_guests(folder: Path, standing: Standing, guests: Sequence[str]) -> None:
    for name in guests:
        if name not in standing.secrets:
            known = ", ".join(standing.secrets) or "none"
            raise InputError(f"{folder} has no invite for '{printable(name)}'. Its guests: {known}.")


def _save(folder: Path, standing: Standing) -> None:
    write_private(folder / FILE_NAME, msgspec.json.format(msgspec.json.encode(standing)) + b"\n", True)
