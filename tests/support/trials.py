"""One fault at one party in one phase, and all that must hold afterwards. scripts/soak.py draws these at random."""

import json
import resource
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from support.modes import CACHE, PREPARED, REPORT, TABLE, Mode
from support.stage import PATIENCE, Party, Stage

#: `commit` is the wait for everyone's outputs, and `rename` follows it. `anywhere` is a moment, and not a step.
PHASES = ["lobby", "roster", "protocol", "writing", "commit", "rename", "anywhere"]
#: `cut` closes the victim's connections, and `drop` passes nothing more on. `full` lets no file grow.
FAULTS = ["kill", "freeze", "cut", "drop", "full", "sigint", "sigterm"]
SLACK_SECONDS = 5
_SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP, "sigint": signal.SIGINT, "sigterm": signal.SIGTERM}
_VICTIMS_CODES = {"kill": -signal.SIGKILL, "freeze": 3, "cut": 3, "drop": 3, "full": 2, "sigint": 130, "sigterm": 130}
_FULL_AT_BYTES = 16


@dataclass(frozen=True)
class Trial:
    victim: str
    phase: str
    fault: str
    #: How far into the phase, from 0 up to 1.
    share: float = 0.5
    timeout: float = 3


class Bench:
    """A mode's tables and one run without a fault, against which its trials are judged."""

    def __init__(self, mode: Mode, folder: Path, rows: int = 200, cold: bool = False) -> None:
        self.mode, self._cold = mode, cold
        self._inputs, self._clean = folder / "inputs", folder / "clean"
        mode.write_tables(self._inputs, rows)
        if mode.prepared:
            with self._stage(self._inputs) as stage:
                words = ["prepare", TABLE, "--key", "id", "--protocol", mode.protocol, "--out", PREPARED]
                preparing = stage.run(mode.centre, words)
                stage.finish()
                assert preparing.code == 0, "prepare failed"
        shutil.copytree(self._inputs, self._clean)
        with self._stage(self._clean) as stage:
            stage.start_all()
            self._require_success(stage)
        self._parties = stage.parties

    def phases(self, name: str) -> list[str]:
        return [phase for phase in PHASES if self._parties[name].steps[phase] or phase == "anywhere"]

    def run(self, trial: Trial, folder: Path) -> str:
        """Whether the run `stopped`, `finished`, or had not begun, so that guests `came back`. Raises on a breach."""
        shutil.copytree(self._inputs, folder)
        with self._stage(folder, trial.timeout) as stage:
            victim = self._strike(stage, trial)
            outcome = self._await_others(stage, trial)
            victim.signal(signal.SIGCONT)
            # A centre that was out of reach before the run began keeps its guests' seats.
            waits = trial.victim == self.mode.centre and _VICTIMS_CODES[trial.fault] == 3
            stage.until(
                lambda: victim.code is not None or (waits and _free_seats(stage) == self.mode.guests),
                "the victim to stop",
                trial.timeout + SLACK_SECONDS,
            )
            if victim.code is not None:
                allowed = [_VICTIMS_CODES[trial.fault]] + [0] * self._may_finish(trial)
                assert victim.code in allowed, f"wrong exit code: {victim.code} at the victim"
                self._check_party(victim, folder, may_have_outputs=self._may_finish(trial))
            if stage.parties[self.mode.centre].code is None:
                assert trial.phase in ("lobby", "anywhere"), "the centre waits for guests that left after the run began"
                for guest in _free_seats(stage):
                    stage.start(guest)
                self._require_success(stage)
                return "came back"
        with self._stage(folder) as stage:
            stage.start_all()
            self._require_success(stage)
        return outcome

    def _strike(self, stage: Stage, trial: Trial) -> Party:
        clean, anywhere = self._parties[trial.victim], trial.phase == "anywhere"
        halt = ("lobby", 0) if anywhere else (trial.phase, int(trial.share * clean.steps[trial.phase]))
        stage.start_all({trial.victim: halt})
        victim = stage.parties[trial.victim]
        stage.until(lambda: victim.halted or victim.code is not None, "the step of the fault")
        assert victim.halted, "the run ended before its fault"
        if anywhere:
            victim.release()
            moment = time.monotonic() + trial.share * (clean.ended - clean.arrived)
            stage.until(lambda: time.monotonic() > moment or victim.steps["rename"], "the moment of the fault")
        if trial.fault in _SIGNALS:
            victim.signal(_SIGNALS[trial.fault])
        elif trial.fault == "full":
            with suppress(ProcessLookupError):
                resource.prlimit(victim.pid, resource.RLIMIT_FSIZE, (_FULL_AT_BYTES, _FULL_AT_BYTES))
        else:
            relays = [relay for guest, relay in stage.relays.items() if trial.victim in (guest, self.mode.centre)]
            # All stop before any closes, or a centre could tell one guest that it has lost another.
            for relay in relays:
                relay.freeze()
            for relay in relays if trial.fault == "cut" else []:
                relay.cut()
            if trial.victim == self.mode.centre and not anywhere:
                # Its guests may be done already, and a loss in the last half second cannot stop the commit.
                time.sleep(1)
        victim.release()
        return victim

    def _await_others(self, stage: Stage, trial: Trial) -> str:
        if trial.fault == "full":
            # Nothing is amiss until the victim next writes.
            stage.finish(trial.victim)
        others = [party for name, party in stage.parties.items() if name != trial.victim]
        stage.until(
            lambda: trial.victim in _free_seats(stage) or all(party.code is not None for party in others),
            "the others to stop",
            trial.timeout + SLACK_SECONDS,
        )
        others = [party for party in others if party.code is not None]
        for party in others:
            assert party.code in [3] + [0] * self._may_finish(trial), f"wrong exit code: {party.code} at {party.name}"
            if party.code:
                assert trial.victim in party.said.partition("Error: ")[2], f"{party.name} does not name the victim"
            self._check_party(party, stage.folder, may_have_outputs=not party.code)
        return "stopped" if any(party.code for party in others) else "finished"

    def _may_finish(self, trial: Trial) -> bool:
        """Whether the fault may come too late to stop the run."""
        only_the_report_is_left = trial.phase == "commit" or not self.mode.outputs(trial.victim)
        return trial.phase in ("rename", "anywhere") or (trial.fault == "full" and only_the_report_is_left)

    def _require_success(self, stage: Stage) -> None:
        stage.until(lambda: any(party.code is not None for party in stage.parties.values()), "a run without a fault")
        assert not any(party.code for party in stage.parties.values()), "a run without a fault failed"
        stage.finish()
        for party in stage.parties.values():
            assert party.code == 0, "a run without a fault failed"
            self._check_party(party, stage.folder, may_have_outputs=True)
        self.mode.check_result(stage.folder)

    def _check_party(self, party: Party, folder: Path, may_have_outputs: bool) -> None:
        name, own = party.name, folder / party.name
        assert "Traceback" not in party.said and "A fault in blindalign" not in party.said, f"traceback at {name}"
        for output in self.mode.outputs(name):
            if (own / output).exists():
                assert may_have_outputs, f"{name} has {output} from a failed run"
                right = (self._clean / name / output).read_bytes()
                assert (own / output).read_bytes() == right, f"wrong or partial {output} at {name}"
            else:
                assert party.code, f"{name} succeeded without {output}"
        if party.code in (0, 3):
            status = json.loads((own / REPORT).read_text())["status"]
            assert status == ("failed" if party.code else "ok"), f"wrong report at {name}"
        known = {TABLE, REPORT, PREPARED, CACHE, *self.mode.outputs(name)}
        left = [path for path in own.iterdir() if path.name not in known]
        left += [path for path in own.glob("*/*") if not (self._clean / path.relative_to(folder)).exists()]
        assert not left, f"leftover at {name}: {[path.name for path in left]}"

    @contextmanager
    def _stage(self, folder: Path, timeout: float = PATIENCE) -> Iterator[Stage]:
        with Stage(self.mode, folder, timeout, self._cold) as stage:
            try:
                yield stage
            except Exception as error:
                error.add_note(stage.transcript())
                raise


def _free_seats(stage: Stage) -> tuple[str, ...]:
    said = stage.parties[stage.mode.centre].said
    return tuple(guest for guest in stage.mode.guests if f"{guest} left before the run began" in said)
