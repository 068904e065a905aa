"""Each party's whole run in a lobby that has been entered, for a built-in model or a learner of the user's own."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from blindalign.errors import InputError
from blindalign.net.session import Session
from blindalign.party.participant import Participant
from blindalign.reports import Report
from blindalign.reports.amounts import counted
from blindalign.storage import PendingFile
from blindalign.training.by_row import regression
from blindalign.training.by_row.learners import Learner, Shapes, flatten, unflatten
from blindalign.training.by_row.plan import TERMS, Declaration, Plan
from blindalign.training.by_row.rounds import Follower, Leader
from blindalign.training.by_row.scaling import MOST_ROWS, Scaling
from blindalign.training.by_row.strategies import Averaging
from blindalign.training.choices import model_of
from blindalign.training.models.model import DEFAULT_CLASSES, MOST_FEATURES, Kind, Model
from blindalign.training.options import DEFAULT_ROUNDS


@dataclass(frozen=True)
class Result:
    """The same at every party, but for the report."""

    report: Report = field(repr=False)
    #: The pooled row count, means and spreads. For a built-in model the label is the last column.
    scaling: Scaling = field(repr=False)
    #: A built-in model.
    model: Model | None = None
    #: The final parameters of a learner of the user's own.
    parameters: list[np.ndarray] | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        """False if the run reached its limit of rounds first."""
        return bool(self.report.converged)


class Run:
    def __init__(self, party: Participant) -> None:
        self.party, self.options, self.progress, self.report = party, party.options, party.progress, party.report

    def lead_regression(self) -> Result:
        kind, rounds, init = self.options["model"], self.options.get("rounds", DEFAULT_ROUNDS), self._init()
        if init:
            check_base(init, kind)
        out = self._model_file([])
        self._arrive()
        with self._meeting() as session:
            leader = Leader(session, self.progress, self.report)
            plan = leader.agree(lambda declared: Plan(kind, rounds, init is not None, declared))
            base = _weights(init, plan) if init else leader.uploaded_base()
            scaling = leader.pool()
            weights = leader.train(regression.solver(kind, scaling, base), regression.loss_unit(kind, scaling))
            return self._deliver(session, plan, kind, scaling, weights, out)

    def follow_regression(self, table: Any) -> Result:
        from blindalign.training.by_row.examples import Examples

        options = self.options
        source = self.party.open_table(table, [options["label"]])
        examples = Examples(source, options["label"], options.get("ignore", ()), options.get("classes"))
        if init := self._init():
            init.weights(examples.features)
        out, engine = self._model_file(source.paths), self.party.open_engine()
        self._arrive()
        examples.read(engine, options.get("memory"), self.progress)
        self.report.rows = examples.rows
        width = len(examples.features) + 1
        with self._meeting() as session:
            follower = Follower(session, self.progress, self.report)
            plan = follower.agree(Declaration(examples.features, examples.classes, [(width,)], width, bool(init)))
            assert plan.model != "custom" and plan.agreed.features
            if plan.model == "logistic":
                examples.require_two_classes()
            examples.arrange(plan.agreed.features)
            base = _weights(init, plan) if init else None
            if base is not None:
                follower.upload_base(base)
            scaling = follower.pool(examples.rows, examples.blocks, [*examples.features, examples.label])
            if base is not None:
                follower.check_start(regression.solver(plan.model, scaling, base).proposal)
            learner = regression.Regression(plan.model, examples.blocks)
            learner.set_scaling(scaling)
            return self._deliver(session, plan, plan.model, scaling, follower.train(learner), out)

    def lead_learners(self, tolerance: float, given: Any) -> Result:
        rounds, init = self.options.get("rounds", DEFAULT_ROUNDS), None if given is None else flatten(given, "init")
        self._arrive()
        with self._meeting() as session:
            leader = Leader(session, self.progress, self.report)
            plan = leader.agree(lambda declared: Plan("custom", rounds, init is not None, declared))
            base = _shaped(init, plan.agreed.shapes) if init else leader.uploaded_base()
            assert base is not None
            scaling = leader.pool()
            final = leader.train(Averaging(base, tolerance))
            self.party.commit()
            return Result(self.report, scaling, parameters=unflatten(final, plan.agreed.shapes))

    def follow_learner(self, learner: Learner, given: Any, scale: Any) -> Result:
        init = None if given is None else flatten(given, "init")
        _, shapes = flatten(learner.get_parameters(), "What get_parameters() returns")
        base = _shaped(init, shapes) if init else None
        rows = self.report.rows = _rows_of(learner)
        blocks = _scaled_blocks(learner, scale, rows)
        names = [f"{place} of scale" for place in range(blocks[0].shape[1])] if blocks else []
        self._arrive()
        with self._meeting() as session:
            follower = Follower(session, self.progress, self.report)
            follower.agree(Declaration(None, None, shapes, len(names), base is not None))
            if base is not None:
                follower.check_start(base)
                follower.upload_base(base)
            scaling = follower.pool(rows, blocks, names)
            if names:
                learner.set_scaling(scaling)  # type: ignore[attr-defined]
            final = follower.train(learner)
            learner.set_parameters(unflatten(final.copy(), shapes))
            self.party.commit()
            return Result(self.report, scaling, parameters=unflatten(final, shapes))

    def _init(self) -> Model | None:
        return model_of(self.options["init"]) if "init" in self.options else None

    def _model_file(self, inputs: Sequence[object]) -> PendingFile | None:
        options = self.options
        return self.party.enter(
            model_file(options.get("out"), options.get("force", False), [*inputs, options.get("init")])
        )

    def _arrive(self) -> None:
        self.party.arrive(TERMS)

    @contextmanager
    def _meeting(self) -> Iterator[Session]:
        yield self.party.meet()
        if not self.report.converged:
            text = f"Training did not converge within its limit of {counted(len(self.report.losses), 'round')}."
            warnings.warn(text, RuntimeWarning, stacklevel=1)

    def _deliver(
        self, session: Session, plan: Plan, kind: Kind, scaling: Scaling, weights: np.ndarray, out: PendingFile | None
    ) -> Result:
        self.progress.phase("writing")
        coef, intercept = regression.unscale(kind, scaling, weights)
        features = plan.agreed.features or []
        if constant := [repr(name) for name, spread in zip(features, scaling.spreads, strict=False) if not spread]:
            more = f" and {len(constant) - 10:,} more" if len(constant) > 10 else ""
            self.progress.note(f"Constant over all rows, so given no weight: {', '.join(constant[:10])}{more}.")
        model = Model(
            model=kind,
            features=features,
            coef=coef,
            intercept=intercept,
            classes=(plan.agreed.classes or DEFAULT_CLASSES) if kind == "logistic" else None,
            rounds=len(self.report.losses),
            converged=self.report.converged,
        )
        if out:
            out.write(model.to_json())
            out.sync()
        self.party.commit([out] if out else [])
        return Result(self.report, scaling, model=model)


@contextmanager
def model_file(out: Path | None, force: bool, inputs: Sequence[object]) -> Iterator[PendingFile | None]:
    """The unnamed file for a model, if one is asked for."""
    if out is None:
        yield None
        return
    if out.suffix.lower() != ".json":
        raise InputError(f"--out {out} must end in .json, since a model is JSON.")
    paths = [path for path in inputs if isinstance(path, str | os.PathLike) and os.path.exists(path)]
    if out.exists() and any(map(out.samefile, paths)):
        raise InputError(f"--out {out} is an input of this run. Choose another name.")
    with PendingFile(out, force) as pending:
        yield pending


def check_base(init: Model, kind: str) -> None:
    if init.model != kind:
        raise InputError(f"The base model is {init.model}, but this run trains a {kind} one. Give another --init.")


def _weights(init: Model, plan: Plan) -> np.ndarray:
    check_base(init, plan.model)
    classes = plan.agreed.classes or DEFAULT_CLASSES
    if init.classes not in (None, classes):
        raise InputError(f"The base model has the classes {init.classes}, but this run has {classes}.")
    return init.weights(plan.agreed.features or [])


def _shaped(init: tuple[np.ndarray, Shapes], shapes: Shapes) -> np.ndarray:
    vector, given = init
    if given != shapes:
        raise InputError(f"The base model has the wrong shape: {given}, where the learners have {shapes}.")
    if not np.isfinite(vector).all():
        raise InputError("The base model holds a number that is not finite.")
    return vector


def _rows_of(learner: Learner) -> int:
    if not isinstance(learner.rows, int | np.integer) or not 0 < learner.rows < MOST_ROWS:
        raise InputError("The learner's `rows` must be its number of rows, at least 1.")
    return int(learner.rows)


def _scaled_blocks(learner: Learner, scale: Any, rows: int) -> list[np.ndarray]:
    if scale is None:
        return []
    if not callable(getattr(learner, "set_scaling", None)):
        raise InputError("With scale=, the learner needs a method set_scaling(scaling).")
    numbers = np.asarray(scale)
    if numbers.dtype.kind not in "biuf" or numbers.ndim != 2 or len(numbers) != rows:
        raise InputError("scale= must be a 2-D array of numbers, with as many rows as the learner's `rows`.")
    if not 0 < numbers.shape[1] <= MOST_FEATURES:
        raise InputError(f"scale= must have 1 to {MOST_FEATURES:,} columns.")
    if not (finite := np.isfinite(numbers).all(axis=0)).all():
        raise InputError(f"Column {finite.argmin()} of scale= holds a value that is not finite.")
    return np.array_split(numbers, -(-rows // 4096))
