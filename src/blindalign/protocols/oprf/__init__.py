"""Oblivious PRFs: the asker learns the holder's secret function F of its own keys, and nothing else.

Each kind has these two ends. Making one does the set-up with the peer, which then serves every pass.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from blindalign.engines import Ref
from blindalign.protocols.context import Filled, Pass
from blindalign.protocols.steps.nesting import Task


class Asker(Protocol):
    """The end that learns F of its own keys."""

    #: Buckets that should be in flight at once, where that is not the usual number.
    width: int | None

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Ref[np.ndarray]]:
        """A function that lanes call once with each bucket's number, for F of that bucket's digests."""


class Holder(Protocol):
    """The end that has F, and learns nothing."""

    width: int | None

    def begin(self, pass_: Pass, filled: Filled) -> Callable[[int], Task]:
        """A function that lanes call once with each bucket's number. It answers the asker, and gives the task for F."""
