from dataclasses import replace

import numpy as np
import pytest
from support.arrays import bits, gf2_product, gf2_rank, random_words, read_only

from blindalign.crypto import aes
from blindalign.crypto.vole import ggm, linear, oprf, planes
from blindalign.errors import PeerError

CONTEXT, SEED, CHALLENGE, BUCKET = b"context", b"s" * 16, b"c" * 16, 5
DIGESTS = read_only(random_words(900, 2))
ASKED, HELD = DIGESTS[:600], DIGESTS[300:]
SLOT = oprf.Slot(CONTEXT, BUCKET, len(ASKED))


@pytest.fixture(scope="module")
def sides():
    delta = (random_words(ggm.COLUMNS, seed=1) % ggm.LEAVES).astype(np.uint8)
    keys = random_words(ggm.COLUMNS * ggm.DEPTH, 2, 2, seed=2)
    seeds, message = ggm.grow(bytes(16), CONTEXT, keys)
    punctured = ggm.puncture(CONTEXT, delta, keys[np.arange(len(keys)), ggm.choices(delta)], message)
    return oprf.Pair(CONTEXT, seeds, np.zeros_like(delta)), oprf.Pair(CONTEXT, punctured, delta)


@pytest.fixture(scope="module")
def asked(sides):
    corrections, tables, _ = oprf.ask(sides[0], SLOT, ASKED, SEED)
    return read_only(corrections), tuple(map(read_only, tables))


def holder_words(holder, corrections, response, slot=SLOT):
    return oprf.holder_words(holder, slot, HELD, oprf.hold(holder, slot, corrections, CHALLENGE, response))


def test_q_is_t_xor_the_secret_map_of_p(sides, asked):
    holder, (corrections, (p, t)) = sides[1], asked
    secret = np.array(
        [[(mix & d).bit_count() % 2 for mix in row] for row, d in zip(holder.mixer, holder.delta, strict=True)]
    )
    matrix = gf2_product(linear.bch_generator(), secret)
    assert gf2_rank(matrix) == 64
    q = oprf.hold(holder, SLOT, corrections, CHALLENGE, oprf.respond((p, t), CHALLENGE))
    assert np.array_equal(bits(q ^ t), gf2_product(bits(p[:, 1:]), matrix))


def test_both_sides_agree_on_common_keys_and_on_no_others(sides, asked):
    (asker, holder), (corrections, tables) = sides, asked
    theirs = holder_words(holder, corrections, oprf.respond(tables, CHALLENGE))
    assert np.array_equal(oprf.ask(asker, SLOT, ASKED, SEED)[2][300:], theirs[:300])
    ours = oprf.holder_words(asker, SLOT, DIGESTS, tables[1])
    assert np.array_equal(ours[300:600], theirs[:300])
    # Nor does it help the asker to decode its table at keys that it did not encode.
    assert not np.isin(ours, theirs[300:]).any()


@pytest.mark.parametrize("bound", [1, 174, 175])
def test_tables_that_just_fit_their_lines_work(sides, bound):
    (asker, holder), slot = sides, replace(SLOT, bound=bound)
    corrections, tables, ours = oprf.ask(asker, slot, HELD[:bound], SEED)
    assert np.array_equal(ours, holder_words(holder, corrections, oprf.respond(tables, CHALLENGE), slot)[:bound])


@pytest.mark.parametrize("word", [0, 700, -oprf.EXTRA_WORDS - 1, -1])
def test_one_altered_bit_of_the_correction_planes_is_refused(sides, asked, word):
    holder, (corrections, tables) = sides[1], asked
    # A column whose delta is zero never reads its plane.
    for column in np.flatnonzero(holder.delta)[[0, 70, -1]].tolist():
        error = np.zeros((SLOT.words, 2), np.uint64)
        error[word, column // 64] = 1 << column % 64
        with pytest.raises(PeerError, match="consistency check"):
            holder_words(holder, corrections ^ planes.from_words(error), oprf.respond(tables, CHALLENGE))


def test_a_response_must_be_whole_and_for_this_challenge_and_bucket(sides, asked):
    holder, (corrections, tables) = sides[1], asked
    response = oprf.respond(tables, CHALLENGE)
    assert response.shape == oprf.RESPONSE_SHAPE
    cases = [(oprf.respond(tables, bytes(16)), BUCKET), (response, BUCKET + 1)]
    for place in ((0, 0), (31, 1), (63, 2)):
        cases.append((response.copy(), BUCKET))
        cases[-1][0][place] ^= np.uint64(1)
    for wrong, bucket in cases:
        with pytest.raises(PeerError, match="consistency check"):
            holder_words(holder, corrections, wrong, replace(SLOT, nonce=bucket))


def test_fresh_words_mask_the_response(sides, asked):
    p, other_p = asked[1][0], oprf.ask(sides[0], SLOT, ASKED, bytes(16))[1][0]
    masks = p[-oprf.EXTRA_WORDS :, 1]
    assert not np.isin(masks, other_p).any()
    unmasked = p.copy()
    unmasked[-oprf.EXTRA_WORDS :] = 0
    responses = [oprf.respond((table, asked[1][1]), CHALLENGE)[:, 0] for table in (p, unmasked)]
    assert np.array_equal(responses[0] ^ responses[1], masks)


def test_the_same_table_is_hidden_differently_in_each_bucket(sides, asked):
    neighbours = [oprf.ask(sides[0], replace(SLOT, nonce=BUCKET + step), ASKED, SEED)[0] for step in (1, 2)]
    codewords = planes.from_words(linear.apply(linear.byte_tables(linear.bch_generator()), asked[1][0][:, 1]))
    streams = np.stack([asked[0], *neighbours]) ^ codewords
    assert len(np.unique(streams)) == streams.size


def test_a_pair_never_shows_its_secrets(sides):
    assert repr(sides[1]) == "Pair(context=b'context')"


def test_the_final_hash_agrees_with_its_formula():
    words = read_only(random_words(len(DIGESTS), 2, seed=3))
    inner = aes.encrypt(SEED, words)
    assert np.array_equal(oprf.finish(SEED, DIGESTS, words), aes.encrypt(SEED, inner ^ DIGESTS) ^ inner)
