"""One party of timed rounds on a large model: NAME masked|plain PARAMETERS GUEST... Each writes NAME.json.

`masked` is the product, with a learner that does no work. `plain` is the least that a round needs over the same
connection: the model goes out and comes back as float64, and the coordinator takes the mean.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

from blindalign import Progress, training
from blindalign.crypto.masks import CHUNK
from blindalign.net.invites.invite import Invite
from blindalign.net.lobby.guest import Dialer
from blindalign.net.lobby.host import Listener
from blindalign.options import NetworkOptions

ROUNDS = 6
INVITES = Path("invites")


class Clock(Progress):
    """Notes the time, and this process's CPU time, as each round ends."""

    def __init__(self) -> None:
        super().__init__()
        self.ticks: list[tuple[float, float]] = []

    def advance(self, amount: int = 1) -> None:
        self.ticks.append((time.perf_counter(), time.process_time()))


class Idle:
    """Alternates between two models, so that the run never converges."""

    rows = 20

    def __init__(self, size: int) -> None:
        self._models = [np.random.default_rng().normal(size=size) for _ in range(2)]

    def get_parameters(self) -> list[np.ndarray]:
        return self._models[:1]

    def set_parameters(self, parameters: list[np.ndarray]) -> None:
        pass

    def train(self) -> float:
        self._models.reverse()
        return 0.0


def masked(name: str, size: int, guests: list[str], clock: Clock) -> None:
    if name in guests:
        training.join_with(invite_of(name), Idle(size), progress=clock)
    else:
        coordinator = training.Coordinator(guests, invite_dir=INVITES, progress=clock)
        coordinator.average(init=[np.zeros(size)], rounds=ROUNDS)


def plain(name: str, size: int, guests: list[str], clock: Clock) -> None:
    if name in guests:
        lobby = Dialer(Invite.parse(invite_of(name)), NetworkOptions(), Progress())
    else:
        lobby = Listener(guests, NetworkOptions(), Progress(), name=name, coordinator=True)
        lobby.write_invites(INVITES)
    own = np.random.default_rng().normal(size=size)
    with lobby:
        lobby.arrive({})
        session = lobby.start(None)
        channels = list(session.channels.values())
        parts, received = (np.split(array, range(CHUNK, size, CHUNK)) for array in (own, np.empty(size)))
        for _ in range(ROUNDS):
            if session.is_centre:
                for part in parts:
                    for channel in channels:
                        channel.send("model", part)
                for part in parts:
                    part[:] = 0
                    for channel in channels:
                        part += channel.receive_array("upload", part.shape, np.float64)
                    part /= len(channels)
            else:
                for part in received:
                    part[:] = channels[0].receive_array("model", part.shape, np.float64)
                for part in parts:
                    channels[0].send("upload", part)
            clock.advance()
        session.commit()


def invite_of(name: str) -> str:
    return (INVITES / f"{name}.invite").read_text().strip()


def main(name: str, how: str, size: str, *guests: str) -> None:
    clock = Clock()
    {"masked": masked, "plain": plain}[how](name, int(size), list(guests), clock)
    if len(clock.ticks) != ROUNDS:
        sys.exit(f"{len(clock.ticks)} rounds ran, not {ROUNDS}")
    # From the end of the first round, which also pays for fresh memory.
    seconds, cpu = np.diff(clock.ticks, axis=0).mean(axis=0)
    Path(f"{name}.json").write_text(json.dumps({"seconds": seconds, "cpu_seconds": cpu}))


if __name__ == "__main__":
    main(*sys.argv[1:])
