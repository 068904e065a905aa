"""Where a prepared set is kept: the host's folder, and a guest's cache of the host's filter. Storage only.

The folder holds a manifest, every bucket's filter, every bucket's F values, and a counter of the look-ups spent.
It is as secret as the table. Hashes detect damage; they are no defence against someone who can write to the folder.
"""

import contextlib
import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
import numpy as np

from blindalign.crypto.bloom import Shape
from blindalign.errors import InputError, PeerError
from blindalign.options import ProtocolOptions
from blindalign.storage import PendingFile, PendingFolder, write_private, writing

FORMAT = 1
MANIFEST, COUNTER, LOCK = "prepared.json", "lookups.json", "lookups.lock"
FILTERS, VALUES = "filters.prepared", "values.prepared"
CACHED_FILTERS = 8  # A cache keeps this many, those used last.

_OUR_FILES = "|".join(map(re.escape, (MANIFEST, COUNTER, LOCK, FILTERS, VALUES)))
_VALUE_BYTES = 16
_HASH_BYTES = 32
_AGAIN = "prepare again, with `blindalign prepare --force`"

Content = TypeVar("Content")


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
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


def combined_hash(bucket_hashes: Iterable[bytes]) -> bytes:
    """A whole filter's hash: SHA-256 over its buckets' SHA-256s."""
    return hashlib.sha256(b"".join(bucket_hashes)).digest()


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
                filter_hashes.append(_put(filters, bucket_filter, shape.nbytes))
                value_hashes.append(_put(values, bucket_values, bound * _VALUE_BYTES))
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
        if not os.path.isdir(path):
            raise InputError(f"There is no prepared folder at {path}. Make one with `blindalign prepare`.")
        prepared = cls(path.absolute(), _read_sealed(path / MANIFEST, Manifest))
        if not (prepared._filters.has_its_size() and prepared._values.has_its_size()):
            raise _damaged(path)
        prepared.spent()
        return prepared

    def require_terms(self, options: ProtocolOptions, key_terms: dict[str, str]) -> None:
        made = self.manifest
        if made.protocol != options.protocol or (made.protocol == "rsa" and made.rsa_bits != options.rsa_bits):
            bits = f" --rsa-bits {made.rsa_bits}" if made.protocol == "rsa" else ""
            raise InputError(f"{self.path} was prepared for --protocol {made.protocol}{bits}. Use that, or {_AGAIN}.")
        if made.key_terms != key_terms:
            raise InputError(f"{self.path} was prepared for another number or kind of key columns: {_AGAIN}.")

    def require_keys(self, table_hash: bytes) -> None:
        if self.manifest.table_hash != table_hash:
            raise InputError(f"{self.path} was prepared from another table or key than this one: {_AGAIN}.")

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
                    f"{limit - spent:,} left of its {limit:,}. For more, {_AGAIN}; --lookups sets the limit."
                )
            _write_sealed(self.path / COUNTER, _Counter(self.manifest.filter_hash, spent + lookups))

    @property
    def _filters(self) -> "_Buckets":
        return _Buckets(self.path / FILTERS, self.manifest.shape.nbytes, self.manifest.filter_hashes)

    @property
    def _values(self) -> "_Buckets":
        return _Buckets(self.path / VALUES, self.manifest.bound * _VALUE_BYTES, self.manifest.value_hashes)

    def _checked(self, data: np.ndarray | None) -> np.ndarray:
        if data is None:
            raise _damaged(self.path)
        return data


@dataclass(frozen=True)
class CachedFilter:
    _buckets: "_Buckets"

    def filter(self, bucket: int) -> np.ndarray:
        data = self._buckets.read(bucket)
        if data is None:
            raise InputError(f"The cached filter {self._buckets.path} changed during the run. Run again.")
        return data


class FilterCache:
    """A guest's copies of hosts' filters: one file each, named for its hash, with its buckets and then their hashes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        with writing(folder):
            folder.mkdir(0o700, parents=True, exist_ok=True)

    def open(self, filter_hash: bytes, buckets: int, nbytes: int, each: Callable = map) -> CachedFilter | None:
        """The filter, if all of it is here and undamaged. `each` is a `map` that may use several threads."""
        path = self._path(filter_hash)
        try:
            with path.open("rb") as file:
                if os.fstat(file.fileno()).st_size != buckets * (nbytes + _HASH_BYTES):
                    return None
                file.seek(buckets * nbytes)
                stored = _Buckets(path, nbytes, [file.read(_HASH_BYTES) for _ in range(buckets)])
        except OSError:
            return None
        if combined_hash(stored.hashes) != filter_hash or any(
            part is None for part in each(stored.read, range(buckets))
        ):
            return None
        with contextlib.suppress(OSError):  # A cache that cannot be written still serves.
            path.touch()
        return CachedFilter(stored)

    @contextlib.contextmanager
    def writer(self, filter_hash: bytes, buckets: int, nbytes: int) -> Iterator[Callable[[int, np.ndarray], None]]:
        """Yields add(bucket, filter), for any order and any thread. Leaving normally verifies and keeps the filter."""
        hashes, lock = [b""] * buckets, threading.Lock()

        def add(bucket: int, bucket_filter: np.ndarray) -> None:
            with lock, writing(self.folder):
                pending.file.seek(bucket * nbytes)
                hashes[bucket] = _put(pending, bucket_filter, nbytes)

        with PendingFile(self._path(filter_hash), True) as pending:
            yield add
            if not all(hashes) or combined_hash(hashes) != filter_hash:
                raise PeerError("The host's filter does not match the hash that it announced. Ask it to prepare again.")
            with writing(self.folder):
                pending.file.seek(buckets * nbytes)
            pending.write(b"".join(hashes))
            pending.publish()
        self._drop_oldest()

    def _path(self, filter_hash: bytes) -> Path:
        if len(filter_hash) != _HASH_BYTES:
            raise PeerError("The host announced a malformed filter hash. Check that both run the same version.")
        return self.folder / f"{filter_hash.hex()}.filter"

    def _drop_oldest(self) -> None:
        with contextlib.suppress(OSError):  # Another run may be doing the same.
            entries = self.folder.glob("[0-9a-f]" * 2 * _HASH_BYTES + ".filter")
            for path in sorted(entries, key=os.path.getmtime)[:-CACHED_FILTERS]:
                path.unlink()


@dataclass(frozen=True)
class _Buckets:
    """A file that starts with equally long records, one for each bucket."""

    path: Path
    nbytes: int
    hashes: Sequence[bytes]

    def has_its_size(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size == self.nbytes * len(self.hashes)

    def read(self, bucket: int) -> np.ndarray | None:
        """None if the record is missing or damaged."""
        try:
            data = np.fromfile(self.path, np.uint8, self.nbytes, offset=bucket * self.nbytes)
        except (OSError, ValueError):
            return None
        return data if hashlib.sha256(data.data).digest() == self.hashes[bucket] else None


def _put(file: PendingFile, record: np.ndarray, nbytes: int) -> bytes:
    if record.nbytes != nbytes:
        raise ValueError(f"A bucket has {record.nbytes} bytes, not {nbytes}.")
    data = np.ascontiguousarray(record).reshape(-1).view(np.uint8).data
    file.write(data)
    return hashlib.sha256(data).digest()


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
        raise InputError(f"Cannot read {path}: {error.strerror}. Run as the user who prepared it.") from None
    # Suppressed rather than chained: a decoding error can quote the secret key.
    with contextlib.suppress(ValueError, msgspec.DecodeError):
        sealed = msgspec.json.decode(data, type=_Sealed)
        if sealed.format > FORMAT:
            raise InputError(f"{path.parent} has a later format than this blindalign reads. Upgrade, or {_AGAIN}.")
        if sealed.format == FORMAT and hashlib.sha256(sealed.content).hexdigest() == sealed.sha256:
            return msgspec.json.decode(sealed.content, type=kind)
    raise _damaged(path.parent)


def _damaged(folder: Path) -> InputError:
    return InputError(f"{folder} is damaged, or is not a prepared folder: {_AGAIN}.")
