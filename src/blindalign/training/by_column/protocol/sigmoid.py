"""The logistic function of a sum, as a short sum of products of what each party knows.

For b in an interval, and x its place there from -1 to 1, interpolation at Chebyshev nodes gives

    sigmoid(a + b) = c_0(a) + c_1(a) T_1(x) + ... + c_K-1(a) T_K-1(x)

The label holder knows a, and so every c. The partner knows x, and so every Chebyshev polynomial T. The first term
needs no product, and the label joins it, so no label is ever encrypted here.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev

from blindalign.training.by_column.protocol.products import round_at_random

#: The widest interval, in halves. Odds of e^128 arise only where the classes are separated.
WIDEST = 256
# Among few rows, the errors of interpolation do not average out. There they are held to 1e-4, elsewhere to 1e-3.
_FEW_ROWS = 10_000


class Expansion:
    """For b from `low` / 2 to `high` / 2, in integers whose products are in units of 2^-bits."""

    def __init__(self, low: int, high: int, rows: int, bits: int) -> None:
        self._centre, self._radius, self._unit = (low + high) / 4, (high - low) / 4, 2.0**bits
        nodes = 1 if low == high else 2 + math.ceil((high - low) * (15 if rows < _FEW_ROWS else 11) / 20)
        #: The number of products.
        self.terms = nodes - 1
        places = chebyshev.chebpts1(nodes)
        self._odds_against = np.exp(-self._radius * places)[:, None]
        self._transform = chebyshev.chebvander(places, self.terms)[:, 1:].T * (2 / nodes)
        self._coefficient_scales = self._balanced_scales(bits)[:, None]

    def constant(self, a: np.ndarray) -> np.ndarray:
        """c_0 of each row, unrounded and unscaled."""
        return self._at_nodes(a).mean(axis=0)

    def coefficients(self, a: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The label holder's factors, as (terms, rows)."""
        return round_at_random(self._transform * self._coefficient_scales @ self._at_nodes(a), draws)

    def polynomials(self, b: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """The partner's factors, as (terms, rows)."""
        values = chebyshev.chebvander((b - self._centre) / self._radius, self.terms).T[1:]
        return round_at_random(values * (self._unit / self._coefficient_scales), draws)

    def _at_nodes(self, a: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(np.clip(-a - self._centre, -500, 500)) * self._odds_against)

    def _balanced_scales(self, bits: int) -> np.ndarray:
        """A small coefficient takes more of the bits, so that rounding either factor does the same harm.

        The logistic function's poles at +-i pi make c_k at most about 4 / hypot(radius, pi) / decay^k. Both parties
        must reach the same scales on any machine, so only operations that IEEE 754 rounds exactly are used.
        """
        reach = math.sqrt(self._radius * self._radius + math.pi * math.pi)
        size, exponents = 4 / reach, []
        for _ in range(self.terms):
            size *= self._radius / (math.pi + reach)
            exponents.append(min(bits, (bits - math.frexp(size)[1] + 1) // 2))
        return np.ldexp(1.0, np.array(exponents, np.int64))
