"""Fits any kind of model to encoded rows. One party alone, a guest and a coordinator all take these same steps.

    encode       fit the encoder, and turn this party's cells into features
    Regression   scale them; then `train` takes one gradient step on them, and `solver` says where to go next

The weights are one vector: one for each scaled feature, then the intercept. A label that is a number is scaled too, so
that its unit does not matter.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.errors import InputError, spell
from blindalign.training.columns.cells import Cells, joined
from blindalign.training.columns.encoder import Encoder
from blindalign.training.columns.evidence import count_positives, weigh
from blindalign.training.columns.fitting import count_each, fit_encoder
from blindalign.training.columns.names import MOST_FEATURES, listed
from blindalign.training.columns.pooling import Pool, Scaling, Sums
from blindalign.training.fitting.quasi_newton import QuasiNewton
from blindalign.training.fitting.whitening import MOST_WHITENED, Basis, whiten
from blindalign.training.models import Kind

#: Without whitening, this trace of a penalty leaves alone directions in which features differ only by rounding.
_RIDGE = 1e-13
#: The rounding of a sum of scaled features, which whitening magnifies as much as it does their difference.
_ROUNDING = 1e-15
_JOINED_BLOCKS = 8


@dataclass
class Encoded:
    """This party's training rows as features."""

    encoder: Encoder
    #: Blocks of rows by features, and each block's labels.
    blocks: list[np.ndarray]
    labels: list[np.ndarray]
    #: Of the pooled features, and last of the label.
    scaling: Scaling
    notes: list[str]


def encode(
    kind: Kind,
    blocks: list[Cells],
    labels: np.ndarray,
    label: str,
    pool: Pool,
    check_width: Callable[[int], None] | None = None,
) -> Encoded:
    """Encode the training rows. It empties `blocks` and may reuse their memory, so that no number is held twice.

    `check_width` is told the number of features before memory is taken for them.
    """
    fitted = fit_encoder(blocks, kind.binned, pool=pool, keep_constant=True)
    encoder, names = fitted.encoder, blocks[0].names
    (check_width or check_features)(len(encoder.features))
    parts = np.split(labels, np.cumsum([len(block) for block in blocks])[:-1])
    if kind.binned:
        # Bins are looked up column by column, so a few large blocks cost less than many small ones.
        groups = [slice(start, start + _JOINED_BLOCKS) for start in range(0, len(blocks), _JOINED_BLOCKS)]
        own = [count_positives(encoder, joined(blocks[each]), np.concatenate(parts[each])) for each in groups]
        encoder = weigh(
            encoder, fitted.rows, count_each([np.sum(each, axis=0) for each in zip(*own, strict=True)], pool)
        )
    if encoder.is_plain and len(encoder.columns) == len(names) and fitted.is_complete:
        features, scaling = [block.values for block in blocks], fitted.scaling
        blocks.clear()
    else:
        blocks.reverse()
        features = [encoder.encode(blocks.pop()) for _ in parts]
        scaling, _ = pool.moments(Sums(features, encoder.features))
    scaling = scaling.followed_by(pool.moments(Sums([labels[:, None]], [label]))[0])
    notes = fitted.notes
    if constant := [name for name, spread in zip(encoder.features, scaling.spreads, strict=False) if not spread]:
        notes.append(f"Constant over all rows, so given no weight: {listed(constant)}.")
    return Encoded(encoder, features, parts, scaling, notes)


def check_features(count: int) -> None:
    if count > MOST_FEATURES:
        raise InputError(
            f"The columns become {count:,} features, and training takes at most {MOST_FEATURES:,}.",
            f"Leave out columns of many categories with {spell('ignore')}, or choose {spell('model', 'scorecard')}.",
        )


class Regression:
    """One party's rows as a learner. Its parameters are the weights or, once whitened, their coordinates."""

    def __init__(self, kind: Kind, encoded: Encoded, pool: Pool) -> None:
        """Scales the blocks of `encoded` in place."""
        self.rows = sum(map(len, encoded.blocks))
        self._rules, self._scaling, self._blocks = kind.rules, encoded.scaling, encoded.blocks
        means, factors = self._scaling.means, self._scaling.factors
        for block in self._blocks:
            block -= means[:-1]
            block *= factors[:-1]
        self._centre = 0.0 if kind.has_classes else float(means[-1])
        self._spread = 1.0 if kind.has_classes else float(self._scaling.spreads[-1])
        self._labels = [(part - self._centre) / (self._spread or math.inf) for part in encoded.labels]
        #: What turns the loss into the one that users see: for a number, the mean squared error in the label's unit.
        self.loss_unit = 1.0 if kind.has_classes else 2 * self._spread**2
        self._parameters = np.zeros(len(means))
        self._basis: Basis | None = None
        if self._rules.QUADRATIC and len(means) <= MOST_WHITENED:
            self._basis = whiten(self._blocks, len(means) - 1, self._scaling.rows, pool)

    def get_parameters(self) -> list[np.ndarray]:
        return [self._parameters]

    def set_parameters(self, parameters: Sequence[np.ndarray]) -> None:
        (self._parameters,) = parameters

    def train(self) -> float:
        """Take one gradient step of unit size, and return the mean loss before it."""
        weights = self.weights(self._parameters)
        gradient, loss = np.zeros_like(weights), 0.0
        # Block by block, so that the second product finds the rows in the cache.
        for block, labels in zip(self._blocks, self._labels, strict=True):
            errors, block_loss = self._rules.errors_and_loss(block @ weights[:-1] + weights[-1], labels)
            gradient[:-1] += errors @ block
            gradient[-1] += errors.sum()
            loss += block_loss
        self._parameters = self._parameters - (gradient @ self._basis.forward if self._basis else gradient) / self.rows
        return loss / self.rows

    def solver(self, base: np.ndarray | None) -> QuasiNewton:
        """The search for the best parameters, from a base model's coefficients and intercept if there is one."""
        rules, scaling = self._rules, self._scaling
        start = np.zeros_like(scaling.means)
        with np.errstate(all="ignore"):
            if base is None:
                start[-1] = rules.first_score(float(scaling.means[-1]))
            else:
                start[:-1] = base[:-1] * scaling.spreads[:-1]
                start[-1] = base[-1] + base[:-1] @ scaling.means[:-1]
            start[-1] -= self._centre
            start /= self._spread or math.inf
            start = self._basis.backward @ start if self._basis else start
        penalty = 0 if self._basis else max(rules.PENALTY / scaling.rows, _RIDGE)
        noise = _ROUNDING * np.abs(self._basis.forward).max() if self._basis else 0

        def is_done(gradient: np.ndarray, loss: float) -> bool:
            return bool(np.abs(gradient).max() <= noise) or rules.has_converged(gradient, loss, scaling.rows)

        # A secant finds the bottom of a parabola at once, so there a close search pays.
        flatness = 0.1 if rules.QUADRATIC else 0.9
        return QuasiNewton(start, np.append(np.full(len(start) - 1, penalty), 0), is_done, flatness)

    def weights(self, parameters: np.ndarray) -> np.ndarray:
        """The weights of the scaled features that these parameters stand for."""
        return self._basis.forward @ parameters if self._basis else parameters

    def unscale(self, weights: np.ndarray) -> tuple[np.ndarray, float]:
        """The coefficients and the intercept in the table's own units, to the same bits on every machine."""
        coef = weights[:-1] * self._scaling.factors[:-1] * self._spread + 0.0
        return coef, math.fsum([self._centre, weights[-1] * self._spread, *(-coef * self._scaling.means[:-1])])
