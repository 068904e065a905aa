"""The steps of one run by row, for any Learner. `Leader` has the coordinator's and `Follower` a guest's.

both        Declaration and Plan (plan.py)
both        whatever statistics the model needs, from the pool (pool.py); a guest may upload a base model
then, each round:
coordinator the model to train from
guest       masked: its row count and loss times that count; its trained parameters times its share of the rows
coordinator Verdict: the round's loss, and whether that was the last round
and last:
coordinator the final model
guest       vouchers that it heard all that the other guests did
"""

import math
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct, msgpack

from blindalign.crypto.derive import derive
from blindalign.crypto.masks import fits_narrow, narrow_limit, wide_limit
from blindalign.errors import InputError, PeerError
from blindalign.party.participant import Participant
from blindalign.party.stopping import stopping_together
from blindalign.protocols.vouching import vouch
from blindalign.reports.amounts import counted
from blindalign.storage import OutputFile
from blindalign.training.by_row import plan as planning
from blindalign.training.by_row.learners import Learner, Shapes, flatten, size_of, unflatten
from blindalign.training.by_row.plan import CUSTOM, LONGEST_DECLARATION, Declaration, Plan
from blindalign.training.by_row.pool import SECOND_NOISE, MaskedPool, blurred
from blindalign.training.by_row.strategies import Strategy
from blindalign.training.by_row.sums import Adder, Uploader, receive_floats, send_floats, uncancelled
from blindalign.training.columns.pooling import STEP_BITS, in_steps
from blindalign.training.models import KINDS

#: With fewer rows, the pooled means and counts would come too close to a guest's single rows.
LEAST_ROWS = 20
_DIVERGED = "Training may have diverged: check the base model, the scaling and the learning rate."


class Verdict(Struct):
    loss: float
    converged: bool


def require_rows(rows: int, cure: str = "Add rows, or leave this party out.", left: str = "") -> None:
    """Stop a guest that is too small to hide in a sum."""
    if rows < LEAST_ROWS:
        raise InputError(
            f"This party has {counted(rows, 'row') if rows else 'no rows'} {left}to train on. It needs {LEAST_ROWS}, "
            "or the pooled means could show its rows to the others.",
            cure,
        )


class End:
    """What the coordinator and a guest have in common. Making one waits until all parties have met."""

    plan: Plan
    pool: MaskedPool

    def __init__(self, party: Participant) -> None:
        self._party, self.progress, self.report = party, party.progress, party.report
        self.session = party.meet()

    def begin(self, phase: str, unit: str = "") -> None:
        self.progress.phase(phase, unit=unit)
        self.progress.waiting_for([] if self.session.is_centre else [self.session.centre])

    def check_start(self, start: np.ndarray) -> None:
        """The base model's owner and the coordinator both judge it. The owner stops first, so it can name the cause."""
        if fits_narrow(start, len(self.session.guests)):
            return
        (owner,) = self.plan.bases(self.session)
        cause = "has values so large that they could overflow the masked sum"
        if owner == self.session.me:
            raise InputError(f"The base model {cause}.", "Check its units, or start from another.")
        with stopping_together(self.session):
            raise PeerError(f"The base model of {owner} {cause}.", party=owner)

    def finish(self, model: bytes, out: OutputFile | None = None) -> None:
        """Make sure that all guests have the same model, then write its bytes to `out` and commit."""
        self.begin("writing")
        vouch(self.session, "model", self._digest(model))
        if out:
            out.write(model)
            out.sync()
        self._party.commit([out] if out else [])
        if not self.report.converged:
            text = f"Training did not converge within its limit of {counted(len(self.report.losses), 'round')}."
            warnings.warn(text, RuntimeWarning, stacklevel=1)

    def _digest(self, model: bytes) -> bytes:
        return b""

    def _adopt(self, plan: Plan) -> None:
        self.plan = plan
        with stopping_together(self.session):
            planning.check(plan, self.session)
        self.report.terms, self.report.learned = plan.terms, planning.learned(plan, self.session)
        self.report.method = planning.METHOD

    def _is_last(self, verdict: Verdict) -> bool:
        """Record a round."""
        self.report.losses.append(verdict.loss)
        self.progress.advance()
        self.progress.note(f"Round {len(self.report.losses)}: loss {verdict.loss:.8g}")
        if last := verdict.converged or len(self.report.losses) == self.plan.rounds:
            self.report.converged = verdict.converged
        return last


class Leader(End):
    def agree(self, propose: Callable[[list[Declaration]], Plan]) -> Plan:
        self._sums = Adder(self.session, self.progress)
        self.pool = MaskedPool(self._sums)
        self.begin("comparing the features")
        plan = propose([each.receive_message(Declaration, LONGEST_DECLARATION) for each in self._sums.in_turn()])
        for channel in self._sums.channels:
            channel.send_message(plan)
        self._adopt(plan)
        return plan

    def uploaded_base(self, size: int) -> np.ndarray | None:
        owners = self.plan.bases(self.session)
        return receive_floats(self.session.channels[owners[0]], "base model", size) if owners else None

    def train(self, strategy: Strategy, rows: int, loss_unit: float = 1) -> None:
        """Run the rounds over the pooled number of `rows`. The strategy then has the best model."""
        self.check_start(strategy.proposal)
        self.begin("training", unit="rounds")
        while True:
            self._sums.announce("model", strategy.proposal, len(strategy.proposal))
            counted_rows, loss = self._sums.wide([0, 0])
            if counted_rows != rows << STEP_BITS:
                raise uncancelled()
            converged = strategy.update(self._sums.narrow(strategy.proposal), loss / counted_rows)
            verdict = Verdict(strategy.loss * loss_unit, converged)
            for channel in self._sums.channels:
                channel.send_message(verdict)
            if self._is_last(verdict):
                return

    def announce_final(self, model: np.ndarray) -> np.ndarray:
        return self._sums.announce("final model", model, len(model))


class Follower(End):
    def agree(self, declaration: Declaration) -> Plan:
        session = self.session
        if len(session.guests) < 2:
            raise PeerError("Training needs two or more guests, or the coordinator could read this party's uploads.")
        self._sums = Uploader(session)
        self.pool = MaskedPool(self._sums)
        self.begin("comparing the features")
        self._sums.channel.send_message(declaration)
        plan = self._sums.channel.receive_message(Plan, LONGEST_DECLARATION * (len(session.guests) + 1))
        declared = plan.declarations
        if len(declared) != len(session.guests) or declared[session.guests.index(session.me)] != declaration:
            cause = f"{session.centre} sent a plan that does not match the roster and what this party declared."
            raise PeerError(cause, party=session.centre)
        if plan.model not in (CUSTOM, *KINDS):
            cause = f"{session.centre} chose a model that this version does not have."
            raise PeerError(cause, "Check that every party runs the same version.", party=session.centre)
        self._sums.masks.observe(msgpack.encode(plan))
        self._adopt(plan)
        self.progress.note(f"Training a {plan.model} model, as {session.centre} chose.")
        return plan

    def upload_base(self, base: np.ndarray) -> None:
        send_floats([self._sums.channel], "base model", base)

    def train(self, learner: Learner, shapes: Shapes, own_rows: int, rows: int) -> np.ndarray:
        """Run the rounds, with `own_rows` of the pooled `rows`. Returns the final model."""
        self.begin("training", unit="rounds")
        centre, size = self.session.centre, size_of(shapes)
        while True:
            learner.set_parameters(unflatten(self._sums.announce("model", None, size), shapes))
            self.progress.waiting_for([])
            self._upload(learner.train(), learner.get_parameters(), shapes, own_rows, rows)
            self.progress.waiting_for([centre])
            verdict = self._sums.channel.receive_message(Verdict)
            if not math.isfinite(verdict.loss):
                raise PeerError(f"{centre} sent a loss that is not finite.", party=centre)
            self._sums.masks.observe(msgpack.encode(verdict))
            if self._is_last(verdict):
                return self._sums.announce("final model", None, size)

    def _digest(self, model: bytes) -> bytes:
        return derive(self._sums.masks.heard, "final model", model)

    def _upload(self, loss: float, parameters: Sequence[np.ndarray], agreed: Shapes, own_rows: int, rows: int) -> None:
        """No check looks at this party's row count, or a coordinator could find it by seeing when the party stops."""
        parties, now = len(self.session.guests), len(self.report.losses) + 1
        vector, shapes = flatten(parameters, "What get_parameters() returns")
        if shapes != agreed:
            raise InputError(f"The learner's parameters changed their shapes in round {now}.")
        if not isinstance(loss, float | int | np.floating | np.integer):
            raise InputError("The learner's train() must return its mean loss, as a number.")
        if not (math.isfinite(loss) and abs(in_steps(float(loss))) * rows < wide_limit(parties) // 2):
            raise InputError(f"The loss of round {now} is not finite or could overflow the masked sum.", _DIVERGED)
        if not fits_narrow(vector, parties):
            place = next(i for i, part in enumerate(unflatten(vector, shapes)) if not fits_narrow(part, parties))
            raise InputError(
                f"In round {now}, parameter array {place} holds a value that is not finite or could overflow the "
                f"masked sum, which takes sizes up to {narrow_limit(parties):,.0f}.",
                _DIVERGED,
            )
        noise = SECOND_NOISE * abs(float(loss)) * math.sqrt(own_rows * max(rows, own_rows))
        self._sums.wide([int(own_rows) << STEP_BITS, *blurred([in_steps(float(loss) * own_rows)], np.array([noise]))])
        self._sums.narrow(vector, min(1, own_rows / rows))
