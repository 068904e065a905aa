"""The ways to take part in training: as the coordinator, with a table, or with a learner of one's own."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

import numpy as np

from blindalign.errors import InputError
from blindalign.net.invites.invite import Invite
from blindalign.net.lobby.guest import Dialer
from blindalign.net.lobby.host import Listener
from blindalign.options import EngineOptions, NetworkOptions, ReadOptions
from blindalign.progress import Progress
from blindalign.reports import Report
from blindalign.settings import check_options, pick
from blindalign.training import choices
from blindalign.training.by_row.learners import Learner, flatten
from blindalign.training.by_row.parties import Result, Run, check_base, model_file

_LISTENING = choices.NETWORK | {"guest", "address", "listen", "standing", "name", "invite_dir"}
_TOO_FEW = "Training needs two or more guests, since one alone has no mask. Name each with --guest NAME."


class Coordinator:
    """Admits two or more guests, chooses the model and adds up their masked uploads. It holds no table.

    It listens from the moment it is made, and serves one run. Options have the command line's names.
    """

    def __init__(
        self,
        guests: Sequence[str] | None = None,
        address: str | None = None,
        *,
        progress: Progress | None = None,
        **options: Any,
    ) -> None:
        checked = check_options({"guest": guests, "address": address, **options}, _LISTENING)
        self._progress = progress or Progress()
        self._ended = False
        with ExitStack() as stack:
            self._listener = stack.enter_context(listen(checked, self._progress))
            if "invite_dir" in checked:
                self._listener.write_invites(checked["invite_dir"])
            self._open = stack.pop_all()
        #: Each guest's invite. It is a secret: send it to that guest alone.
        self.invites = dict(self._listener.invites)
        self.address = self._listener.address

    def train(self, model: str, *, init: Any = None, rounds: int | None = None, **options: Any) -> Result:
        """Fit a "logistic" or "linear" model to the guests' tables. `init` is a Model or its file."""
        with choices.recorded(options, self._progress, init) as report:
            checked = check_options(options, choices.FILES)
            with leading(model, init, rounds, checked) as choice, self._running(report) as run:
                return run.lead_regression(*choice)

    def average(
        self,
        *,
        init: Sequence[np.ndarray] | None = None,
        rounds: int | None = None,
        tolerance: float = 1e-4,
        **options: Any,
    ) -> Result:
        """Average the guests' own learners, until a round moves the model by at most `tolerance` times its length."""
        with choices.recorded(options, self._progress) as report:
            check_options(options, choices.FILES - {"out"})
            base = None if init is None else flatten(init, "init")
            rounds, tolerance = choices.rounds_of(rounds), choices.tolerance_of(tolerance)
            with self._running(report) as run:
                return run.lead_learners(rounds, tolerance, base)

    def close(self) -> None:
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._ended = True
        self._open.__exit__(*failure)

    @contextmanager
    def _running(self, report: Report) -> Iterator[Run]:
        if self._ended:
            raise InputError("A Coordinator serves one run, and this one has ended. Make a new Coordinator.")
        with self:
            yield Run(self._listener, self._progress, report)


def join(
    invite: str,
    table: Any,
    label: str,
    *,
    ignore: str | Sequence[str] = (),
    classes: str | Sequence[Any] | None = None,
    init: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Train the coordinator's built-in model on every column of `table` but `label` and `ignore`."""
    progress = progress or Progress()
    with choices.recorded(options, progress, table, init) as report:
        checked = check_options(options, choices.NETWORK | choices.TABLE | choices.FILES)
        own = {"label": label, "ignore": ignore, "classes": classes, "init": init}
        return visit(invite, table, checked, progress, report, **own)


def join_with(
    invite: str,
    learner: Learner,
    *,
    init: Sequence[np.ndarray] | None = None,
    scale: Any = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Train a learner of your own, which ends up with the final parameters.

    `init` uploads a base model, unmasked. `scale`, the local rows as a 2-D array, asks for `learner.set_scaling`
    to be given their columns' pooled means and spreads.
    """
    progress = progress or Progress()
    with choices.recorded(options, progress) as report:
        checked = check_options(options, choices.NETWORK | choices.FILES - {"out"})
        if missing := [
            name for name in ("rows", "get_parameters", "set_parameters", "train") if not hasattr(learner, name)
        ]:
            raise InputError(f"The learner lacks {', '.join(missing)}. See blindalign.training.Learner.")
        base = None if init is None else flatten(init, "init")
        with Dialer(_seat(invite, report), pick(NetworkOptions, checked), progress) as dialer:
            return Run(dialer, progress, report).follow_learner(learner, base, scale)


def listen(checked: dict[str, Any], progress: Progress) -> Listener:
    guests, standing = list(checked.get("guest", ())), checked.get("standing")
    if not standing and len(guests) < 2:
        raise InputError(_TOO_FEW)
    place = {name: checked.get(name) for name in ("address", "listen", "standing")}
    name = checked.get("name", "coordinator")
    listener = Listener(guests, pick(NetworkOptions, checked), progress, name=name, coordinator=True, **place)
    if len(listener.invites) < 2:
        with listener:
            raise InputError(_TOO_FEW)
    return listener


@contextmanager
def leading(model: Any, init: Any, rounds: Any, checked: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """The arguments of `Run.lead_regression`, checked."""
    kind, most = choices.kind_of(model), choices.rounds_of(rounds)
    base = None if init is None else choices.model_of(init)
    if base:
        check_base(base, kind)
    with model_file(checked.get("out"), checked.get("force", False), [init]) as out:
        yield kind, most, base, out


def visit(
    invite: str,
    table: Any,
    checked: dict[str, Any],
    progress: Progress,
    report: Report,
    *,
    label: Any,
    ignore: Any,
    classes: Any,
    init: Any,
) -> Result:
    """A guest's whole run with a table. A mistake found before it dials leaves its invite good."""
    from blindalign.tables.opening import open_source
    from blindalign.training.by_row.examples import Examples

    (label,), ignore = (
        choices.columns_of([label], "--label"),
        choices.columns_of([] if ignore is None else ignore, "--ignore"),
    )
    classes, seat = choices.classes_of(classes), _seat(invite, report)
    source = open_source(table, pick(ReadOptions, checked), [label])
    examples = Examples(source, label, ignore, classes)
    base = None if init is None else choices.model_of(init)
    if base:
        base.weights(examples.features)
    with (
        model_file(checked.get("out"), checked.get("force", False), [*source.paths, init]) as out,
        Dialer(seat, pick(NetworkOptions, checked), progress) as dialer,
    ):
        return Run(dialer, progress, report).follow_regression(examples, base, out, pick(EngineOptions, checked))


def _seat(invite: str, report: Report) -> Invite:
    if not isinstance(invite, str):
        raise InputError("The invite must be the text that the coordinator sent, which starts with ba1-.")
    seat = Invite.parse(invite)
    report.party = seat.name
    return seat
