"""Several passes over one session: their results, their lengths, and that they share no randomness."""

from collections import Counter

import pytest
from support.memory import run_together
from support.protocols import COORDINATOR, MODES, Mode, intersection, key_set, overlapping, play_passes, random_digests

from blindalign.crypto.vole import planes
from blindalign.engines import LocalEngine
from blindalign.errors import PeerError
from blindalign.options import ProtocolOptions
from blindalign.progress import Progress
from blindalign.protocols.context import Pass, Scope
from blindalign.protocols.matching import Matching
from blindalign.protocols.two_party import vole

pytestmark = pytest.mark.usefixtures("small_buckets")

SEVERAL = [mode for mode in MODES if mode.reveal == "common" and not mode.prepared]
QUICK = [mode for mode in SEVERAL if mode.protocol != "rsa"]
SET_UP = {"OT offer", "OT choices", "OT extension", "trees", "modulus", "roots", "shared key"}


def played(mode, passes, sizes):
    outcome = play_passes(mode, passes, sizes)
    common = list(map(intersection, passes))
    assert outcome.results == {
        name: list(map(len, common)) if name == COORDINATOR else common for name in outcome.results
    }
    return outcome


def lengths(outcome):
    return Counter((m.sender, m.receiver, m.stream, m.kind, len(m.data)) for m in outcome.messages)


@pytest.mark.parametrize("mode", SEVERAL, ids=str)
def test_lengths_follow_from_the_declared_sizes_and_the_counts_alone(mode, rng):
    sizes, counts = [140, 70, 100][: mode.parties], [20, 0, 15]
    full = [overlapping(rng, [size - sum(counts[:i]) for size in sizes], n, 5) for i, n in enumerate(counts)]
    sparse = [overlapping(rng, [n] * mode.parties, n) for n in counts]
    outcome = played(mode, full, sizes)
    assert lengths(outcome) == lengths(played(mode, sparse, sizes))
    once = Counter((m.sender, m.receiver, m.kind) for m in outcome.messages if m.kind in {*SET_UP, "claim", "vouchers"})
    assert max(count for (sender, _, kind), count in once.items() if (sender, kind) != ("p0", "shared key")) == 1


@pytest.mark.parametrize("mode", QUICK, ids=str)
def test_nothing_is_sent_for_a_pass_once_a_party_has_no_row_left(mode, rng):
    sizes = [10, 30, 30][: mode.parties]
    passes = [overlapping(rng, sizes, 10), overlapping(rng, [size - 10 for size in sizes], 0)]
    assert all(message.stream < 1 << 40 for message in played(mode, passes, sizes).messages)


def assert_nothing_shared(mode, monkeypatch, rng):
    """The same keys go through three passes, in none of which they match, so only fresh randomness tells them apart."""
    drawn, nonces, expand = [], [], planes.expand

    def recording(method):
        def record(scope, *args, **keywords):
            got = method(scope, *args, **keywords)
            number = getattr(scope, "_first", None)
            drawn.extend((key, number) for key in (got.values() if isinstance(got, dict) else [got]))
            return got

        return record

    for owner, name in ((Scope, "seed"), (Scope, "public_key"), (Scope, "pair_keys"), (Pass, "under")):
        monkeypatch.setattr(owner, name, recording(getattr(owner, name)))
    monkeypatch.setattr(planes, "expand", lambda *args: nonces.append((args[0].tobytes(), args[1])) or expand(*args))
    sets = overlapping(rng, [70] * mode.parties, 0)
    outcome = played(mode, [sets] * 3, [140] * mode.parties)

    assert len(dict(drawn)) == len(set(drawn)) > 10, "seed or key"
    assert len(set(nonces)) == len(nonces), "key stream"
    random = [m for m in outcome.messages if m.stream >= 0 and m.kind not in ("counts", "bitmap", "filter")]
    assert {m.stream >> 40 for m in random} == {0, 1, 2}
    blocks = [m.data[at : at + 16] for m in random for at in range(0, len(m.data) - 15, 16)]
    assert len(set(blocks)) == len(blocks), "message"


@pytest.mark.parametrize("mode", SEVERAL, ids=str)
def test_no_two_passes_share_a_seed_a_key_or_a_key_stream(mode, monkeypatch, rng):
    assert_nothing_shared(mode, monkeypatch, rng)


def test_that_fails_when_a_nonce_leaves_out_the_pass(monkeypatch, rng):
    monkeypatch.setattr(Pass, "nonce", lambda _, index: index)
    with pytest.raises(AssertionError, match="key stream"):
        assert_nothing_shared(Mode("vole", 2), monkeypatch, rng)


def test_that_fails_when_passes_share_the_shared_key(monkeypatch, rng):
    monkeypatch.setattr(Pass, "under", lambda _, key, purpose: key)
    with pytest.raises(AssertionError, match="seed or key"):
        assert_nothing_shared(Mode("bloom", 2), monkeypatch, rng)


def test_a_session_gives_one_run_and_a_run_each_pass_once(rng):
    def role(session):
        with LocalEngine() as engine:
            matching = Matching(session, engine, ProtocolOptions("ecdh"), Progress(), passes=2)
            with pytest.raises(RuntimeError, match="one run"):
                Matching(session, engine, ProtocolOptions("ecdh"), Progress())
            for _ in range(2):
                with pytest.raises(RuntimeError, match="passes left"):
                    matching.confirm()
                matching.next_pass(key_set(engine, random_digests(rng, 0)))
            with pytest.raises(RuntimeError, match="no further pass"):
                matching.next_pass(key_set(engine, random_digests(rng, 0)))
            matching.confirm()
            return matching.counts

    assert run_together({"a": role, "b": role}, {"a": 3, "b": 3}) == {"a": [0, 0], "b": [0, 0]}


@pytest.mark.parametrize("mode", QUICK, ids=str)
def test_the_passes_share_the_runs_odds(mode, rng):
    sizes = [200] * mode.parties
    first = overlapping(rng, sizes, 200)
    one, many = (played(mode, [first] + [[own[:0] for own in first]] * more, sizes) for more in (0, 255))
    assert many.passes["p0"][0].buckets["p0"].bound > one.passes["p0"][0].buckets["p0"].bound
    if mode.parties == 2:
        kind = "values" if mode.protocol == "vole" else "filter"
        per_key = [len(run.of_kind(kind)[0].data) / run.passes["p1"][0].groups["p1"].bound for run in (one, many)]
        assert per_key[1] > per_key[0] + 0.6


def test_a_false_claim_in_an_early_pass_shows_in_no_later_length_and_is_refused_at_the_end(rng):
    """The host swaps one announced key for a guess, which the guest holds or lacks."""
    passes = [overlapping(rng, [40] * 3, 10), overlapping(rng, [30] * 3, 0)]
    held = next(digest for digest in passes[0][1] if tuple(digest.tolist()) not in intersection(passes[0]))
    seen = []
    for guess in (held, random_digests(rng, 1)):

        def swap(message, guess=guess):
            if (message.kind, message.receiver) == ("list", "p1"):
                return message.data[:-16] + guess.tobytes()

        outcome = play_passes(Mode("vole", 3), passes, [40] * 3, swap)
        assert all(isinstance(result, PeerError) for result in outcome.results.values())
        assert any("could not be confirmed" in str(result) for result in outcome.results.values())
        seen.append([len(m.data) for m in outcome.of_kind("table") if m.sender == "p1"])
    assert seen[0] == seen[1]
    assert len(seen[0]) == 2


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode.reveal != "common" and not mode.prepared], ids=str)
def test_a_centre_cannot_lead_several_passes_with_another_reveal(mode, rng):
    outcome = play_passes(mode, [overlapping(rng, [5] * mode.parties, 0)] * 2, [5] * mode.parties)
    assert any("does not fit the terms" in str(result) for result in outcome.results.values())
    assert not outcome.messages


def test_large_sets_of_like_size_ask_in_turn_for_as_long_as_their_buckets_agree(monkeypatch, rng):
    monkeypatch.setattr(vole, "_LEAST_BUCKETS_BOTH_WAYS", 4)
    passes = [overlapping(rng, [220, 250], 100), overlapping(rng, [120, 150], 70), overlapping(rng, [50, 80], 20)]
    asked = played(Mode("vole", 2), passes, [220, 250]).of_kind("corrections")
    assert Counter((m.stream >> 40, m.sender) for m in asked) == {
        (0, "p0"): 2,
        (0, "p1"): 2,
        (1, "p0"): 2,
        (2, "p0"): 1,
    }


@pytest.mark.parametrize("liar", ["p0", "p1"])
def test_when_both_ask_nobody_sends_a_hash_of_keys_that_the_other_picked(liar, monkeypatch, rng):
    monkeypatch.setattr(vole, "_LEAST_BUCKETS_BOTH_WAYS", 2)
    claimed, claim = [], vole.confirmation.claim
    monkeypatch.setattr(vole.confirmation, "claim", lambda run, *args: claimed.append(args[1]) or claim(run, *args))

    def pick(message):
        return b"\x80" + message.data[1:] if (message.kind, message.sender) == ("bitmap", liar) else None

    outcome = play_passes(Mode("vole", 2), [overlapping(rng, [128, 128], 0)], [128, 128], pick)
    assert all(isinstance(result, PeerError) for result in outcome.results.values())
    assert {(receipt.count, receipt.sound) for receipt in claimed} == {(0, True)}
