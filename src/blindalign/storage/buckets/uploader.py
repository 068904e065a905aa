"""The small process that writes one output to a bucket. It outlives a party that is killed, and cleans up after it.

It reads pickled orders: first (kind, location, retries), then a file's bytes, SYNC and PUBLISH. It answers each of the
last two with None, and any failure with its error. When the orders end before PUBLISH, it takes back all that it did.
"""

import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from blindalign.errors import InputError
from blindalign.storage.buckets.client import RETRIES, connect, explain, in_parallel, start
from blindalign.storage.location import Location

SYNC, PUBLISH = "sync", "publish"
#: In a pending folder, an object that exists for as long as parts may be added.
OPEN = "_OPEN"
#: By the convention of Hadoop and Spark, a folder in a bucket is whole once it holds this.
SUCCESS = "_SUCCESS"

#: The least that S3 allows, which keeps the memory small.
_PART_BYTES = 5 << 20
_BATCH_BYTES = 3 * _PART_BYTES
#: S3 takes 10,000 parts.
MOST_BYTES = 10_000 * _PART_BYTES


class Abandoned(Exception):
    """Raised into an upload, so that the library aborts it."""


def main() -> None:
    with suppress(Abandoned):
        kind, location, retries = _order()
        RETRIES.update(retries)
        try:
            (_upload if kind == "file" else _hold_folder)(location, connect(location))
        except Abandoned:
            return
        except Exception as error:
            shown = location if kind == "file" else location.parent
            _answer(error if isinstance(error, InputError) else explain("write", shown, error))
        else:
            _answer(None)


def _upload(location: Location, client: Any) -> None:
    """A multipart upload, which is invisible until it is completed."""
    batches = _batches()
    first = next(batches)
    # The library holds back a last part that is not full. So a small file is made one full part, to be sent in time.
    part = len(first) if 0 < len(first) < _BATCH_BYTES else _PART_BYTES
    feed = chain([first], batches)
    del first
    # With a concurrency of 1, a batch's parts go at once, and the library waits for them before it sends the next.
    client.put(location.key, feed, chunk_size=part, max_concurrency=1)


def _batches() -> Iterator[bytearray]:
    """After the last batch, an empty one makes the library wait for all parts. The end completes the upload."""
    held = bytearray()
    while (order := _order()) != SYNC:
        held += order
        if len(held) >= _BATCH_BYTES:
            yield held
            held = bytearray()
    yield held
    yield bytearray()
    _answer(None)
    _order()


def _hold_folder(hidden: Location, client: Any) -> None:
    """Others write the parts into `hidden`. They are copied to the folder above it, within the store."""
    try:
        _order()
        _publish_parts(hidden, client)
    finally:
        with suppress(Exception):
            client.delete((hidden / OPEN).key)
            delete_files(hidden, client)


def _publish_parts(hidden: Location, client: Any) -> None:
    folder = hidden.parent
    old, names = files_in(folder, client), files_in(hidden, client).keys() - {OPEN}

    def copy(name: str) -> Any:
        future = start("write", folder, lambda client: client.copy((hidden / name).key, (folder / name).key))
        copies.append(future)
        return future

    copies: list[Any] = []
    try:
        if SUCCESS in old:
            client.delete((folder / SUCCESS).key)
        list(in_parallel(copy, sorted(names)))
        if surplus := old.keys() - names - {SUCCESS}:
            client.delete([(folder / name).key for name in surplus])
        client.put((folder / SUCCESS).key, b"")
    except Exception:
        for future in copies:
            future.exception()
        # The earlier output stays if it is untouched. A mix of the two never does.
        with suppress(Exception):
            if files_in(folder, client) | {SUCCESS: None} != old | {SUCCESS: None}:
                delete_files(folder, client)
            elif SUCCESS in old:
                client.put((folder / SUCCESS).key, b"")
        raise


def files_in(folder: Location, client: Any) -> dict[str, str | None]:
    """The name and the version of each object directly in the folder."""
    objects = client.list_with_delimiter(folder.key or None)["objects"]
    return {item["path"].rpartition("/")[2]: item["e_tag"] for item in objects if item["path"] != folder.key}


def delete_files(folder: Location, client: Any) -> None:
    if names := sorted(files_in(folder, client)):
        client.delete([(folder / name).key for name in names])


def _order() -> Any:
    try:
        return pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        raise Abandoned from None


def _answer(answer: InputError | None) -> None:
    with suppress(OSError):
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
