"""One party's way through an alignment: the set-up, each pass in turn, and one confirmation of them all."""

from typing import TYPE_CHECKING

import numpy as np

from blindalign.engines import Engine
from blindalign.errors import InputError, PeerError
from blindalign.keysets.matches import Matches, Overlap, Receipt
from blindalign.keysets.shards import KeySet
from blindalign.net.session import Session
from blindalign.options import ProtocolOptions
from blindalign.progress import Progress
from blindalign.protocols import catalogue
from blindalign.protocols.context import Matcher, Run
from blindalign.protocols.learned import learned
from blindalign.protocols.steps import confirmation
from blindalign.protocols.vouching import vouch

if TYPE_CHECKING:
    from blindalign.protocols.prepared.folder import Prepared


class Matching:
    """Make one for a session, call `next_pass` once for each pass, and then `confirm`. All parties do the same.

    Each pass is padded to the size that a party declared in the roster, less the keys matched in earlier passes.
    """

    def __init__(
        self,
        session: Session,
        engine: Engine,
        options: ProtocolOptions,
        progress: Progress,
        *,
        passes: int = 1,
        prepared: "Prepared | None" = None,
    ) -> None:
        self._session, self._run = session, Run(session, engine, options, progress, passes)
        self._receipts: list[Receipt] = []
        _require_fitting_roster(self._run)
        progress.phase("matching", *((None, "values") if passes == 1 else (passes, "passes")))
        self._protocol = catalogue.module_of(options.protocol)
        self._matcher: Matcher = self._protocol.set_up(self._run, prepared)

    @property
    def counts(self) -> list[int]:
        """How many keys matched in each pass so far."""
        return [receipt.count for receipt in self._receipts]

    def next_pass(self, keys: KeySet | None) -> Overlap | int:
        """Which of `keys` all parties hold, or only how many where this party may learn no more. This uses `keys` up.

        A coordinator has no keys. Nothing of the answer may be written or shown before `confirm` has returned.
        """
        run, several = self._run, self._run.passes > 1
        pass_ = run.next_pass(sum(self.counts), Progress() if several else run.progress)
        if keys is not None and keys.size > pass_.sizes[run.me] and self._is_sound:
            raise ValueError("more keys than this party declared")
        # A peer's false claim shows only at the confirmation. Until then, no key that it guessed may change a message.
        if keys is not None and not (keys.shards and self._is_sound):
            keys = KeySet([run.engine.put(np.empty((0, 3), np.uint64))], 0)
        if several and not min(pass_.sizes.values()):
            found = 0 if keys is None else self._nothing()
        else:
            found = self._matcher.match(pass_, keys)
        self._receipts.append(found.receipt if isinstance(found, Overlap) else Receipt(found, b""))
        pass_.require_possible(self._receipts[-1].count, pass_.sizes)
        run.progress.advance(several)
        return found if self._is_sound else self._nothing()

    def confirm(self) -> None:
        """Raise PeerError unless every party has the same result in every pass."""
        if len(self._receipts) != self._run.passes:
            raise RuntimeError("The run has passes left.")
        receipt = confirmation.combined(self._receipts)
        self._matcher.confirm(receipt)
        vouch(self._session, "result", receipt.hash)

    def backend(self) -> str | None:
        """The library that this party computes with, where there is a choice."""
        return self._protocol.backend(self._run) if hasattr(self._protocol, "backend") else None

    def learned(self) -> dict[str, str]:
        """What each party has learned, in words for the report."""
        return learned(self._run)

    @property
    def _is_sound(self) -> bool:
        return all(receipt.sound for receipt in self._receipts)

    def _nothing(self) -> Overlap:
        matches = Matches(np.empty(0, np.uint32), np.empty(0, np.uint64))
        return Overlap([(self._run.engine.put(matches), Receipt(0, b""))])


def _require_fitting_roster(run: Run) -> None:
    """A guest learns only from the roster how many parties there are, and what kind of centre it has."""
    roster = len(run.sizes), run.centre not in run.sizes, run.is_prepared
    try:
        catalogue.check_fit(run.options.protocol, run.options.reveal, *roster, run.passes)
    except InputError:
        fits = False
    else:
        fits = len(run.sizes) > 1
    if not fits:
        raise PeerError(
            f"{run.centre} leads a run that does not fit the terms.",
            "Ask it to run an unmodified blindalign.",
            party=run.centre,
        )
