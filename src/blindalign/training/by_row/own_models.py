"""Each party's whole run for a model of the users' own: guests bring learners, and the coordinator averages them."""

from typing import Any

import numpy as np

from blindalign.errors import InputError, spell
from blindalign.party.participant import Participant
from blindalign.training.by_row.learners import Learner, Shapes, flatten, size_of, unflatten
from blindalign.training.by_row.plan import CUSTOM, TERMS, Declaration, Plan
from blindalign.training.by_row.rounds import End, Follower, Leader, require_rows
from blindalign.training.by_row.strategies import Averaging
from blindalign.training.by_row.sums import MOST_ROWS
from blindalign.training.columns.names import MOST_FEATURES
from blindalign.training.columns.pooling import Scaling, Sums
from blindalign.training.options import DEFAULT_ROUNDS
from blindalign.training.result import Result


def lead(party: Participant, tolerance: float, given: Any) -> Result:
    """The coordinator's part. `given` is its base model, if it brings one."""
    rounds, init = party.options.get("rounds", DEFAULT_ROUNDS), None if given is None else flatten(given, "init")
    party.arrive(TERMS)
    leader = Leader(party)
    shapes = leader.agree(lambda declared: Plan(CUSTOM, rounds, 0.0, init is not None, declared)).agreed.shapes
    base = _shaped(init, shapes) if init else leader.uploaded_base(size_of(shapes))
    assert base is not None
    scaling, averaging = _pool(leader, [], 0), Averaging(base, tolerance)
    leader.train(averaging, scaling.rows)
    final = leader.announce_final(averaging.model)
    leader.finish(b"")
    return Result(party.report, scaling, parameters=unflatten(final, shapes))


def follow(party: Participant, learner: Learner, given: Any, scale: Any) -> Result:
    """A guest's part."""
    _, shapes = flatten(learner.get_parameters(), "What get_parameters() returns")
    base = None if given is None else _shaped(flatten(given, "init"), shapes)
    rows = party.report.rows = _rows_of(learner)
    blocks = _scaled_blocks(learner, scale, rows)
    party.arrive(TERMS)
    follower = Follower(party)
    follower.agree(
        Declaration(shapes=shapes, scaled=blocks[0].shape[1] if blocks else 0, uploads_base=base is not None)
    )
    if base is not None:
        follower.check_start(base)
        follower.upload_base(base)
    scaling = _pool(follower, blocks, rows)
    if blocks:
        learner.set_scaling(scaling)  # type: ignore[attr-defined]
    final = follower.train(learner, shapes, rows, scaling.rows)
    learner.set_parameters(unflatten(final.copy(), shapes))
    # The final parameters are among the announcements, which the guests vouch for.
    follower.finish(b"")
    return Result(party.report, scaling, parameters=unflatten(final, shapes))


def _pool(end: End, blocks: list[np.ndarray], rows: int) -> Scaling:
    end.begin("pooling statistics")
    sums = Sums(blocks, [f"{place} of scale" for place in range(end.plan.agreed.scaled)])
    sums.rows = rows
    return end.pool.moments(sums)[0]


def _shaped(init: tuple[np.ndarray, Shapes], shapes: Shapes) -> np.ndarray:
    vector, given = init
    if given != shapes:
        raise InputError(f"The base model has the wrong shape: {given}, where the learners have {shapes}.")
    if not np.isfinite(vector).all():
        raise InputError("The base model holds a number that is not finite.")
    return vector


def _rows_of(learner: Learner) -> int:
    if not isinstance(learner.rows, int | np.integer) or not 0 <= learner.rows < MOST_ROWS:
        raise InputError("The learner's `rows` must be its number of rows.")
    require_rows(int(learner.rows))
    return int(learner.rows)


def _scaled_blocks(learner: Learner, scale: Any, rows: int) -> list[np.ndarray]:
    if scale is None:
        return []
    option, numbers = spell("scale"), np.asarray(scale)
    if not callable(getattr(learner, "set_scaling", None)):
        raise InputError(f"With {option}, the learner needs a method set_scaling(scaling).")
    if numbers.dtype.kind not in "biuf" or numbers.ndim != 2 or len(numbers) != rows:
        raise InputError(f"{option} must be a 2-D array of numbers, with as many rows as the learner's `rows`.")
    if not 0 < numbers.shape[1] <= MOST_FEATURES:
        raise InputError(f"{option} must have 1 to {MOST_FEATURES:,} columns.")
    if not (finite := np.isfinite(numbers).all(axis=0)).all():
        raise InputError(f"Column {finite.argmin()} of {option} holds a value that is not finite.")
    return np.array_split(numbers, -(-rows // 4096))
