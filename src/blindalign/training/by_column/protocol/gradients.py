"""One pass over the training rows, after which each party has the gradient for its own columns.

With a and b the parties' parts of a row's score, and y its label:

    1. Both get random shares of the row's error e: sigmoid(a + b) - y, or a + b - y for a linear model.
    2. Each encrypts its share. The other multiplies by each of its own columns, and adds its own share's product.

So each learns the sums of e times its own columns, and nothing of any e. Every pass covers all training rows.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from blindalign.net.channel import Channel
from blindalign.progress import Progress
from blindalign.training.by_column.protocol.products import (
    Columns,
    Field,
    Given,
    Layout,
    Products,
    round_at_random,
)
from blindalign.training.by_column.protocol.sigmoid import Expansion

#: A bound on an error's root mean square, with room for interpolation and rounding.
LARGEST_ERROR = 1.5
_MOST_COLUMN_BITS, _MOST_ERROR_BITS = 11, 30
_LIMB = 22
_BLOCK = 8192


@dataclass(frozen=True)
class Link:
    """What both sides of a fit are given."""

    channel: Channel
    products: Products
    progress: Progress
    has_classes: bool
    #: The other party's number of encoded columns.
    their_width: int
    #: The bytes that may go to keeping prepared columns from one pass to the next.
    spare_memory: int = 2**29


def precision(rows: int, limit: int, has_classes: bool) -> tuple[int, float]:
    """The bits of an error, and the root mean square to scale a column to, such that no sum reaches `limit`.

    By Cauchy and Schwarz, a sum is at most the rows times both root mean squares. Rounding adds at most 1 to each.
    """
    room = int(limit / (LARGEST_ERROR * rows))
    # With classes, an error is itself a product of two rounded factors.
    column_bits = min(_MOST_COLUMN_BITS, room.bit_length() // (3 if has_classes else 2) - 1)
    bits = min(_MOST_ERROR_BITS, room.bit_length() - 1 - column_bits)
    return bits, min(room / 2**bits, 2 ** (column_bits + 1)) - 1


class Gradients:
    """One party's side of the passes. `columns` is (columns, rows), and only the label holder has `labels`."""

    def __init__(self, link: Link, columns: np.ndarray, labels: np.ndarray | None) -> None:
        width, self._rows = columns.shape
        self._products, self._labels = link.products, labels
        self.bits, size = precision(self._rows, link.products.limit, link.has_classes)
        # Rounding is at random, or a rare class would round to nothing. The draws are the same in every pass, so
        # that the optimiser sees one smooth function.
        random = np.random.default_rng(secrets.randbits(128))
        self._draws: np.ndarray = random.random((self._rows,))
        self._scales, self._whole = np.ones(width), np.empty(columns.shape, np.int32)
        for index, column in enumerate(columns):
            exact = column.astype(np.float64)
            self._scales[index] = size / (np.sqrt(exact @ exact / self._rows) or 1)
            self._whole[index] = round_at_random(exact * self._scales[index], random.random((self._rows,)))
        self._columns = Columns(
            Layout.for_sums(self._rows, width), lambda rows: self._whole[:, rows], link.spare_memory
        )
        # The label holder has one more sum than columns, for the intercept.
        self._theirs = Layout.for_sums(self._rows, link.their_width + (labels is None))

    def logistic(self, scores: np.ndarray, low: int, high: int) -> np.ndarray:
        """The mean gradient at these own scores. The partner's lie from `low` / 2 to `high` / 2."""
        expansion = Expansion(low, high, self._rows, self.bits)
        factors = expansion.polynomials if self._labels is None else expansion.coefficients
        own = np.zeros(self._rows, np.int64)
        if self._labels is not None:
            blocks = np.array_split(scores, -(-self._rows // _BLOCK))
            errors = np.concatenate([expansion.constant(block) for block in blocks]) - self._labels
            own = round_at_random(errors * 2.0**self.bits, self._draws)

        def share(field: Field) -> np.ndarray:
            if not expansion.terms:
                return own
            return own + field.shares(
                self._rows, expansion.terms, lambda rows: factors(scores[rows], self._draws[rows])
            )

        return self._mean_products(share) / 2.0**self.bits

    def linear(self, scores: np.ndarray, bound: float) -> np.ndarray:
        """The mean gradient at these own scores. The errors' root mean square is at most `bound`."""
        scale = 2.0**self.bits / bound
        own = round_at_random((scores if self._labels is None else scores - self._labels) * scale, self._draws)
        return self._mean_products(lambda _: own) / scale

    def _mean_products(self, share_in: Callable[[Field], np.ndarray]) -> np.ndarray:
        def sums(field: Field) -> np.ndarray:
            share = share_in(field) % field.prime
            with_theirs = field.sums(Given(self._theirs, lambda rows: share[rows]), self._columns)
            return with_theirs + self._times(share, field.prime)

        return self._products.compute(sums) / (self._scales * self._rows)

    def _times(self, share: np.ndarray, prime: int) -> np.ndarray:
        """Each column's sum with the share, exactly: in two limbs, whose sums over a block fit a float's 53 bits."""
        limbs = np.zeros((len(self._whole), 2), np.int64)
        for start in range(0, self._rows, _BLOCK):
            part = share[start : start + _BLOCK]
            halves = np.stack([part & (2**_LIMB - 1), part >> _LIMB], axis=1).astype(np.float64)
            limbs += (self._whole[:, start : start + _BLOCK] @ halves).astype(np.int64)
        return np.array([(low + (high << _LIMB)) % prime for low, high in limbs.tolist()], np.int64)
