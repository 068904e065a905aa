"""What every block of a table knows about its columns, in a form that costs a wide table little.

A spilled block keeps its pickle in memory and only its arrays on disk, and a shuffle makes thousands of blocks.
"""

import pickle
import zlib
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

#: From this many columns on, the work for each column of a block outweighs the work for its cells.
WIDE = 64


class PerColumn(tuple[T, ...]):
    """One item for each column. Many are pickled as one array, and unpickled once for all blocks."""

    @cached_property
    def _packed(self) -> np.ndarray:
        return np.frombuffer(zlib.compress(pickle.dumps(tuple(self)), 1), np.uint8)

    def __reduce__(self) -> tuple[Any, ...]:
        return (PerColumn, (tuple(self),)) if len(self) < WIDE else (_unpacked, (self._packed,))


def _unpacked(packed: np.ndarray) -> PerColumn[Any]:
    return _decoded(packed.tobytes())


@lru_cache(8)
def _decoded(packed: bytes) -> PerColumn[Any]:
    return PerColumn(pickle.loads(zlib.decompress(packed)))
