"""Every party of a protocol in one process, on digests, with all messages recorded."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from support.memory import run_together

from blindalign.engines import LocalEngine
from blindalign.keysets.distinct import distinct_keys
from blindalign.options import EngineOptions, ProtocolOptions
from blindalign.progress import Progress
from blindalign.protocols.context import Pass
from blindalign.protocols.matching import Matching
from blindalign.protocols.prepared import building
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
    #: Each party's passes, as far as it came.
    passes: dict[str, list[Pass]] = field(default_factory=dict)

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
        building.prepare(
            engine, key_set(engine, digests), ProtocolOptions(protocol), {}, lookups, folder, False, Progress()
        )
    return Prepared.open(folder)


def play(mode, sets, alter=None, prepared=None, cache=None, engine=None, sizes=None):
    """One pass. The parties are p0, p1 and so on, and p0 hosts unless there is a coordinator."""
    if mode.prepared and prepared is None:
        with tempfile.TemporaryDirectory() as folder:
            return play(mode, sets, alter, prepare(sets[0], mode.protocol, Path(folder) / "set"), cache, engine, sizes)
    outcome = play_passes(mode, [sets], sizes or list(map(len, sets)), alter, prepared, cache, engine)
    outcome.results = {name: got[0] if isinstance(got, list) else got for name, got in outcome.results.items()}
    return outcome


def play_passes(mode, passes, sizes, alter=None, prepared=None, cache=None, engine=None):
    """`passes` has every party's set for each pass, and so has each result. `alter` may give a message other bytes."""
    declared = ({COORDINATOR: None} if mode.protocol == "bloom" else {}) | {f"p{i}": n for i, n in enumerate(sizes)}
    options, outcome = ProtocolOptions(mode.protocol, mode.reveal, cache=cache), Outcome()

    def role(session):
        place = list(declared).index(session.me)
        # Parties differ in their threads and shards, as real ones do.
        with (engine or LocalEngine)(EngineOptions(threads=1 + place % 3)) as local:
            local.shard_rows = (50, 1 << 17, 7)[place % 3]
            held = None if place else prepared
            matching = Matching(session, local, options, Progress(), passes=len(passes), prepared=held)
            _record_passes(matching._run, outcome.passes.setdefault(session.me, []))
            owns = [None if session.me == COORDINATOR else sets[int(session.me[1:])] for sets in passes]
            found = [matching.next_pass(None if own is None else key_set(local, own)) for own in owns]
            matching.confirm()
            session.commit()
            return [_keys_of(local, common, own) for common, own in zip(found, owns, strict=True)]

    def tap(*fields):
        outcome.messages.append(message := Message(*fields))
        return alter(message) if alter else None

    offers = {"p0": {"prepared": "yes"}} if prepared else None
    outcome.results = run_together(dict.fromkeys(declared, role), declared, offers=offers, tap=tap)
    return outcome


def _record_passes(run, passes):
    next_pass = run.next_pass
    run.next_pass = lambda *args: passes.append(next_pass(*args)) or passes[-1]


def _keys_of(engine, common, own):
    if isinstance(common, int):
        return common
    return as_set(own[np.concatenate([engine.get(matches).rows for matches in common.matches])])


def assert_right(outcome, mode, sets):
    common = intersection(sets)
    for name, result in outcome.results.items():
        if isinstance(result, BaseException):
            raise RuntimeError(f"{name} failed: {outcome.results}") from result
        assert result == (len(common) if mode.reveal == "count" or name == COORDINATOR else common), name
