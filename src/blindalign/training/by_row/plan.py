"""What the parties settle before anything derived from a row is sent.

    guest -> coordinator   Declaration: its feature names and classes, or its learner's shapes
    coordinator -> guest   Plan: the model, the most rounds, and every Declaration

Everyone then judges the same Plan, so that each can name what differs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Literal

from msgspec import Meta, Struct

from blindalign.errors import Error, PeerError
from blindalign.net.session import Session
from blindalign.training.by_row.learners import Shapes, within_limits
from blindalign.training.models.model import DEFAULT_CLASSES, LONGEST_NAME, MOST_FEATURES, Kind, compare

TERMS = {"job": "training"}
MOST_ROUNDS = 100_000
#: The bytes of one Declaration.
LONGEST_DECLARATION = 2 << 20

Name = Annotated[str, Meta(max_length=LONGEST_NAME)]


class Declaration(Struct, frozen=True):
    #: A table's features, or None for a learner of the user's own.
    features: Annotated[list[Name], Meta(min_length=1, max_length=MOST_FEATURES)] | None
    classes: tuple[Name, Name] | None
    shapes: Shapes
    #: How many columns it wants pooled means and spreads of.
    scaled: Annotated[int, Meta(ge=0, le=MOST_FEATURES + 1)]
    uploads_base: bool


class Plan(Struct, frozen=True):
    model: Kind | Literal["custom"]
    rounds: Annotated[int, Meta(ge=1, le=MOST_ROUNDS)]
    coordinator_has_base: bool
    declarations: list[Declaration]

    @property
    def agreed(self) -> Declaration:
        """The first guest's order and spelling of the features are everyone's."""
        return self.declarations[0]

    def bases(self, session: Session) -> list[str]:
        """The parties that bring a base model."""
        guests = [name for name, each in zip(session.guests, self.declarations, strict=True) if each.uploads_base]
        return [session.centre] * self.coordinator_has_base + guests


def check(plan: Plan, session: Session) -> None:
    first, agreed = session.guests[0], plan.agreed
    for name, declared in zip(session.guests, plan.declarations, strict=True):
        if not _is_sound(declared):
            raise PeerError(f"{name} declared a model of an impossible shape or size.")
        if (declared.features is None) != (plan.model == "custom"):
            brings = "a learner of its own" if declared.features is None else "a table for a built-in model"
            raise PeerError(f"{session.centre} runs a {plan.model} model, but {name} brings {brings}.")
        if plan.model == "linear" and declared.classes:
            raise PeerError(f"{name} gave --classes, but {session.centre} chose --model linear, which has none.")
        if differences := compare(agreed.features or [], first, declared.features or [], name):
            raise PeerError(
                f"The features differ: {differences}.\nTraining needs the same columns at every party. "
                "Rename them, or leave some out with --ignore COLUMN."
            )
        for setting, show in _MUST_MATCH.items():
            if show(agreed) != show(declared):
                raise PeerError(
                    f"The parties differ in {setting}: {first} has {show(agreed)}, {name} {show(declared)}."
                )
    bases = plan.bases(session)
    if len(bases) > 1:
        raise PeerError(f"{' and '.join(bases)} each gave --init, but a run has one base model. Only one should.")
    if plan.model == "custom" and not bases:
        raise PeerError("Nobody gave a base model. The coordinator or one guest must pass init=.")


@contextmanager
def stopping_together(session: Session) -> Iterator[None]:
    """For a check that fails at every party or at none: nobody hangs up before all have seen the cause."""
    try:
        yield
    except Error:
        with suppress(PeerError):
            session.commit()
        raise


def learned(plan: Plan, session: Session) -> dict[str, str]:
    """What each party learns from a whole run, in words."""
    shared = ["the shapes of the parameters" if plan.model == "custom" else "every guest's feature names"]
    shared += ["the classes"] * (plan.model == "logistic")
    shared += [f"the base model of {name}" for name in plan.bases(session)]
    shared += ["the pooled number of rows"]
    if plan.agreed.scaled:
        shared += [
            f"the pooled mean and variance of each {'column' if plan.model == 'custom' else 'feature and label'}"
        ]
    everyone = f"{', '.join(shared)}, and each round's model and pooled loss"
    derived = "Models can tell about training rows."
    if plan.model != "custom":
        derived = (
            "A round's mean model is the pooled gradient in another form. The gradients give each feature's pooled "
            "covariance with the label and, over many rounds, the pooled curvature of the loss (for a linear model, "
            "the features' covariances), and can tell about training rows."
        )
    others = [f"{everyone[0].upper()}{everyone[1:]}.", derived]
    centre = "No single guest's upload or number of rows, unless all the other guests tell it theirs."
    guest = (
        "With two guests, it can subtract its own share and so learn the other's."
        if len(session.guests) == 2
        else "Of the other guests, only their joint share of these totals."
    )
    return {session.centre: " ".join([*others, centre])} | dict.fromkeys(session.guests, " ".join([*others, guest]))


def _is_sound(declared: Declaration) -> bool:
    if declared.features is None:
        return within_limits(declared.shapes)
    width = len(declared.features) + 1
    return (declared.shapes, declared.scaled, len(set(declared.features)) + 1) == ([(width,)], width, width)


_MUST_MATCH: dict[str, Callable[[Declaration], str]] = {
    "--classes": lambda declared: repr(declared.classes or DEFAULT_CLASSES),
    "the shapes of their parameters": lambda declared: repr(declared.shapes),
    "the number of columns to scale": lambda declared: str(declared.scaled),
}
