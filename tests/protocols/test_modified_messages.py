"""A wrong message ends the run with an error for all. It never gives a wrong result."""

from concurrent.futures import Future

import numpy as np
import pytest
from support.protocols import MODES, Mode, intersection, overlapping, play, random_digests

from blindalign.crypto.bloom import Shape
from blindalign.errors import PeerError
from blindalign.protocols import bloom, matching
from blindalign.protocols.steps import confirmation
from blindalign.protocols.two_party import vole


def replacing(kind, change):
    return lambda message: change(message.data) if message.kind == kind else None


def filled(byte):
    return lambda data: bytes([byte]) * len(data)


def flipped(data):
    return data[:-1] + bytes([data[-1] ^ 2])


def assert_stops(outcome, saying):
    assert all(isinstance(result, PeerError) for result in outcome.results.values()), outcome.results
    assert any(saying in str(result) for result in outcome.results.values()), outcome.results


VOLE, RSA, ECDH, BLOOM = (Mode(protocol, 2) for protocol in ("vole", "rsa", "ecdh", "bloom"))
COUNT = Mode("ecdh", 2, "count")
CASES = [
    (VOLE, "OT offer", filled(0), "p1 sent an invalid curve point"),
    (VOLE, "OT choices", filled(0), "p0 sent an invalid curve point"),
    (VOLE, "OT extension", filled(1), "p1 failed the check of its oblivious transfers"),
    (VOLE, "trees", flipped, "p0 sent seed trees"),
    (VOLE, "response", flipped, "p0 failed the consistency check"),
    (VOLE, "values", filled(255), "p1 sent a malformed list"),
    (VOLE, "bitmap", filled(255), "could not be confirmed"),
    (VOLE, "claim", flipped, "could not be confirmed"),
    (VOLE, "verdict", filled(2), "could not be confirmed"),
    (RSA, "modulus", lambda data: b"\0" + data[1:], "p0 sent an RSA key that does not have the agreed 2048 bits"),
    (RSA, "modulus", filled(255), "p0 sent an RSA modulus that has a small factor"),
    (RSA, "roots", flipped, "p0 could not prove"),
    (RSA, "questions", filled(255), "p1 sent an RSA value that is out of range"),
    (RSA, "answers", flipped, "p0 sent a wrong RSA signature"),
    (RSA, "filter", filled(255), "p0 sent a Bloom filter with too many bits"),
    (RSA, "filter", lambda data: data + b"\0", "p0"),
    (ECDH, "questions", filled(0), "p1 sent a value that is not a valid X25519 point"),
    (ECDH, "answers", filled(0), "p0 sent a value that is not a valid X25519 point"),
    (ECDH, "answers", lambda data: data[:-1], "p0"),
    (ECDH, "counts", filled(255), "p1 announced more common keys"),
    (ECDH, "list", flipped, "could not be confirmed"),
    (COUNT, "answers", lambda data: data[:32] * 2 + data[64:], "p0 gave two equal answers"),
    (COUNT, "number", filled(255), "p1 announced more common keys"),
    (COUNT, "number", filled(0), "could not be confirmed"),
    (BLOOM, "shared key", lambda data: data[1:] + data[:1], "was altered"),
    (BLOOM, "filter", filled(255), "p1 sent a Bloom filter with too many bits"),
    (BLOOM, "vouchers", filled(0), "could not be confirmed"),
    (BLOOM, "list", flipped, "could not be confirmed"),
    (Mode("vole", 3), "list", flipped, "could not be confirmed"),
    (Mode("vole", 3), "list", lambda data: data[:16] * 2 + data[32:], "could not be confirmed"),
]


@pytest.mark.parametrize(("mode", "kind", "change", "saying"), CASES, ids=[f"{c[0]}-{c[1]}" for c in CASES])
def test_a_wrong_message_stops_the_run(mode, kind, change, saying, rng):
    assert_stops(play(mode, overlapping(rng, [30] * mode.parties, 10), replacing(kind, change)), saying)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_random_damage_never_gives_parties_different_or_invented_keys(mode):
    rng = np.random.default_rng(MODES.index(mode))
    sets = overlapping(rng, [20] * mode.parties, 8, shared=4)
    for target in rng.choice(len(play(mode, sets).messages), 2, replace=False):
        countdown = iter(range(target, -1000, -1))

        def damage(message, countdown=countdown):
            if next(countdown) == 0:
                data = bytearray(message.data)
                data[rng.integers(len(data))] ^= 1 << rng.integers(8)
                return bytes(data)

        results = list(play(mode, sets, damage).results.values())
        if not all(isinstance(result, PeerError) for result in results):
            # Damage to a guest's own filter or table is as if it lacked a key, which no protocol can tell.
            assert all(result == results[-1] for result in results[mode.protocol == "bloom" :])
            assert results[-1] <= (len(intersection(sets)) if mode.reveal == "count" else intersection(sets))


def test_a_guest_that_claims_matches_that_it_lacks_is_told_nothing(rng):
    sets = overlapping(rng, [50, 30, 30], 10)
    outcome = play(Mode("vole", 3, "pairwise"), sets, replacing("bitmap", filled(0x55)))
    assert_stops(outcome, "could not be confirmed")
    assert not outcome.of_kind("list")


def test_a_coordinator_cannot_make_a_party_accept_too_many_keys(monkeypatch, rng):
    def say_yes_for_the_other(run, claimant):
        channel = run.channel(claimant)
        channel.receive("claim", 32)
        channel.send("verdict", b"\1")
        channel.send("vouchers", channel.receive("vouchers", 32))

    monkeypatch.setattr(bloom, "_survivors", lambda candidates, passed: (candidates, len(candidates)))
    monkeypatch.setattr(confirmation, "relay", say_yes_for_the_other)
    results = play(BLOOM, overlapping(rng, [30, 40], 5)).results
    assert "could not be confirmed with p1" in str(results["p0"])


def test_announcing_a_held_or_a_missing_digest_looks_the_same_until_the_verdict(rng):
    sets = overlapping(rng, [30] * 3, 10)
    for guess in (sets[1][0], random_digests(rng, 1)):
        outcome = play(Mode("vole", 3), sets, replacing("list", lambda data, guess=guess: data[:-16] + guess.tobytes()))
        assert_stops(outcome, "could not be confirmed")
        assert outcome.of_kind("claim")


@pytest.mark.parametrize("mode", [VOLE, RSA, ECDH, BLOOM], ids=str)
def test_a_forced_false_match_is_an_error(mode, monkeypatch, rng):
    monkeypatch.setattr(vole, "SECURITY_BITS", -6)
    monkeypatch.setattr(
        "blindalign.crypto.bloom.shape_for", lambda capacity, lookups: Shape(4 * 8 * (capacity // 16), 4)
    )
    assert_stops(play(mode, overlapping(rng, [8000 if mode == VOLE else 300] * 2, 10)), "could not be confirmed")


@pytest.mark.parametrize(
    "mode", [mode for mode in MODES if mode.parties == 3 and mode.protocol in ("vole", "ecdh")], ids=str
)
def test_a_host_cannot_give_two_guests_different_results(mode, monkeypatch, rng):
    """It drops a common key from one guest's list, and claims to each guest the result that this guest has."""
    sets, heard, check = overlapping(rng, [30] * 3, 10), {"p1": Future(), "p2": Future()}, confirmation.check

    def shorten(message):
        if (message.sender, message.receiver) == ("p0", "p2") and message.kind in ("counts", "list"):
            return (9).to_bytes(8, "little") if message.kind == "counts" else message.data[:-16]

    def settle(run, receipt):
        if run.me == "p0":
            for guest, result in heard.items():
                confirmation.claim(run, [guest], result.result())
        else:
            heard[run.me].set_result(receipt)
            check(run, "p0", receipt)

    monkeypatch.setattr(confirmation, "settle_with_centre", settle)
    assert_stops(play(mode, sets, shorten), "The result from p0 could not be confirmed with")

    heard.update(p1=Future(), p2=Future())
    monkeypatch.setattr(matching, "vouch", lambda *_: None)
    unvouched = play(mode, sets, shorten).results
    assert (len(unvouched["p1"]), len(unvouched["p2"])) == (10, 9)
