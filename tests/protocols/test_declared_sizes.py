"""A party cannot test many more keys than it declared, however large the other sets are."""

import numpy as np
import pytest
from support.protocols import MODES, Mode, assert_right, overlapping, play

from blindalign.errors import PeerError
from blindalign.keysets.matches import matched
from blindalign.protocols import context
from blindalign.protocols.steps import zero_sharing

pytestmark = pytest.mark.usefixtures("small_buckets")

SMALL, LARGE = 60, 2100
#: The fewest bytes in which a modified party could test one key. It can fit two keys to each word of a table.
BYTES_A_KEY = {"corrections": 8, "table": 4, "values": 6, "questions": 32, "filter": 8, "candidates": 16}
#: `rsa` has the messages of `ecdh`.
CASES = [(mode, small) for mode in MODES if mode.protocol != "rsa" for small in (0, 1) if small or not mode.prepared]


def room(mode, small, rng):
    """The most keys that any party but the large one could test against a peer. Party `small` has the fewest."""
    sizes = [SMALL + 1, LARGE][3 - mode.parties :]
    sizes.insert(small, SMALL)
    sets = overlapping(rng, sizes, 20, 5)
    outcome = play(mode, sets)
    assert_right(outcome, mode, sets)
    rooms = {}
    for name, size in zip(("p0", "p1", "p2"), sizes, strict=False):
        for message in outcome.messages:
            if size < LARGE and message.sender == name and message.kind in BYTES_A_KEY:
                pair = name, message.receiver
                rooms[pair] = rooms.get(pair, 0) + len(message.data) / BYTES_A_KEY[message.kind]
    return max(rooms.values())


@pytest.mark.parametrize(("mode", "small"), CASES, ids=str)
def test_a_small_party_has_room_for_little_more_than_its_keys(mode, small, rng):
    assert SMALL <= room(mode, small, rng) <= 3 * SMALL + 1000


@pytest.mark.parametrize("mode", [Mode("vole", 2), Mode("ecdh", 3), Mode("bloom", 2)], ids=str)
def test_that_fails_when_it_gets_the_largest_sets_buckets(mode, monkeypatch, rng):
    monkeypatch.setattr(context, "bucket_count", lambda *_: 128)
    assert room(mode, 1, rng) > 3 * SMALL + 1000


@pytest.mark.parametrize("protocol", ["vole", "ecdh", "bloom"])
@pytest.mark.parametrize("reveal", ["common", "pairwise"])
def test_sets_of_every_order_of_size_nest(protocol, reveal, rng):
    mode = Mode(protocol, 4, "common" if protocol == "bloom" else reveal)
    sets = overlapping(rng, rng.permutation([50, 100, 200, 520]).tolist(), 25, 10)
    assert_right(play(mode, sets), mode, sets)


def test_a_holder_refuses_more_matches_than_the_asker_declared(rng):
    outcome = play(
        Mode("vole", 2), overlapping(rng, [50, 1], 1), lambda m: b"\xff" * len(m.data) if m.kind == "bitmap" else None
    )
    assert "p1 matched more keys than it declared" in str(outcome.results["p0"])
    assert outcome.results["p0"].party == "p1"


def test_a_host_announces_no_more_matches_than_a_guest_declared(monkeypatch, rng):
    monkeypatch.setattr(zero_sharing, "_cancel", lambda bucket, *_: matched(bucket, np.ones(len(bucket.digests), bool)))
    outcome = play(Mode("vole", 3), overlapping(rng, [50, 1, 50], 1))
    assert all(isinstance(result, PeerError) for result in outcome.results.values())
    assert "p1 matched more keys than it declared" in str(outcome.results["p0"])
    assert not outcome.of_kind("counts")


@pytest.mark.parametrize("mode", [Mode("vole", 3), Mode("ecdh", 3, "pairwise"), Mode("bloom", 3)], ids=str)
def test_a_guest_refuses_more_matches_than_another_guest_declared(mode, rng):
    def two(message):
        return (2).to_bytes(8, "little") if (message.kind, message.receiver) == ("counts", "p2") else None

    results = play(mode, overlapping(rng, [50, 1, 50], 1), two).results
    assert "announced more common keys than there can be" in str(results["p2"])
