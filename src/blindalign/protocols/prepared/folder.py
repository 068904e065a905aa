"""The folder in which a host keeps its prepared set.

The folder holds a manifest, every bucket's filter, every bucket's F values, and a counter of the look-ups spent.
It is as secret as the table. Hashes detect damage; they are no defence against someone who can write to the folder.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np

from blindalign.crypto.bloom import Shape
from blindalign.errors import InputError, interface, spell
from blindalign.options import ProtocolOptions
from blindalign.protocols.prepared.records import Records, combined_hash, write_record
from blindalign.storage import PendingFile, PendingFolder, write_private, writing

FORMAT = 1
MANIFEST, COUNTER, LOCK = "prepared.json", "lookups.json", "lookups.lock"
FILTERS, VALUES = "filters.prepared", "values.prepared"

_OUR_FILES = "|".join(map(re.escape, (MANIFEST, COUNTER, LOCK, FILTERS, VALUES)))
_VALUE_BYTES = 16

Content = TypeVar("Content")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """What a folder was prepared for, its secret key, and the hashes of its records."""

    format: int = FORMAT
    protocol: Literal["rsa", "ecdh"]
    rsa_bits: int
    secret_key: bytes
    filter_key: bytes
    key_terms: dict[str, str]
    table_hash: bytes
    keys: int
    buckets: int
    bound: int
    lookups: int
    shape: Shape
    filter_hash: bytes
    filter_hashes: list[bytes]
    value_hashes: list[bytes]

    def __repr__(self) -> str:
        return f"Manifest(protocol={self.protocol!r}, keys={self.keys})"

    def __rich_repr__(self) -> list[tuple[str, object]]:
        return [("protocol", self.protocol), ("keys", self.keys)]


class _Counter(msgspec.Struct):
    filter_hash: bytes  # Ties the count to one preparation.
    spent: int


class _Sealed(msgspec.Struct):
    """A JSON file's outside, which every format keeps, so that a later one can be told from damage."""

    format: int
    sha256: str = ""
    content: msgspec.Raw = msgspec.Raw()


def check_target(path: Path, force: bool) -> None:
    """Refuse a place that `write` would not write to. Quick, so it can be asked before the table is read."""
    PendingFolder(path, force, only=_OUR_FILES).discard()


def write(
    path: Path,
    force: bool,
    *,
    protocol: Literal["rsa", "ecdh"],
    rsa_bits: int,
    secret_key: bytes,
    filter_key: bytes,
    key_terms: dict[str, str],
    table_hash: bytes,
    keys: int,
    bound: int,
    lookups: int,
    shape: Shape,
    buckets: Iterable[tuple[np.ndarray, np.ndarray]],
) -> Manifest:
    """Store each bucket's filter and (bound, 2) values as they come. The folder appears whole or not at all."""
    filter_hashes, value_hashes = [], []
    with PendingFolder(path, force, only=_OUR_FILES) as pending:
        folder = pending.folder
        with PendingFile(folder / FILTERS) as filters, PendingFile(folder / VALUES) as values:
            for bucket_filter, bucket_values in buckets:
                filter_hashes.append(write_record(filters, bucket_filter, shape.nbytes))
                value_hashes.append(write_record(values, bucket_values, bound * _VALUE_BYTES))
            filters.publish()
            values.publish()
        manifest = Manifest(
            protocol=protocol,
            rsa_bits=rsa_bits,
            secret_key=secret_key,
            filter_key=filter_key,
            key_terms=key_terms,
            table_hash=table_hash,
            keys=keys,
            buckets=len(filter_hashes),
            bound=bound,
            lookups=lookups,
            shape=shape,
            filter_hash=combined_hash(filter_hashes),
            filter_hashes=filter_hashes,
            value_hashes=value_hashes,
        )
        _write_sealed(folder / MANIFEST, manifest)
        _write_sealed(folder / COUNTER, _Counter(manifest.filter_hash, 0))
        pending.publish()
    return manifest


@dataclass(frozen=True)
class Prepared:
    """A host's folder. It holds no open file, so threads and processes can share it."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> "Prepared":
        """Raises InputError for a folder that is missing, damaged or of a later format."""
        if not os.path.isdir(path):
            call = "`blindalign prepare`" if interface() == "command" else "blindalign.prepare"
            raise InputError(f"There is no prepared folder at {path}.", f"Make one with {call}.")
        prepared = cls(path.absolute(), _read_sealed(path / MANIFEST, Manifest))
        if not (prepared._filters.has_its_size() and prepared._values.has_its_size()):
            raise _damaged(path)
        prepared.spent()
        return prepared

    def require_terms(self, options: ProtocolOptions, key_terms: dict[str, str]) -> None:
        """Refuse, before the table is read, a run that this folder cannot serve.

        Only terms that both sides state are compared, so that a folder outlives new ones. `require_keys` decides.
        """
        made = self.manifest
        if made.protocol != options.protocol or (made.protocol == "rsa" and made.rsa_bits != options.rsa_bits):
            bits = f" and {spell('rsa_bits', made.rsa_bits)}" if made.protocol == "rsa" else ""
            raise InputError(
                f"{self.path} was prepared for {spell('protocol', made.protocol)}{bits}.",
                _again("Use that, or prepare"),
            )
        if any(key_terms.get(name, value) != value for name, value in made.key_terms.items()):
            raise InputError(f"{self.path} was prepared for another number or kind of key columns.", _again())

    def require_keys(self, table_hash: bytes) -> None:
        """Refuse a table whose digests are not the ones that were prepared."""
        if self.manifest.table_hash != table_hash:
            raise InputError(f"{self.path} was prepared from another table or key than this one.", _again())

    def filter(self, bucket: int) -> np.ndarray:
        return self._checked(self._filters.read(bucket))

    def values(self, bucket: int) -> np.ndarray:
        return self._checked(self._values.read(bucket)).view(np.uint64).reshape(-1, 2)

    def spent(self) -> int:
        counter = _read_sealed(self.path / COUNTER, _Counter)
        if counter.filter_hash != self.manifest.filter_hash:
            raise _damaged(self.path)
        return counter.spent

    def spend(self, lookups: int) -> None:
        """Count look-ups on disk before any is answered, so that a crash can waste some but never repeat them."""
        from filelock import FileLock

        with writing(self.path / COUNTER), FileLock(self.path / LOCK, mode=0o600):
            spent, limit = self.spent(), self.manifest.lookups
            if spent + lookups > limit:
                raise InputError(
                    f"This run needs {lookups:,} look-ups, padding included, but {self.path} has only "
                    f"{limit - spent:,} left of its {limit:,}.",
                    f"{_again('For more, prepare')} {spell('lookups')} sets the limit.",
                )
            _write_sealed(self.path / COUNTER, _Counter(self.manifest.filter_hash, spent + lookups))

    @property
    def _filters(self) -> Records:
        return Records(self.path / FILTERS, self.manifest.shape.nbytes, self.manifest.filter_hashes)

    @property
    def _values(self) -> Records:
        return Records(self.path / VALUES, self.manifest.bound * _VALUE_BYTES, self.manifest.value_hashes)

    def _checked(self, data: np.ndarray | None) -> np.ndarray:
        if data is None:
            raise _damaged(self.path)
        return data


def _write_sealed(path: Path, content: msgspec.Struct) -> None:
    encoded = msgspec.json.encode(content)
    sealed = _Sealed(FORMAT, hashlib.sha256(encoded).hexdigest(), msgspec.Raw(encoded))
    write_private(path, msgspec.json.encode(sealed), True)


def _read_sealed(path: Path, kind: type[Content]) -> Content:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        data = b""
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Run as the user who prepared it.") from None
    # Suppressed rather than chained: a decoding error can quote the secret key.
    with contextlib.suppress(ValueError, msgspec.DecodeError):
        sealed = msgspec.json.decode(data, type=_Sealed)
        if sealed.format > FORMAT:
            raise InputError(
                f"{path.parent} has a later format than this blindalign reads.", _again("Upgrade, or prepare")
            )
        if sealed.format == FORMAT and hashlib.sha256(sealed.content).hexdigest() == sealed.sha256:
            return msgspec.json.decode(sealed.content, type=kind)
    raise _damaged(path.parent)


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder} is damaged, or is not a prepared folder.", _again())


def _again(lead: str = "Prepare") -> str:
    return f"{lead} again, with {spell('force', True)}."
