"""One training run, from the roster to the final model, for any Learner.

both        Declaration and Plan (plan.py); a guest may upload a base model
guest       masked: its row count, and each scaled column's sum and sum of squares
coordinator the pooled row count, means and spreads
then, each round:
coordinator the model to train from
guest       masked: its row count and loss times that count; its trained parameters times its share of the rows
coordinator Verdict: the round's loss, and whether the next model is the final one
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from msgspec import Struct, msgpack

from blindalign.crypto.masks import fits_narrow, narrow_limit, wide_limit
from blindalign.errors import InputError, PeerError
from blindalign.net.session import Session
from blindalign.progress import Progress
from blindalign.reports import Report
from blindalign.training.by_row import plan as planning
from blindalign.training.by_row.learners import Learner, flatten, size_of, unflatten
from blindalign.training.by_row.plan import LONGEST_DECLARATION, Declaration, Plan, stopping_together
from blindalign.training.by_row.scaling import MOST_ROWS, UNCANCELLED, Scaling, is_plausible, local_sums, pool
from blindalign.training.by_row.strategies import Strategy
from blindalign.training.by_row.sums import Adder, Uploader, receive_floats, send_floats


class Verdict(Struct):
    loss: float
    converged: bool


@dataclass
class _End:
    session: Session
    progress: Progress
    report: Report

    def _adopt(self, plan: Plan) -> None:
        self.plan = plan
        self.report.terms = {**planning.TERMS, "--model": plan.model, "--rounds": str(plan.rounds)}
        with stopping_together(self.session):
            planning.check(plan, self.session)
        self.report.learned = planning.learned(plan, self.session)
        self.size = size_of(plan.agreed.shapes)

    def _adopt_scaling(self, scaling: Scaling) -> None:
        self.scaling = scaling
        with stopping_together(self.session):
            if self.plan.model == "logistic" and not 0 < scaling.means[-1] < 1:
                raise PeerError("All rows of all parties have the same class. Check --label and --classes.")

    def check_start(self, start: np.ndarray) -> None:
        """The base model's owner and the coordinator both judge it. The owner stops first, so it can name the cause."""
        if fits_narrow(start, len(self.session.guests)):
            return
        (owner,) = self.plan.bases(self.session)
        cause = "has values so large that they could overflow the masked sum"
        if owner == self.session.me:
            raise InputError(f"The base model {cause}. Check its units, or start from another.")
        with stopping_together(self.session):
            raise PeerError(f"The base model of {owner} {cause}.")

    def _is_last(self, verdict: Verdict) -> bool:
        """Record a round."""
        self.report.losses.append(verdict.loss)
        self.progress.advance()
        self.progress.note(f"Round {len(self.report.losses)}: loss {verdict.loss:.8g}")
        if last := verdict.converged or len(self.report.losses) == self.plan.rounds:
            self.report.converged = verdict.converged
        return last


class Leader(_End):
    """The coordinator's steps, in order."""

    def agree(self, propose: Callable[[list[Declaration]], Plan]) -> Plan:
        self._sums = Adder(self.session, self.progress)
        self.progress.phase("comparing the features")
        plan = propose([each.receive_message(Declaration, LONGEST_DECLARATION) for each in self._sums.in_turn()])
        for channel in self._sums.channels:
            channel.send_message(plan)
        self._adopt(plan)
        return plan

    def uploaded_base(self) -> np.ndarray | None:
        owners = self.plan.bases(self.session)
        return receive_floats(self.session.channels[owners[0]], "base model", self.size) if owners else None

    def pool(self) -> Scaling:
        self.progress.phase("pooling statistics")
        scaling = pool(self._sums.wide(1 + 2 * self.plan.agreed.scaled), len(self.session.guests))
        self._sums.announce("scaling", np.concatenate([[scaling.rows], scaling.means, scaling.spreads]))
        self._adopt_scaling(scaling)
        return scaling

    def train(self, strategy: Strategy, loss_unit: float = 1) -> np.ndarray:
        self.check_start(strategy.proposal)
        self.progress.phase("training", unit="rounds")
        while True:
            self._sums.announce("model", strategy.proposal)
            rows, loss = self._sums.wide(2)
            if rows != self.scaling.rows:
                raise PeerError(UNCANCELLED)
            converged = strategy.update(self._sums.narrow(self.size), float(loss / rows))
            verdict = Verdict(strategy.loss * loss_unit, converged)
            for channel in self._sums.channels:
                channel.send_message(verdict)
            if self._is_last(verdict):
                self._sums.announce("model", strategy.model)
                return strategy.model


class Follower(_End):
    """A guest's steps, in order."""

    def agree(self, declaration: Declaration) -> Plan:
        session = self.session
        if len(session.guests) < 2:
            raise PeerError("Training needs two or more guests, or the coordinator could read this party's uploads.")
        self._sums = Uploader(session)
        self._begin("comparing the features")
        self._sums.channel.send_message(declaration)
        plan = self._sums.channel.receive_message(Plan, LONGEST_DECLARATION * (len(session.guests) + 1))
        declared = plan.declarations
        if len(declared) != len(session.guests) or declared[session.guests.index(session.me)] != declaration:
            raise PeerError(
                f"{session.centre} sent a plan that does not match the roster and what this party declared."
            )
        self._sums.masks.observe(msgpack.encode(plan))
        self._adopt(plan)
        self.progress.note(f"Training a {plan.model} model, as {session.centre} chose.")
        return plan

    def upload_base(self, base: np.ndarray) -> None:
        send_floats([self._sums.channel], "base model", base)

    def pool(self, rows: int, blocks: Sequence[np.ndarray], names: Sequence[str]) -> Scaling:
        self._begin("pooling statistics")
        self._rows = rows
        self._sums.add_wide([Fraction(rows), *(local_sums(blocks, names, self._sums.parties) if names else [])])
        total, means, spreads = np.split(self._sums.hear("scaling", 1 + 2 * len(names)), [1, 1 + len(names)])
        if not (self._sums.parties <= total[0] <= MOST_ROWS and is_plausible(means, spreads)):
            raise PeerError(f"{self.session.centre} sent pooled statistics that cannot be true.")
        self._adopt_scaling(Scaling(int(total[0]), means, spreads))
        return self.scaling

    def train(self, learner: Learner) -> np.ndarray:
        self._begin("training", unit="rounds")
        while True:
            learner.set_parameters(unflatten(self._hear_model(), self.plan.agreed.shapes))
            self.progress.waiting_for([])
            self._upload(learner.train(), learner.get_parameters())
            self.progress.waiting_for([self.session.centre])
            verdict = self._sums.channel.receive_message(Verdict)
            if not math.isfinite(verdict.loss):
                raise PeerError(f"{self.session.centre} sent a loss that is not finite.")
            if self._is_last(verdict):
                return self._hear_model()

    def _hear_model(self) -> np.ndarray:
        return self._sums.hear("model", self.size)

    def _upload(self, loss: float, parameters: Sequence[np.ndarray]) -> None:
        """No check looks at this party's row count, or a coordinator could find it by seeing when the party stops."""
        parties, now = self._sums.parties, len(self.report.losses) + 1
        vector, shapes = flatten(parameters, "What get_parameters() returns")
        if shapes != self.plan.agreed.shapes:
            raise InputError(f"The learner's parameters changed their shapes in round {now}.")
        if not isinstance(loss, float | int | np.floating | np.integer):
            raise InputError("The learner's train() must return its mean loss, as a number.")
        if not (math.isfinite(loss) and abs(Fraction(float(loss))) * self.scaling.rows < wide_limit(parties)):
            raise InputError(f"The loss of round {now} is not finite or could overflow the masked sum. {_DIVERGED}")
        if not fits_narrow(vector, parties):
            place = next(i for i, part in enumerate(unflatten(vector, shapes)) if not fits_narrow(part, parties))
            raise InputError(
                f"In round {now}, parameter array {place} holds a value that is not finite or could overflow the "
                f"masked sum, which takes sizes up to {narrow_limit(parties):,.0f}. {_DIVERGED}"
            )
        self._sums.add_wide([Fraction(self._rows), Fraction(float(loss)) * self._rows])
        self._sums.add_narrow(vector, min(1, self._rows / self.scaling.rows))

    def _begin(self, phase: str, unit: str = "") -> None:
        self.progress.phase(phase, unit=unit)
        self.progress.waiting_for([self.session.centre])


_DIVERGED = "Training may have diverged: check the base model, the scaling and the learning rate."
