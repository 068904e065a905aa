"""Every party of a protocol in one process, on digests, with all messages recorded."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from support.memory import run_together

from blindalign.engines import LocalEngine
from blindalign.keysets.distinct import distinct_keys
from blindalign.keysets.matches import mark_rows
from blindalign.options import EngineOptions, ProtocolOptions
from blindalign.progress import Progress
from blindalign.protocols.context import Run
from blindalign.protocols.determine import determine
from blindalign.protocols.prepared import building as preparing
from blindalign.protocols.prepared.folder import Prepared

COORDINATOR = "coordinator"


@dataclass(frozen=True)
class Mode:
    protocol: str
    parties: int
    reveal: str = "common"
    prepared: bool = False

    def __str__(self):
        return f"{self.protocol}-{self.parties}-{self.reveal}" + "-prepared" * self.prepared


MODES = [
    *(Mode(protocol, parties) for protocol in ("vole", "rsa", "ecdh", "bloom") for parties in (2, 3)),
    *(Mode(protocol, 3, "pairwise") for protocol in ("vole", "rsa", "ecdh")),
    Mode("ecdh", 2, "count"),
    Mode("bloom", 3, "count"),
    Mode("ecdh", 2, prepared=True),
    Mode("rsa", 3, "pairwise", prepared=True),
]


@dataclass(frozen=True)
class Message:
    sender: str
    receiver: str
    stream: int
    kind: str
    data: bytes = field(repr=False)


@dataclass
class Outcome:
    #: For each party, the set of its digests that matched, or their number, or what it raised.
    results: dict = field(default_factory=dict)
    messages: list[Message] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)

    def of_kind(self, kind):
        return [message for message in self.messages if message.kind == kind]


def random_digests(rng, count):
    return rng.integers(1, 2**64, (count, 2), np.uint64)


def as_set(digests):
    return set(map(tuple, digests.tolist()))


def overlapping(rng, sizes, common, shared=0):
    """Sets with `common` keys in all. With three or more, each two neighbours share `shared` more."""
    core, between = random_digests(rng, common), [random_digests(rng, shared * (len(sizes) > 2)) for _ in sizes]
    held = [np.concatenate([core, between[i], between[i - 1]]) for i in range(len(sizes))]
    pairs = zip(held, sizes, strict=True)
    return [rng.permutation(np.concatenate([some, random_digests(rng, size - len(some))])) for some, size in pairs]


def intersection(sets):
    return set.intersection(*map(as_set, sets))


def key_set(engine, digests):
    return distinct_keys(engine, [(engine.put(digests), 0, len(digests))], keep_last=False).keys


def prepare(digests, protocol, folder, lookups=10**6):
    with LocalEngine() as engine:
        preparing.prepare(
            engine, key_set(engine, digests), ProtocolOptions(protocol), {}, lookups, folder, False, Progress()
        )
    return Prepared.open(folder)


def play(mode, sets, alter: Callable[[Message], bytes | None] | None = None, prepared=None, cache=None, engine=None):
    """The parties are p0, p1 and so on. p0 hosts, unless there is a coordinator."""
    if mode.prepared and prepared is None:
        with tempfile.TemporaryDirectory() as folder:
            return play(mode, sets, alter, prepare(sets[0], mode.protocol, Path(folder) / "set"), cache, engine)
    tables = ({COORDINATOR: None} if mode.protocol == "bloom" else {}) | {f"p{i}": own for i, own in enumerate(sets)}
    options, outcome = ProtocolOptions(mode.protocol, mode.reveal, cache=cache), Outcome()

    def role(session):
        own, place = tables[session.me], list(tables).index(session.me)
        # Parties differ in their threads and shards, as real ones do.
        with (engine or LocalEngine)(EngineOptions(threads=1 + place % 3)) as local:
            local.shard_rows = (50, 1 << 17, 7)[place % 3]
            run = outcome.runs[session.me] = Run(session, local, options, Progress())
            common = determine(run, None if own is None else key_set(local, own), prepared if place == 0 else None)
            session.commit()
            if isinstance(common, int):
                return common
            return as_set(own[np.flatnonzero(np.unpackbits(mark_rows(local, common, len(own), []), bitorder="little"))])

    def tap(*fields):
        outcome.messages.append(message := Message(*fields))
        return alter(message) if alter else None

    sizes = {name: None if own is None else len(own) for name, own in tables.items()}
    offers = {"p0": {"prepared": "yes"}} if prepared else None
    outcome.results = run_together(dict.fromkeys(tables, role), sizes, offers=offers, tap=tap)
    return outcome


def assert_right(outcome, mode, sets):
    common = intersection(sets)
    for name, result in outcome.results.items():
        if isinstance(result, BaseException):
            raise RuntimeError(f"{name} failed: {outcome.results}") from result
        assert result == (len(common) if mode.reveal == "count" or name == COORDINATOR else common), name
