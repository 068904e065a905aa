"""The joint fit: passes and steps in turn, until the weights have settled. The label holder runs the optimiser.

    label holder -> partner   Start    the loss's mean curvature, to the nearest power of two
    then for each pass:
    both                      the private products of `gradients`
    partner -> label holder   inner products of its part of this gradient with its parts of all so far
    label holder -> partner   Step     the next step, as a combination of the gradients
    partner -> label holder   Taken    how much of that step fits the cap, and the range of its scores there

With `last` set, the step is taken and no pass follows.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np

from blindalign.net.transport.notices import Violation
from blindalign.training.by_column.protocol import guards
from blindalign.training.by_column.protocol.design import Design, Part
from blindalign.training.by_column.protocol.evaluation import Range
from blindalign.training.by_column.protocol.gradients import Gradients, Link
from blindalign.training.by_column.protocol.optimiser import Optimiser, Proposal
from blindalign.training.by_column.protocol.sigmoid import WIDEST

MOST_PASSES = 100
#: The most that one step changes a row's log-odds.
LARGEST_CHANGE = 4

# The fit has settled when the next step's mean squared change of the scores is about this small.
_LOGISTIC_TOLERANCE, _LINEAR_TOLERANCE = 3e-5, 1e-7
_USUAL_PASSES = 6
_LEAST_CURVATURE_EXPONENT = -24
_MOST_KEPT = 1000
_SURE = 40
_LARGEST = 1e30

Finite = Annotated[float, msgspec.Meta(ge=-_LARGEST, le=_LARGEST)]


class Start(msgspec.Struct):
    exponent: Annotated[int, msgspec.Meta(ge=_LEAST_CURVATURE_EXPONENT, le=0)]
    #: For a linear model: a bound on the root mean square of the label holder's score less the label.
    reach: Annotated[float, msgspec.Meta(ge=0.5, le=_LARGEST)]


class Step(msgspec.Struct):
    kept: Annotated[float, msgspec.Meta(ge=0, le=_MOST_KEPT)]
    direction: list[Finite]
    #: With classes, a bound on the change of the label holder's scores. For a linear model, as in `Start`.
    reach: Annotated[float, msgspec.Meta(ge=0.5, le=_LARGEST)]
    #: An estimate of the passes to come.
    left: Annotated[int, msgspec.Meta(ge=0, le=MOST_PASSES)]
    last: bool
    converged: bool


class Taken(msgspec.Struct):
    length: Annotated[float, msgspec.Meta(ge=0, le=1)]
    #: Whether it changes no score by more than 1.
    small: bool
    scores: Range


@dataclass(frozen=True)
class Fit:
    """One party's part of the model: a weight for each encoded column in its own units, and what it adds to all."""

    weights: np.ndarray
    intercept: float
    passes: int
    converged: bool


def lead(link: Link, design: Design, labels: np.ndarray, alone: np.ndarray) -> Fit:
    """The label holder's side. `labels` are 0 and 1, or have a variance of 1.

    The fit starts from this party's own best model, of which `alone` has roughly the scores.
    """
    if link.has_classes:
        alone = np.clip(np.nan_to_num(alone), -_SURE, _SURE)
        chances = (1 + np.tanh(alone / 2)) / 2
        curvatures = np.maximum(chances * (1 - chances), 2.0**_LEAST_CURVATURE_EXPONENT)
        # One Newton step from those scores. The whitened columns make its Hessian a multiple of the identity.
        working = curvatures * alone + labels - chances
    else:
        curvatures, working = np.ones(len(labels)), labels
    part = Part(design, curvatures, float(link.has_classes), intercept=True)
    part.point = np.array([column @ working for column in part.columns]) / curvatures.sum()
    labels, curvature = guards.blur_labels(labels, bare=not len(design.variances)), float(curvatures.mean())

    def linear_reach(point: np.ndarray) -> float:
        # From the range of the scores alone, so that it says nothing of how well they fit.
        return Range.of(part.scores(point)).reach + 1

    start = Start(round(math.log2(curvature)), 1 if link.has_classes else linear_reach(part.point))
    link.channel.send_message(start)
    walk = _Walk(link, part, labels, start.reach)
    optimiser = Optimiser(curvature, MOST_PASSES)
    tolerance = curvature * _LOGISTIC_TOLERANCE if link.has_classes else _LINEAR_TOLERANCE
    gains: list[float] = []
    while True:
        own = walk.measure()
        theirs = link.channel.receive_array("inner products", len(own), np.float64)
        if not (np.abs(theirs) < _LARGEST).all():
            raise Violation("an inner product that is out of range").error(link.channel.peer)
        proposal = optimiser.propose(own + theirs, walk.taken.length, walk.most_kept)
        gains.append(proposal.gain / tolerance)
        converged = gains[-1] < 1 or proposal.slope < walk.noise
        direction = walk.settle(proposal.kept, proposal.direction)
        reach = Range.of(part.scores(direction)).reach if link.has_classes else linear_reach(part.point + direction)
        step = _step(proposal, reach, gains, converged)
        link.channel.send_message(step)
        if fit := walk.take(direction, step, link.channel.receive_message(Taken)):
            return fit


def follow(link: Link, design: Design) -> Fit:
    """The partner's side."""
    start = link.channel.receive_message(Start)
    part = Part(design, 2.0**start.exponent, float(link.has_classes), intercept=False)
    walk = _Walk(link, part, None, start.reach)
    while True:
        inner = walk.measure()
        link.channel.send("inner products", inner)
        step = link.channel.receive_message(Step)
        if len(step.direction) != len(inner) or (len(inner) == MOST_PASSES and not step.last):
            raise Violation("a step that does not fit the passes so far").error(link.channel.peer)
        direction = walk.settle(step.kept, np.array(step.direction))
        if not np.abs(np.append(direction, part.point)).max() < 1e4:
            raise Violation("a step that is out of range").error(link.channel.peer)
        change = step.reach + Range.of(part.scores(direction)).reach
        length = min(1, LARGEST_CHANGE / change) if link.has_classes else 1
        scores, last = Range.of(part.scores(part.point + length * direction)), walk.range
        # Other nodes would shift the errors a little, so an interval that still fits well is kept.
        fits = last.low <= scores.low <= last.low + 1 and last.high - 1 <= scores.high <= last.high
        taken = Taken(length, change <= 1, last if fits else scores)
        link.channel.send_message(taken)
        if fit := walk.take(direction, step, taken):
            return fit


class _Walk:
    """What both parties do alike: the passes, and the moves of their own part of the point."""

    def __init__(self, link: Link, part: Part, labels: np.ndarray | None, reach: float) -> None:
        self._link, self._part, self._reach = link, part, reach
        self._gradients = Gradients(link, part.columns, labels)
        self._sums_a_row = (len(part.columns) + link.their_width) / part.columns.shape[1]
        self._seen = np.empty((0, len(part.point)))
        self._step = np.zeros(len(part.point))
        self.taken = Taken(1, False, Range(0, 0))
        link.progress.phase("training", _USUAL_PASSES, "passes")

    @property
    def range(self) -> Range:
        """Of the partner's scores at the point."""
        return self.taken.scores

    @property
    def most_kept(self) -> float:
        """How far the last step may be stretched. The gradient changes evenly over a small one, or a linear model's."""
        return (LARGEST_CHANGE if self.taken.small else 1) if self._link.has_classes else _MOST_KEPT

    @property
    def noise(self) -> float:
        """About the length that rounding alone gives a gradient."""
        bits = self._gradients.bits
        in_a_row = 2 ** (-bits / 2) / 2 if self._link.has_classes else (self._reach + self.range.reach) / 2**bits
        return in_a_row * math.sqrt(self._sums_a_row)

    def measure(self) -> np.ndarray:
        """Run a pass, and return the inner products of this party's part of the gradient with its parts of all."""
        scores = self._part.scores(self._part.point)
        if self._link.has_classes:
            gradient = self._gradients.logistic(scores, self.range.low, self.range.high)
        else:
            gradient = self._gradients.linear(scores, self._reach + self.range.reach)
        self._seen = np.vstack([self._seen, gradient + self._part.penalty_gradient(self._part.point)])
        self._link.progress.advance()
        return self._seen @ self._seen[-1]

    def settle(self, kept: float, coefficients: np.ndarray) -> np.ndarray:
        """Keep that part of the last step, and return this party's part of the next direction."""
        self._part.point = self._part.point + (kept - 1) * self._step
        return coefficients @ self._seen

    def take(self, direction: np.ndarray, step: Step, taken: Taken) -> Fit | None:
        """Move along the direction. Returns the fit if that was the last step."""
        self.taken, self._reach = taken, step.reach
        self._step = taken.length * direction
        self._part.point = self._part.point + self._step
        last = step.last or (self._link.has_classes and self.range.high - self.range.low > WIDEST)
        progress = self._link.progress
        progress.expect(len(self._seen) + (0 if last else max(step.left, 1)) - (progress.total or 0))
        return Fit(*self._part.weights(), len(self._seen), step.converged) if last else None


def _step(proposal: Proposal, reach: float, gains: list[float], converged: bool) -> Step:
    """The message for a proposal. The gains so far are in units of the tolerance, and fall about geometrically."""
    passes, left = len(gains), 0
    if not converged:
        fall = math.log(max(gains) / gains[-1]) / max(passes - 1, 1)
        left = math.ceil(math.log(gains[-1]) / max(fall, 0.5)) if passes > 2 else _USUAL_PASSES - passes
    last = converged or passes == MOST_PASSES
    return Step(proposal.kept, proposal.direction.tolist(), reach, min(left, MOST_PASSES - passes), last, converged)
