"""Visits the many small files of a table. In an object store each visit is mostly waiting, so several run at once."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from blindalign.storage import InputFile

T = TypeVar("T")
Item = TypeVar("Item")

_AT_ONCE = 16


def is_distant(files: Sequence[InputFile]) -> bool:
    """Whether these files lie in an object store."""
    return bool(files[0].location.bucket)


def fetched(visit: Callable[[Item], T], items: Sequence[Item], distant: bool) -> Iterator[T]:
    """`map`, in threads if the items are `distant`. The results, and the first failure, come in order."""
    if not distant or len(items) < 2:
        yield from map(visit, items)
        return
    with ThreadPoolExecutor(_AT_ONCE, "fetch") as pool:
        for start in range(0, len(items), 4 * _AT_ONCE):
            yield from pool.map(visit, items[start : start + 4 * _AT_ONCE])
