"""Each party's whole run by row for a built-in model: `lead` at the coordinator, and `follow` at a guest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from blindalign.errors import InputError, PeerError, spell
from blindalign.party.participant import Participant
from blindalign.party.stopping import stopping_together
from blindalign.storage import OutputFile
from blindalign.training.by_row import holdout
from blindalign.training.by_row.examples import Examples
from blindalign.training.by_row.plan import TERMS, Declaration, Plan
from blindalign.training.by_row.rounds import LEAST_ROWS, End, Follower, Leader, require_rows
from blindalign.training.columns.cells import CellOptions
from blindalign.training.columns.encoder import Encoder
from blindalign.training.columns.fitting import LEAST_INDICATOR_ROWS
from blindalign.training.columns.names import DEFAULT_CLASSES, compare, listed, places
from blindalign.training.evaluation import fit_alone
from blindalign.training.fitting.regression import Encoded, Regression, check_features, encode
from blindalign.training.models import KINDS, files, kind_of
from blindalign.training.models.model import Model
from blindalign.training.options import DEFAULT_ROUNDS
from blindalign.training.result import Result

#: No true weight of a scaled feature comes near this, and no smaller one overflows in the table's own units.
_LARGEST_WEIGHT = 1e30


def lead(party: Participant) -> Result:
    options = party.options
    kind, init = kind_of(options.get("model")), _init(party)
    if init:
        _check_kind(init, kind.name)
    out = _model_file(party, [])
    party.arrive(TERMS)
    leader = Leader(party)
    chosen = (kind.name, options.get("rounds", DEFAULT_ROUNDS), options.get("holdout", 0.0), init is not None)
    plan = leader.agree(lambda declared: Plan(*chosen, declared))
    if init:
        _check_base(init, plan)
    encoded, regression = _prepare(leader, Examples.none(plan.agreed), "label", None)
    size = len(encoded.scaling.means)
    solver = regression.solver(_weights(init, encoded.encoder) if init else leader.uploaded_base(size))
    leader.train(solver, encoded.scaling.rows, regression.loss_unit)
    model = _model(leader, encoded, regression, leader.announce_final(regression.weights(solver.model)))
    if plan.holdout:
        _evaluate(leader, model, Examples.none(plan.agreed))
    leader.finish(model.to_json(), out)
    return Result(party.report, encoded.scaling, model)


def follow(party: Participant, table: Any) -> Result:
    """A mistake that is found before it meets the others leaves this guest's invite good."""
    from blindalign.training.columns.reading import choose_columns, read_table

    options, report = party.options, party.report
    if "label" not in options:
        raise InputError(f"Name a column with {spell('label', 'COLUMN')}.")
    source = party.open_table(table, [options["label"]])
    named = (options.get("ignore", ()), options.get("category", ()), options.get("classes"))
    selection, init = choose_columns(source, options["label"], *named), _init(party)
    if not selection.features:
        raise InputError("Training needs a column besides the label, and this table has 0.")
    if init:
        _check_columns(init, selection.features)
    out, engine = _model_file(party, source.paths), party.open_engine()
    party.arrive(TERMS)
    read = read_table(source, selection, CellOptions.of(options), engine, party.progress, options.get("memory"))
    require_rows(read.rows)
    report.rows = read.rows
    report.notes += read.notes

    follower = Follower(party)
    categories = [name for name, role in zip(selection.features, selection.roles, strict=False) if role == "category"]
    plan = follower.agree(
        Declaration(
            features=selection.features, categories=categories, classes=selection.classes, uploads_base=bool(init)
        )
    )
    kind = KINDS[plan.model]
    if kind.has_classes:
        chose = f"{follower.session.centre} chose {spell('model', kind.name)}."
        read.require_two_classes(f"{chose} Name the two classes with {spell('classes', 'NEGATIVE,POSITIVE')}.")
    if init:
        _check_base(init, plan)
    assert read.labels is not None and selection.label is not None
    examples, held, alone = Examples(read.blocks, read.labels), None, None
    examples.arrange(plan.agreed.features)
    if plan.holdout:
        held = examples.hold_out(plan.holdout, kind.has_classes)
        require_rows(len(examples.labels), f"Ask the coordinator for a smaller {spell('holdout')}.", "left ")
        party.progress.phase("training alone")
        alone = fit_alone(kind, examples.blocks, examples.labels) if np.ptp(examples.labels) else None
    if scarce := examples.empty_scarce_columns():
        few = f"fewer than {LEAST_INDICATOR_ROWS} numbers here"
        report.notes.append(f"Taken as empty, since a mean would show their {few}: {listed(scarce)}.")

    encoded, regression = _prepare(follower, examples, selection.label, options.get("memory"))
    if init:
        base = _weights(init, encoded.encoder)
        follower.check_start(regression.solver(base).proposal)
        follower.upload_base(base)
    weights = follower.train(regression, [encoded.scaling.means.shape], regression.rows, encoded.scaling.rows)
    model = _model(follower, encoded, regression, weights)
    if held:
        _evaluate(follower, model, held)
        report.metrics |= holdout.measure_own(model, alone, held, report.notes)
    follower.finish(model.to_json(), out)
    return Result(report, encoded.scaling, model)


def _prepare(end: End, examples: Examples, label: str, memory: int | None) -> tuple[Encoded, Regression]:
    """Fit the encoder to the pooled rows, and encode and scale this party's."""
    kind = KINDS[end.plan.model]

    def check_width(features: int) -> None:
        with stopping_together(end.session):
            check_features(features)
            if not features:
                raise PeerError("No column is left to train on, as none has rows enough that differ.", "Add rows.")
        if memory is not None:
            from blindalign.training.columns.reading import check_memory

            check_memory(features * len(examples.labels), memory)

    end.begin("pooling statistics")
    if lone := examples.flatten_lone_values(end.pool):
        end.report.notes.append(
            f"The few rows that differ in {listed(lone)} were taken as usual, since the sums would have shown them."
        )
    encoded = encode(kind, examples.blocks, examples.labels, label, end.pool, check_width)
    with stopping_together(end.session):
        if kind.has_classes and not 0 < encoded.scaling.means[-1] < 1:
            cure = f"Check {spell('label')} and {spell('classes')}."
            raise PeerError("All rows of all parties have the same class.", cure)
    if categories := end.plan.agreed.categories:
        named = f"Values with {LEAST_INDICATOR_ROWS} or more rows at one party were named to all parties"
        encoded.notes.append(f"{named}, in {listed(categories)}.")
    end.report.notes += encoded.notes
    return encoded, Regression(kind, encoded, end.pool)


def _model(end: End, encoded: Encoded, regression: Regression, weights: np.ndarray) -> Model:
    plan, report, centre = end.plan, end.report, end.session.centre
    if np.abs(weights).max() > _LARGEST_WEIGHT:
        raise PeerError(f"{centre} sent a final model that cannot be true.", party=centre)
    (coef, intercept), rounds = regression.unscale(weights), len(report.losses)
    model = Model.of(plan.model, encoded.encoder, coef, intercept, plan.agreed.classes, rounds, report.converged)
    report.columns = model.describe()
    report.notes += model.kind.rules.notes(model)
    return model


def _evaluate(end: End, model: Model, held: Examples) -> None:
    end.begin("evaluating")
    if len(held.labels) < LEAST_ROWS and not end.session.is_centre:
        end.report.notes.append(
            f"This party has fewer than {LEAST_ROWS} held-out rows, so the pooled figures leave them out."
        )
        held = Examples.none(end.plan.agreed)
    end.report.metrics = holdout.measure_pooled(model, held, end.pool, end.report.notes)


def _init(party: Participant) -> Model | None:
    return Model.given(party.options["init"], party) if "init" in party.options else None


def _model_file(party: Participant, inputs: Sequence[object]) -> OutputFile | None:
    options = party.options
    return party.enter(files.create(options, [*inputs, options.get("init")])) if "out" in options else None


def _check_kind(init: Model, kind: str) -> None:
    if init.model != kind:
        cause = f"The base model is {init.model}, but this run trains a {kind} one."
        raise InputError(cause, f"Give another {spell('init')}.")


def _check_columns(init: Model, features: list[str]) -> None:
    """A model may lack columns that its own run left out, so only those that the table lacks are a mistake."""
    columns = [column.name for column in init.encoder.columns]
    if -1 in places(columns, features):
        raise InputError(f"The base model has the wrong shape: {compare(columns, 'it', features, 'the table')}.")


def _check_base(init: Model, plan: Plan) -> None:
    _check_kind(init, plan.model)
    _check_columns(init, plan.agreed.features)
    classes = plan.agreed.classes or DEFAULT_CLASSES
    if init.classes not in (None, classes):
        raise InputError(f"The base model has the classes {init.classes}, but this run has {classes}.")


def _weights(init: Model, encoder: Encoder) -> np.ndarray:
    """The base model's coefficient for each feature of this run, or 0 if it has none, and then its intercept."""
    return np.append(np.append(init.coef, 0)[places(encoder.features, init.features)], init.intercept)
