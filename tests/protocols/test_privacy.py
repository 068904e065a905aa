"""A leak passes every test of results. These read the messages, and each is shown to fail without its protection."""

from collections import Counter

import numpy as np
import pytest
from support.protocols import COORDINATOR, MODES, Mode, as_set, assert_right, intersection, overlapping, play

from blindalign.crypto import aes, okvs
from blindalign.crypto.public_key import rsa, x25519
from blindalign.crypto.public_key.elements import digest_bytes, split
from blindalign.crypto.vole import linear, oprf, planes
from blindalign.errors import InputError, PeerError
from blindalign.kernels import sorting
from blindalign.keysets import buckets
from blindalign.protocols import bloom
from blindalign.protocols.context import Scope
from blindalign.protocols.oprf import schemes

pytestmark = pytest.mark.usefixtures("small_buckets")


def recorded(mode, sets):
    outcome = play(mode, sets)
    assert_right(outcome, mode, sets)
    return outcome


def crowded(rng, sizes, common, shared=0):
    """Sets whose keys leave the last quarter of the buckets empty, and so crowd the others."""
    sets = overlapping(rng, sizes, common, shared)
    for digests in sets:
        digests[:, 1] = digests[:, 1] // np.uint64(4) * np.uint64(3)
    return sets


def holds_word(messages, digests):
    """Whether any half of any digest is in the messages, in either byte order."""
    sent = b"".join(message.data for message in messages)
    return any(word.to_bytes(8, order) in sent for pair in digests for word in pair for order in ("big", "little"))


def distinct_rows(array):
    return len(np.unique(array, axis=0)) == len(array)


@pytest.mark.parametrize("mode", MODES, ids=str)
def test_only_common_digests_are_sent_and_lengths_follow_from_sizes_alone(mode, rng):
    sizes = [150, 140, 130][: mode.parties]
    # Under `pairwise` each pair's overlap is part of the result. Otherwise it must not show.
    inputs = overlapping(rng, sizes, 40, 20), crowded(rng, sizes, 40, 20 if mode.reveal == "pairwise" else 3)
    lengths = []
    for sets in inputs:
        messages = recorded(mode, sets).messages
        public = intersection(sets) if mode.reveal != "count" and mode.protocol != "bloom" else set()
        assert not holds_word(messages, set.union(*map(as_set, sets)) - public)
        lengths.append(Counter((m.sender, m.receiver, m.stream, m.kind, len(m.data)) for m in messages))
    assert lengths[0] == lengths[1]


def test_the_search_for_digests_finds_the_announced_ones(rng):
    sets = overlapping(rng, [30] * 3, 1)
    assert holds_word(recorded(Mode("vole", 3), sets).messages, intersection(sets))


def assert_fresh_masks(monkeypatch, rng):
    """Over two runs with two guests and four buckets, no block of key stream, and no word of P, comes twice."""
    streams, words, ask = [], [], oprf.ask

    def spy(*args):
        corrections, (p, t), values = ask(*args)
        codewords = linear.apply(linear.byte_tables(linear.bch_generator()), p[:, 1])
        streams.append((corrections ^ planes.from_words(codewords)).reshape(-1, 2))
        words.append(p[:, 1:])
        return corrections, (p, t), values

    monkeypatch.setattr(oprf, "ask", spy)
    sets = overlapping(rng, [140] * 3, 50)
    for _ in range(2):
        recorded(Mode("vole", 3), sets)
    assert len(streams) == 16
    assert distinct_rows(np.concatenate(streams)), "key stream"
    assert distinct_rows(np.concatenate(words)), "free or extra words"


def test_no_two_buckets_pairs_or_runs_share_a_mask(monkeypatch, rng):
    assert_fresh_masks(monkeypatch, rng)


def test_that_fails_with_the_bucket_in_the_counters_low_bytes(monkeypatch, rng):
    blocks = aes.counter_blocks
    monkeypatch.setattr(aes, "counter_blocks", lambda words, nonce: blocks(words + 2 * nonce, 0)[2 * nonce :])
    with pytest.raises(AssertionError, match="key stream"):
        assert_fresh_masks(monkeypatch, rng)


def test_that_fails_when_guests_share_the_extra_words(monkeypatch, rng):
    seed = Scope.seed
    monkeypatch.setattr(Scope, "seed", lambda run, use, *parts: seed(run, use, *(parts[1:] if use == "P" else parts)))
    with pytest.raises(AssertionError, match="extra words"):
        assert_fresh_masks(monkeypatch, rng)


@pytest.mark.parametrize("sizes", [[10, 500], [10, 500, 100]])
def test_no_key_of_the_final_hash_serves_two_buckets_though_one_table_does(sizes, monkeypatch, rng):
    keys, finish = [], oprf.finish
    monkeypatch.setattr(oprf, "finish", lambda key, *args: keys.append(key) or finish(key, *args))
    outcome = recorded(Mode("vole", len(sizes)), overlapping(rng, sizes, 5))
    assert len(outcome.of_kind("corrections")) == len(sizes) - 1
    # Once at the asker and once at the holder, for each of eight buckets and each pair.
    assert list(Counter(keys).values()) == [2] * 8 * (len(sizes) - 1)


def assert_random_tables(rng):
    sets = overlapping(rng, [140] * 3, 50)
    tables = [message.data for _ in range(2) for message in recorded(Mode("vole", 3), sets).of_kind("table")]
    words = np.frombuffer(b"".join(tables), np.uint64)
    assert len(np.unique(words)) == len(words), "free words"
    assert abs(np.bitwise_count(words).mean() - 32) < 0.4


def test_a_guests_table_looks_random(rng):
    assert_random_tables(rng)


def test_that_fails_when_free_words_are_zero(monkeypatch, rng):
    encode = okvs.Rows.encode
    monkeypatch.setattr(okvs.Rows, "encode", lambda rows, values, noise: encode(rows, values, noise * 0))
    with pytest.raises(AssertionError, match="free words"):
        assert_random_tables(rng)


def assert_even_filters(mode, rng):
    filters = recorded(mode, crowded(rng, [1000 if mode.prepared else 250, 256], 40)).of_kind("filter")
    fills = [int(np.bitwise_count(np.frombuffer(message.data, np.uint8)).sum()) for message in filters]
    assert len(fills) > 3
    assert max(fills) < 1.1 * min(fills), "fill"


FILTERED = [mode for mode in MODES if mode.parties == 2 and mode.protocol != "vole"]


@pytest.mark.parametrize("mode", FILTERED, ids=str)
def test_a_filters_fill_does_not_show_its_buckets_size(mode, rng):
    assert_even_filters(mode, rng)


@pytest.mark.parametrize("mode", FILTERED, ids=str)
def test_that_fails_without_the_dummies(mode, monkeypatch, rng):
    pad = buckets.pad

    def repeat_one(*args):
        bucket = pad(*args)
        bucket.digests[len(bucket.rows) :] = bucket.digests[-1]
        return bucket

    monkeypatch.setattr(buckets, "pad", repeat_one)
    with pytest.raises(AssertionError, match="fill"):
        assert_even_filters(mode, rng)


def test_an_overflowing_bucket_stops_the_run_before_any_bucket_is_sent(rng):
    sets = overlapping(rng, [300, 300], 0)
    sets[1][:, 1] |= np.uint64(7 << 61)
    outcome = play(Mode("vole", 2), sets)
    assert isinstance(outcome.results["p1"], InputError)
    assert not [message for message in outcome.messages if message.sender == "p1" and message.stream >= 0]


def assert_altered_planes_get_no_answer(parties, rng):
    def alter(message):
        if (message.kind, message.stream) == ("corrections", 2):
            # One bit in each of eight columns, since a column whose part of delta is zero ignores its corrections.
            altered = np.frombuffer(message.data, np.uint64).copy()
            altered[:64:8] ^= np.uint64(1)
            return altered.tobytes()

    outcome = play(Mode("vole", parties), overlapping(rng, [100] + [120] * (parties - 1), 30), alter)
    assert not [m for m in outcome.messages if m.stream == 2 and m.kind in ("values", "table")], "answered"
    assert all(isinstance(result, PeerError) for result in outcome.results.values())
    assert any("p0 failed the consistency check" in str(result) for result in outcome.results.values())


@pytest.mark.parametrize("parties", [2, 3])
def test_an_asker_that_alters_its_planes_gets_no_answer(parties, rng):
    assert_altered_planes_get_no_answer(parties, rng)


def test_that_fails_without_the_consistency_check(monkeypatch, rng):
    monkeypatch.setattr(oprf, "_check_hash", lambda challenge, table: np.zeros((oprf.EXTRA_WORDS, 2), np.uint64))
    with pytest.raises(AssertionError, match="answered"):
        assert_altered_planes_get_no_answer(2, rng)


def assert_blinded(mode, rng):
    """No question is what anyone can compute from a guess, and none comes again in a second run."""
    sets = overlapping(rng, [40] * mode.parties, 10)
    every = np.concatenate(sets)
    guesses = rsa.encode(digest_bytes(every), 256) if mode.protocol == "rsa" else x25519.hash_to_curve(every)
    sent = b"".join(message.data for _ in range(2) for message in recorded(mode, sets).of_kind("questions"))
    questions = split(np.frombuffer(sent, np.uint8).reshape(-1, guesses.shape[1]))
    assert len(questions) >= 80
    assert not set(questions) & set(split(guesses)), "unblinded"
    assert len(set(questions)) == len(questions)


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode.protocol in ("rsa", "ecdh")], ids=str)
def test_questions_are_blinded(mode, rng):
    assert_blinded(mode, rng)


@pytest.mark.parametrize("protocol", ["rsa", "ecdh"])
def test_that_fails_without_the_blinding(protocol, monkeypatch, rng):
    def bare_message(self, digests, seed):
        return rsa.encode(digest_bytes(digests), 256), np.tile(np.arange(256) == 255, (len(digests), 1)).view(np.uint8)

    monkeypatch.setattr(schemes.RsaBlinder, "blind", bare_message)
    monkeypatch.setattr(schemes.CurveBlinder, "blind", lambda _, digests, seed: (x25519.hash_to_curve(digests), None))
    monkeypatch.setattr(schemes.CurveBlinder, "finish", lambda _, digests, none, got: x25519.values(got, digests))
    with pytest.raises(AssertionError, match="unblinded"):
        assert_blinded(Mode(protocol, 2), rng)


def test_no_point_sent_lies_on_the_twist(rng):
    outcome, prime = recorded(Mode("ecdh", 2), overlapping(rng, [60, 60], 10)), 2**255 - 19
    sent = b"".join(message.data for message in outcome.of_kind("questions") + outcome.of_kind("answers"))
    points = [int.from_bytes(sent[at : at + 32], "little") for at in range(0, len(sent), 32)]
    assert len(points) == 120
    assert all(pow(u**3 + 486662 * u**2 + u, prime // 2, prime) == 1 for u in points)


def test_under_count_an_answers_position_says_nothing_of_its_questions(rng):
    outcome = recorded(Mode("ecdh", 2, "count"), overlapping(rng, [50, 900], 25))
    questions, answers = (
        np.frombuffer(b"".join(message.data for message in outcome.of_kind(kind)), np.uint8).reshape(-1, 32)
        for kind in ("questions", "answers")
    )
    host = outcome.passes["p0"][0]
    true_answers = schemes.new_key(host.options, host.seed("key")).answer(questions)
    # The order follows from the set of answers alone, across all messages.
    assert np.array_equal(answers.view(np.uint64), sorting.sort(true_answers.view(np.uint64), 1))
    assert np.array_equal(questions.view(np.uint64), sorting.sort(questions.view(np.uint64), 1))
    places = list(map(split(answers).index, split(true_answers)))
    assert abs(np.corrcoef(places, range(900))[0, 1]) < 0.2


@pytest.mark.parametrize("parties", [2, 3])
def test_a_questions_position_says_nothing_of_its_keys_rank(parties, rng):
    """A modified holder can learn a common key's position, and ranks would show the gaps that hold other keys."""
    sets = overlapping(rng, [60] * parties, 10)
    outcome = recorded(Mode("ecdh", parties), sets)
    first = outcome.of_kind("questions")[0]
    sent = [m for m in outcome.of_kind("questions") if m.receiver == first.receiver]
    questions = split(
        np.frombuffer(b"".join(m.data for m in sorted(sent, key=lambda m: m.stream)), "u1").reshape(-1, 32)
    )
    ranked = sorting.sort(sets[int(first.sender[1:])], 1)
    (pass_,) = outcome.passes[first.sender]
    blinded, _ = schemes.meet(pass_, first.receiver)(pass_).blind(ranked, b"")
    assert abs(np.corrcoef(list(map(questions.index, split(blinded))), range(60))[0, 1]) < 0.7


def test_matched_values_return_in_an_order_that_tells_nothing(rng):
    outcome = recorded(Mode("ecdh", 2), overlapping(rng, [60, 60], 30))
    values = np.frombuffer(b"".join(message.data for message in outcome.of_kind("list")), np.uint64)[::2].tolist()
    assert len(values) == 30
    assert values == sorted(values)


@pytest.mark.parametrize("reveal", ["common", "count"])
def test_the_coordinator_sees_no_digest_or_key_and_hands_out_no_filter(reveal, monkeypatch, rng):
    keys, agree = [], bloom._agree_on_key
    monkeypatch.setattr(bloom, "_agree_on_key", lambda run: keys.append(agree(run)) or keys[-1])
    sets = overlapping(rng, [150, 140, 160], 40, shared=20)
    outcome = recorded(Mode("bloom", 3, reveal), sets)
    inward = [message for message in outcome.messages if message.receiver == COORDINATOR]
    outward = [message for message in outcome.messages if message.sender == COORDINATOR]
    assert not holds_word(inward, set.union(*map(as_set, sets)))
    assert not any(key in message.data for key in keys for message in inward)
    result = {"number"} if reveal == "count" else {"counts", "list"}
    assert {message.kind for message in outward} == {"shared key", "claim", "verdict", "vouchers", *result}
    assert sum(len(message.data) for message in outward) < 3 * (40 * 16 + 256)
    for message in outcome.of_kind("candidates"):
        tags = np.frombuffer(message.data, np.uint64)[1::2]
        assert (tags[1:] >= tags[:-1]).all()


@pytest.mark.parametrize("protocol", ["vole", "ecdh"])
def test_no_message_of_one_run_comes_again_in_the_next(protocol, rng):
    sets = overlapping(rng, [100, 100], 30)
    first, second = ({m.data for m in recorded(Mode(protocol, 2), sets).messages if len(m.data) >= 24} for _ in "12")
    assert first
    assert not first & second
