"""One fault at one party in one phase, and all that must hold afterwards. scripts/soak.py draws these at random."""

import json
import resource
import shutil
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from support.modes import CACHE, HALF, MODEL, PREPARED, REPORT, TABLE, Mode
from support.stage import PATIENCE, Party, Stage

#: `commit` is the wait for everyone's outputs, and `rename` follows it. `anywhere` is a moment, and not a step.
PHASES = ["lobby", "roster", "protocol", "writing", "commit", "rename", "anywhere"]
#: `cut` closes the victim's connections, `reset` resets them, and `drop` passes nothing more on. `full` lets no file
#: grow. `stall` holds the victim at its step, while its heartbeats go on.
FAULTS = ["kill", "freeze", "cut", "reset", "drop", "stall", "full", "sigint", "sigterm"]
SLACK_SECONDS = 5
_SIGNALS = {"kill": signal.SIGKILL, "freeze": signal.SIGSTOP, "sigint": signal.SIGINT, "sigterm": signal.SIGTERM}
#: The faults that end the victim's process, and its exit codes. After any other it exits 3, or comes back.
_FATAL = {"kill": -signal.SIGKILL, "full": 2, "sigint": 130, "sigterm": 130}
_FULL_AT_BYTES = 16
_FREED = "before the run began"


@dataclass(frozen=True)
class Trial:
    victim: str
    phase: str
    fault: str
    #: How far into the phase, from 0 up to 1.
    share: float = 0.5
    timeout: float = 3

    @property
    def wait(self) -> float:
        """No other fault may need `--wait` to end a run. It also limits the arrivals, so it cannot be very short."""
        return self.timeout + 2 if self.fault == "stall" else 3600

    @property
    def patience(self) -> float:
        """How soon the others must stop."""
        return (self.wait if self.fault == "stall" else self.timeout) + SLACK_SECONDS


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
        if mode.by_column == "score":
            Bench(replace(mode, by_column="train"), folder / "training", rows, cold)
            for name in mode.parties:
                shutil.copy(folder / "training" / "clean" / name / MODEL, self._inputs / name / HALF)
        shutil.copytree(self._inputs, self._clean)
        with self._stage(self._clean) as stage:
            stage.start_all()
            self._require_success(stage)
        self._parties = stage.parties

    def phases(self, name: str, fault: str) -> list[str]:
        """Those in which this party can meet this fault."""
        steps = [phase for phase in PHASES if self._parties[name].steps[phase]]
        return steps if fault == "stall" else [*steps, "anywhere"]

    def run(self, trial: Trial, folder: Path) -> str:
        """Whether the run `stopped`, `finished`, or had not begun, so that guests `came back`. Raises on a breach."""
        shutil.copytree(self._inputs, folder)
        with self._stage(folder, trial.timeout, trial.wait) as stage:
            victim = self._strike(stage, trial)
            others = [party for party in stage.parties.values() if party is not victim]
            if trial.fault == "full":
                # Nothing is amiss until the victim next writes.
                stage.finish(trial.victim)
            stage.until(lambda: _have_ended(others) or _lost_in_lobby(stage), "the others to stop", trial.patience)
            victim.signal(signal.SIGCONT)
            victim.release()
            stage.until(lambda: _have_ended([victim]) or _lost_in_lobby(stage), "the victim to stop", trial.patience)
            if _lost_in_lobby(stage) and self._comes_back(stage, trial):
                return "came back"
            self._check_victim(victim, trial, folder)
            self._check_others(others, trial, folder, must_name=not _lost_in_lobby(stage))
        with self._stage(folder) as stage:
            stage.start_all()
            self._require_success(stage)
        return "stopped" if any(party.code for party in others) else "finished"

    def _comes_back(self, stage: Stage, trial: Trial) -> bool:
        """Mend the network, start a dead guest again, and see the run to its end."""
        # The centre's roster may be lost on its way, and for its guests the run has then not begun.
        early = ["lobby", "anywhere"] + ["roster"] * (trial.victim == self.mode.centre)
        assert trial.phase in early, "a party waits for another that was lost after the run began"
        if trial.victim in self.mode.guests:
            # What is held up in the relay could otherwise make the centre begin with a connection that is given up.
            centre = stage.parties[self.mode.centre]
            stage.until(lambda: _FREED in centre.said or centre.code is not None, "a free seat", trial.patience)
        for relay in stage.relays.values():
            relay.thaw()
        if trial.fault in _FATAL and trial.victim in self.mode.guests:
            stage.finish(trial.victim, patience=trial.patience)
            self._check_victim(stage.parties[trial.victim], trial, stage.folder)
            stage.start(trial.victim)
            self._require_success(stage)
            return True
        stage.finish()
        if not any(party.code for party in stage.parties.values()):
            self._require_success(stage)
            return True
        # The centre had begun, and the roster was lost on its way.
        assert trial.phase == "anywhere" or trial.victim == self.mode.centre, "a guest could not come back"
        return False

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
        elif trial.fault == "stall":
            return victim
        else:
            relays = [relay for guest, relay in stage.relays.items() if trial.victim in (guest, self.mode.centre)]
            # All stop before any closes, or a centre could tell one guest that it has lost another.
            for relay in relays:
                relay.freeze()
            for relay in relays if trial.fault != "drop" else []:
                getattr(relay, trial.fault)()
            if trial.victim == self.mode.centre and not anywhere:
                # Its guests may be done already, and a loss in the last half second cannot stop the commit.
                time.sleep(1)
        victim.release()
        return victim

    def _check_victim(self, victim: Party, trial: Trial, folder: Path) -> None:
        allowed = [_FATAL.get(trial.fault, 3)] + [0] * self._may_finish(trial)
        assert victim.code in allowed, f"wrong exit code: {victim.code} at the victim"
        self._check_party(victim, folder, may_have_outputs=self._may_finish(trial))

    def _check_others(self, others: list[Party], trial: Trial, folder: Path, must_name: bool) -> None:
        for party in others:
            assert party.code in [3] + [0] * self._may_finish(trial), f"wrong exit code: {party.code} at {party.name}"
            if party.code and must_name:
                assert trial.victim in party.said.partition("Error: ")[2], f"{party.name} does not name the victim"
            self._check_party(party, folder, may_have_outputs=not party.code)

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
                assert self.mode.agree((own / output).read_bytes(), right), f"wrong or partial {output} at {name}"
            else:
                assert party.code, f"{name} succeeded without {output}"
        if party.code in (0, 3) and "The report was not written" not in party.said:
            status = json.loads((own / REPORT).read_text())["status"]
            assert status == ("failed" if party.code else "ok"), f"wrong report at {name}"
        known = {TABLE, HALF, REPORT, PREPARED, CACHE, *self.mode.outputs(name)}
        left = [path for path in own.iterdir() if path.name not in known]
        left += [path for path in own.glob("*/*") if not (self._clean / path.relative_to(folder)).exists()]
        assert not left, f"leftover at {name}: {[path.name for path in left]}"

    @contextmanager
    def _stage(self, folder: Path, timeout: float = PATIENCE, wait: float = 3600) -> Iterator[Stage]:
        with Stage(self.mode, folder, timeout, self._cold, wait=wait) as stage:
            try:
                yield stage
            except Exception as error:
                error.add_note(stage.transcript())
                raise


def _have_ended(parties: list[Party]) -> bool:
    return all(party.code is not None for party in parties)


def _lost_in_lobby(stage: Stage) -> bool:
    """Whether the centre has freed a seat, or a guest is dialling again."""
    return any(_FREED in party.said for party in stage.parties.values())
