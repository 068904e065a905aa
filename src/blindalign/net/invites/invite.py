"""An invite: where the host is, how to recognise it, and one guest's name and secret.

The code is `ba1-` and, in lower-case base 32: a byte of flags, the certificate's SHA-256, the secret,
the name's length, the name, the address, and five bytes of checksum.
"""

import base64
import hashlib
import re
import struct
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from blindalign.errors import InputError, spell
from blindalign.net.address import Address
from blindalign.net.limits import is_name
from blindalign.storage import write_private

SECRET_BYTES = 16
_VERSION = "1"
_HEAD = struct.Struct(f"?32s{SECRET_BYTES}sB")
_CHECKSUM_BYTES = 5
_LONGEST_TEXT = 8192
# Word processors swap the hyphen for one of its look-alikes.
_START = re.compile(r"(?<![a-z0-9])ba([0-9]{1,3})[-\u2010-\u2015]")


@dataclass(frozen=True)
class Invite:
    """What a guest needs to take its seat. `code` is its text, and `parse` reads that."""

    name: str
    address: str
    coordinator: bool
    pin: bytes = field(repr=False)
    secret: bytes = field(repr=False)

    @property
    def code(self) -> str:
        name = self.name.encode()
        body = _HEAD.pack(self.coordinator, self.pin, self.secret, len(name)) + name + self.address.encode()
        checksum = hashlib.sha256(b"blindalign invite v1" + body).digest()[:_CHECKSUM_BYTES]
        return f"ba{_VERSION}-" + base64.b32encode(body + checksum).decode().rstrip("=").lower()

    @classmethod
    def parse(cls, text: str) -> "Invite":
        """Read a code, whatever line wraps, quotes and reply marks an e-mail put in or around it."""
        *before, rest = _START.split(text[:_LONGEST_TEXT].lower())
        if not before:
            raise InputError("This is not an invite, which starts with ba1-.", "Copy the whole invite from the host.")
        if before[-1] != _VERSION:
            raise InputError(
                "This invite is mistyped or comes from a later release.", "Copy it again, or upgrade blindalign."
            )
        letters = re.sub(r"[^a-z0-9]", "", rest)
        with suppress(ValueError, struct.error, InputError):
            data = base64.b32decode(letters + "=" * (-len(letters) % 8), casefold=True)[:-_CHECKSUM_BYTES]
            coordinator, pin, secret, length = _HEAD.unpack_from(data)
            name, address = data[_HEAD.size :][:length].decode(), data[_HEAD.size + length :].decode()
            invite = cls(name, str(Address.parse(address)), coordinator, pin, secret)
            if is_name(name) and invite.code == f"ba{_VERSION}-{letters}":
                return invite
        raise InputError("This invite is mistyped or cut short.", "Copy the whole invite again, from ba1- to its end.")


def invite_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.invite"


def make_private_folder(folder: Path) -> None:
    """Make a folder for invites that only its owner can enter."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}.", f"Give another {spell('invite_dir')}."
        ) from None


def write_invites(folder: Path, codes: Mapping[str, str]) -> None:
    """Write each NAME.invite whole, for its owner alone, in place of an earlier run's."""
    make_private_folder(folder)
    for name, code in codes.items():
        write_private(invite_path(folder, name), f"{code}\n".encode(), True)
