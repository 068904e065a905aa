"""What the parties settle before anything derived from a row is sent.

    guest -> coordinator   Declaration: its columns' names and its classes, or its learner's shapes
    coordinator -> guest   Plan: the model, the most rounds, the share of rows to hold out, and every Declaration

Everyone then judges the same Plan, so that each can name what differs.
"""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct

from blindalign.errors import PeerError, flag, spell
from blindalign.net.session import Session
from blindalign.training.by_row.learners import Shapes, within_limits
from blindalign.training.columns.fitting import LEAST_INDICATOR_ROWS
from blindalign.training.columns.names import DEFAULT_CLASSES, LONGEST_NAME, MOST_FEATURES, compare
from blindalign.training.models import KINDS
from blindalign.training.options import MOST_HOLDOUT, MOST_ROUNDS

TERMS = {"job": "training"}
METHOD = (
    "Each guest trained on its own rows and sent only totals, hidden by random numbers that cancel when all guests' "
    "totals are added up, so the coordinator saw their sum alone."
)
#: The model of a run that averages learners of the users' own.
CUSTOM = "custom"
#: The bytes of one Declaration.
LONGEST_DECLARATION = 2 << 20

Name = Annotated[str, Meta(max_length=LONGEST_NAME)]
Names = Annotated[list[Name], Meta(max_length=MOST_FEATURES)]


class Declaration(Struct, frozen=True, kw_only=True):
    #: For a table: the columns that are features, those of them that are categories, and the label's classes.
    features: Names = []
    categories: Names = []
    classes: tuple[Name, Name] | None = None
    #: For a learner of the user's own: its shapes, and how many columns it wants pooled means and spreads of.
    shapes: Shapes = []
    scaled: Annotated[int, Meta(ge=0, le=MOST_FEATURES)] = 0
    uploads_base: bool


class Plan(Struct, frozen=True):
    model: Name
    rounds: Annotated[int, Meta(ge=1, le=MOST_ROUNDS)]
    holdout: Annotated[float, Meta(ge=0, le=MOST_HOLDOUT)]
    coordinator_has_base: bool
    declarations: list[Declaration]

    @property
    def agreed(self) -> Declaration:
        """The first guest's order and spelling of the columns are everyone's."""
        return self.declarations[0]

    @property
    def terms(self) -> dict[str, str]:
        """For the report, which names a setting as the command line does."""
        chosen = {"model": self.model, "rounds": self.rounds} | ({"holdout": self.holdout} if self.holdout else {})
        return TERMS | {flag(name): str(value) for name, value in chosen.items()}

    def bases(self, session: Session) -> list[str]:
        """The parties that bring a base model."""
        guests = [name for name, each in zip(session.guests, self.declarations, strict=True) if each.uploads_base]
        return [session.centre] * self.coordinator_has_base + guests


def check(plan: Plan, session: Session) -> None:
    """Raise the same PeerError at every party if the declarations do not fit together."""
    first, agreed, centre = session.guests[0], plan.agreed, session.centre
    for name, declared in zip(session.guests, plan.declarations, strict=True):
        if not _is_sound(declared):
            raise PeerError(f"{name} declared a model of an impossible shape or size.", party=name)
        if bool(declared.shapes) != (plan.model == CUSTOM):
            brings = "a learner of its own" if declared.shapes else "a table for a built-in model"
            raise PeerError(f"{centre} runs a {plan.model} model, but {name} brings {brings}.", party=name)
        if declared.classes and not KINDS[plan.model].has_classes:
            chose = spell("model", plan.model)
            raise PeerError(f"{name} gave {spell('classes')}, but {centre} chose {chose}, which has none.", party=name)
        if differences := compare(agreed.features, first, declared.features, name):
            raise PeerError(
                f"The features differ: {differences}.",
                f"Training by row needs the same columns at every party. Rename them, or leave some out with "
                f"{spell('ignore')}. For different columns about the same people, train with {spell('key')}.",
            )
        if differences := compare(agreed.categories, first, declared.categories, name):
            raise PeerError(f"The parties differ in {spell('category')}: {differences}.", "Name the same columns.")
        for setting, ours, theirs in (
            (spell("classes"), agreed.classes or DEFAULT_CLASSES, declared.classes or DEFAULT_CLASSES),
            ("the shapes of their parameters", agreed.shapes, declared.shapes),
            ("the number of columns to scale", agreed.scaled, declared.scaled),
        ):
            if ours != theirs:
                raise PeerError(f"The parties differ in {setting}: {first} has {ours!r}, {name} {theirs!r}.")
    bases = plan.bases(session)
    if len(bases) > 1:
        raise PeerError(
            f"{' and '.join(bases)} each gave {spell('init')}, but a run has one base model.", "Only one should."
        )
    if plan.model == CUSTOM and not bases:
        raise PeerError("Nobody gave a base model.", f"The coordinator or one guest must pass {spell('init')}.")


def learned(plan: Plan, session: Session) -> dict[str, str]:
    """What each party learns from a whole run, in words. The guests' texts are all the same."""
    everyone = " ".join(_learned_by_all(plan, session))
    guest = (
        "With two guests, each can subtract its own share of any total and so learn the other's."
        if len(session.guests) == 2
        else "Of the other guests, a guest learned only their joint share of these totals."
    )
    centre = "The coordinator saw no single guest's upload or number of rows, unless all the others told it theirs."
    return {session.centre: f"{everyone} {centre}"} | dict.fromkeys(session.guests, f"{everyone} {guest}")


def _learned_by_all(plan: Plan, session: Session) -> Iterator[str]:
    bases = "".join(f"the base model of {name}, " for name in plan.bases(session))
    rounds = "and each round's model and pooled loss."
    if plan.model == CUSTOM:
        scaled = "the pooled mean and variance of each column, " * bool(plan.agreed.scaled)
        yield f"The shapes of the parameters, {bases}the pooled number of rows, {scaled}{rounds}"
        yield "Models can tell about training rows."
        return
    kind = KINDS[plan.model]
    yield (
        f"The column names, {'the classes, ' * kind.has_classes}{bases}the pooled numbers of rows and of empty cells, "
        f"the pooled mean and variance of each feature and of the label, {rounds}"
    )
    if plan.agreed.categories:
        yield (
            f"The categories that have {LEAST_INDICATOR_ROWS} rows at some guest were named to all, with their pooled "
            "counts, but not with who holds them."
        )
    yield "Where only one guest has some kind of row, such as a category or a class, their pooled count is its own."
    if kind.binned:
        yield (
            "The bins showed each column's number of decimal places, pooled counts of rows below round thresholds, and "
            "each bin's pooled count of either class."
        )
    if kind.rules.QUADRATIC:
        yield "The pooled covariances of the features were shown too."
    if plan.holdout:
        shown = "numbers of each class in bins of score" if kind.has_classes else "error and variance of the label"
        yield f"The held-out rows showed their pooled {shown}."
    yield (
        "A round's mean model is the pooled gradient in another form. The gradients give each feature's pooled "
        "covariance with the label and, over many rounds, the curvature of the loss. "
        "A row that outweighs all others in a column, or is alone in its class, shows in them."
    )


def _is_sound(declared: Declaration) -> bool:
    if declared.shapes:
        return within_limits(declared.shapes) and not (declared.features or declared.classes)
    features = set(declared.features)
    return 0 < len(features) == len(declared.features) and features.issuperset(declared.categories)
