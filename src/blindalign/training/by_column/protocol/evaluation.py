"""How well the joint model does on the held-out rows, for the label holder, without any row's score.

    partner -> label holder   Offer     an interval that holds its part b of every score, and the harmonics it allows
    label holder -> partner   Period    for classes: 2.5 times the range of the whole scores, rounded up
    both                      private sums, which the label holder learns

For classes, those are each class's characteristic function, the mean of exp(i w a) * exp(i w b), at a few frequencies
w. For a linear model there is one, which completes the sum of squared errors.
"""

import math
import secrets
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from blindalign.net.channel import Channel
from blindalign.training.by_column.protocol import curves, guards
from blindalign.training.by_column.protocol.products import Columns, Given, Layout, Products, round_at_random
from blindalign.training.evaluation import from_counts

#: Each harmonic tells four numbers, so it needs several rows of the rarer class to hide among, and as many rows
#: whose b is not the usual one.
ROWS_FOR_A_HARMONIC = 8
MOST_HARMONICS = 32
LEAST_FOR_AUC, LEAST_FOR_CURVE = 4, 16
LEAST_ROWS_FOR_R2 = 40

_MOST_ERROR_IN_A_ROW = 0.5
_FARTHEST = 2**31
_MOST_BITS = 12
Halves = Annotated[int, msgspec.Meta(ge=-_FARTHEST, le=_FARTHEST)]


class Range(msgspec.Struct):
    """From `low` / 2 to `high` / 2."""

    low: Halves
    high: Halves

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError

    @classmethod
    def of(cls, scores: np.ndarray) -> "Range":
        return cls(math.floor(2 * scores.min()), math.ceil(2 * scores.max()))

    @property
    def reach(self) -> float:
        """A bound on the size of a score."""
        return max(-self.low, self.high, 1) / 2


class Offer(msgspec.Struct):
    scores: Range
    #: A power of two, so that no block splits a row. With none, nothing is measured.
    harmonics: Literal[0, 4, 8, 16, 32]

    @classmethod
    def of(cls, b: np.ndarray) -> "Offer":
        """As many harmonics as even classes could use, unless too few rows of b are unusual."""
        useful, safe = harmonics_for(len(b) // 2), harmonics_for(guards.unusual_rows(b))
        harmonics: Any = min(1 << (useful - 1).bit_length() if useful else LEAST_FOR_AUC, 1 << safe.bit_length() >> 1)
        return cls(Range.of(b), harmonics)


class Period(msgspec.Struct):
    length: Annotated[int, msgspec.Meta(ge=1, le=8 * _FARTHEST)]


def harmonics_for(rarer: int) -> int:
    """How many harmonics the label holder may learn, with so many held-out rows of the rarer class."""
    allowed = min(rarer // ROWS_FOR_A_HARMONIC, MOST_HARMONICS)
    return allowed if allowed >= LEAST_FOR_AUC else 0


def measure_classes(channel: Channel, products: Products, a: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """`auc`, `ks` and `roc`, or as many of them as the rarer class's rows allow."""
    if not harmonics_for(len(a) // 2) or not (offer := channel.receive_message(Offer)).harmonics:
        return {}
    layout, theirs, ours = _harmonics_layout(len(a), offer), offer.scores, Range.of(a)
    low, high = (ours.low + theirs.low) / 2, (ours.high + theirs.high) / 2 + 0.5
    period = Period(math.ceil(2.5 * (high - low)))
    channel.send_message(period)

    # The messages are those of even classes. Harmonics past the allowed ones are multiplied by zero, so that the
    # partner does not learn how many rows the rarer class has.
    counts = np.bincount(labels.astype(np.int64), minlength=2)
    allowed = min(harmonics_for(int(counts.min())), offer.harmonics)
    waves = _Waves(a, period, layout.groups, products.limit)
    used = (np.arange(layout.groups) < allowed)[:, None]

    def factors(rows: slice) -> np.ndarray:
        # Against the partner's (cos, sin), these give the real and the imaginary part.
        cos, sin = waves.at(rows)
        parts = np.concatenate([_interleave(cos, -sin) * used, _interleave(sin, cos) * used])
        positive = np.repeat(labels[rows.start // 2 : rows.stop // 2] == 1, 2)
        return np.concatenate([parts * ~positive, parts * positive])

    sums = products.compute(lambda field: field.sums(None, Columns(layout, factors)))
    if not allowed:
        return {}
    parts = sums.reshape(2, 2, -1)[:, :, :allowed] / (counts[:, None, None] * waves.scale**2)
    negatives, positives = (curves.spread(re + 1j * im, waves.frequencies[:allowed], low, high) for re, im in parts)
    measured = from_counts(*(np.round(shares * 2**40) for shares in (negatives, positives)))
    return measured if allowed >= LEAST_FOR_CURVE else {"auc": measured["auc"]}


def help_measure_classes(channel: Channel, products: Products, b: np.ndarray) -> None:
    """The partner's side of `measure_classes`."""
    if harmonics_for(len(b) // 2) and (offer := _make_offer(channel, b)).harmonics:
        layout = _harmonics_layout(len(b), offer)
        waves = _Waves(b, channel.receive_message(Period), layout.groups, products.limit)
        products.compute(lambda field: field.sums(Given(layout, lambda rows: _interleave(*waves.at(rows))), None))


def measure_values(channel: Channel, products: Products, a: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """`r2`, if there are enough rows. With r = y - a, a row's squared error is r^2 + (-2r, 1) . (b, b^2)."""
    if len(a) < LEAST_ROWS_FOR_R2 or not (offer := channel.receive_message(Offer)).harmonics:
        return {}
    reach, rest = offer.scores.reach, labels - a
    # One far label would make the sum that row's b. Clipping it here changes little beside its own r^2.
    crossing = guards.clip(rest, _MOST_ERROR_IN_A_ROW)
    crossing = np.full(len(a), np.median(rest)) if crossing is None else crossing
    theirs = _value_scale(len(a), products.limit)
    factors = _interleave(-2 * crossing * reach, np.full(len(a), reach**2))
    scale = (products.limit / (theirs + 1) - len(factors)) / np.abs(factors).sum()
    whole = round_at_random(factors * scale, _draws(len(factors)))[None]
    columns = Columns(Layout(len(factors), 1, 1), lambda rows: whole[:, rows])
    (total,) = products.compute(lambda field: field.sums(None, columns))
    errors, spread = max(rest @ rest + total / (scale * theirs), 0), labels.var() * len(a)
    return {"r2": float(1 - errors / spread)} if spread else {}


def help_measure_values(channel: Channel, products: Products, b: np.ndarray) -> None:
    """The partner's side of `measure_values`."""
    if len(b) >= LEAST_ROWS_FOR_R2 and (offer := _make_offer(channel, b)).harmonics:
        interval = offer.scores
        factors = _interleave(b / interval.reach, (b / interval.reach) ** 2) * _value_scale(len(b), products.limit)
        whole = round_at_random(factors, _draws(len(factors)))
        products.compute(lambda field: field.sums(Given(Layout(len(whole), 1, 1), lambda rows: whole[rows]), None))


class _Waves:
    """The cosines and sines of one party's scores at the first odd harmonics, as integers."""

    def __init__(self, scores: np.ndarray, period: Period, harmonics: int, limit: int) -> None:
        self.frequencies = (2 * np.arange(harmonics) + 1) * (2 * np.pi / period.length)
        # Rounding moves a point of the circle by under 2, so a row adds less than (scale + 2)^2 to a sum.
        self.scale = min(math.isqrt(limit // len(scores)) - 2, 2**_MOST_BITS)
        self._scores, self._draws = scores, _draws(2 * len(scores)).reshape(2, -1)

    def at(self, rows: slice) -> np.ndarray:
        """(2, harmonics, rows) for a slice of the doubled rows."""
        own = slice(rows.start // 2, rows.stop // 2)
        angles = np.outer(self.frequencies, self._scores[own])
        return round_at_random(np.stack([np.cos(angles), np.sin(angles)]) * self.scale, self._draws[:, None, own])


def _make_offer(channel: Channel, b: np.ndarray) -> Offer:
    offer = Offer.of(b)
    channel.send_message(offer)
    return offer


def _harmonics_layout(rows: int, offer: Offer) -> Layout:
    """Each row counts twice, for its cosine and its sine. Each harmonic has a group, and two sums for each class."""
    return Layout(2 * rows, 4 * offer.harmonics, offer.harmonics)


def _value_scale(rows: int, limit: int) -> int:
    return min(math.isqrt(limit // rows), 2**20)


def _interleave(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.stack([first, second], axis=-1).reshape(*first.shape[:-1], -1)


def _draws(count: int) -> np.ndarray:
    return np.random.default_rng(secrets.randbits(128)).random(count)
