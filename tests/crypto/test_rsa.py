import hashlib
import math
import pickle
from functools import cache

import gmpy2
import numpy as np
import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicNumbers
from support.arrays import random_words, read_only

from blindalign.crypto.public_key import elements, rsa
from blindalign.crypto.public_key.elements import split, to_numbers, to_rows
from blindalign.errors import Error, PeerError

SEED, TRANSCRIPT = bytes(range(16)), bytes(range(32))
key_of = cache(rsa.generate)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(elements, "CHUNK", 9)


@pytest.fixture
def key():
    return key_of(2048)


def random_digests(count):
    return read_only(random_words(count, 2))


@pytest.mark.parametrize(("bits", "count"), [(2048, 0), (2048, 1), (2048, 20), (3072, 10)])
def test_the_asker_gets_the_holders_values(bits, count):
    key, digests = key_of(bits), random_digests(count)
    public = rsa.accept(key.public.to_bytes(), bits, read_only(rsa.prove(key, TRANSCRIPT)), TRANSCRIPT)
    questions, unblinders = map(read_only, rsa.blind(public, digests, SEED))
    values = rsa.finish(public, digests, unblinders, read_only(rsa.sign_blinded(key, questions)))
    assert questions.shape == (count, bits // 8)
    assert values.shape == (count, 2)
    assert np.array_equal(values, rsa.evaluate(key, digests))


@pytest.mark.parametrize("bits", [2048, 3072])
def test_a_value_is_the_hash_of_a_standard_pss_signature_on_the_digest(bits):
    key, digests = key_of(bits), random_digests(10)
    questions, unblinders = rsa.blind(key.public, digests, SEED)
    answers = rsa.sign_blinded(key, questions)
    verifier = RSAPublicNumbers(65537, key.public.modulus).public_key()
    rows = zip(digests.tolist(), to_numbers(answers), to_numbers(unblinders), rsa.evaluate(key, digests), strict=True)
    for (high, low), answer, unblinder, value in rows:
        signature = int(answer * unblinder % key.public.modulus).to_bytes(bits // 8)
        pss = padding.PSS(padding.MGF1(hashes.SHA384()), salt_length=0)
        verifier.verify(signature, (high << 64 | low).to_bytes(16), pss, hashes.SHA384())
        assert value.astype(">u8").tobytes() == hashlib.sha256(b"blindalign v1 rsa value" + signature).digest()[:16]


def test_no_blinding_factor_serves_twice(key):
    same = np.repeat(random_digests(1), 30, axis=0)
    first, again, other = (split(rsa.blind(key.public, same, seed)[0]) for seed in (SEED, SEED, bytes(16)))
    assert first == again
    assert len({*first, *other}) == 60


def test_a_key_survives_storage_and_never_shows_its_primes(key):
    assert rsa.PrivateKey.from_bytes(key.to_bytes()) == key == pickle.loads(pickle.dumps(key))
    assert repr(key) == "PrivateKey()"


def test_a_modulus_of_another_size_is_refused(key):
    short = rsa.generate(1024)
    for modulus in (short.public.to_bytes(), short.public.to_bytes().rjust(256, b"\0"), b"\0" + key.public.to_bytes()):
        with pytest.raises(PeerError, match="2048 bits"):
            rsa.accept(modulus, 2048, rsa.prove(short, TRANSCRIPT), TRANSCRIPT)


@pytest.mark.parametrize("factor", [2, 3, 65537])
def test_a_modulus_with_a_small_factor_is_refused(key, factor):
    modulus = key.public.modulus // factor // factor * factor * factor
    with pytest.raises(PeerError, match="small factor"):
        rsa.accept(modulus.to_bytes(256), 2048, rsa.prove(key, TRANSCRIPT), TRANSCRIPT)


def test_a_modulus_under_which_blinding_leaks_has_no_proof(key):
    step = 2 * rsa.EXPONENT
    p = key.p // step * step + 1
    while not gmpy2.is_prime(p) or (p - 1) % rsa.EXPONENT**2 == 0:
        p += step
    public = rsa.PublicKey(p * key.q)
    # This exponent finds the root of every number that has one.
    best = pow(rsa.EXPONENT, -1, math.lcm((p - 1) // rsa.EXPONENT, (key.q - 1)))
    roots = [pow(number, best, public.modulus) for number in to_numbers(rsa._challenges(public, TRANSCRIPT))]
    with pytest.raises(PeerError, match="could not prove"):
        rsa.accept(public.to_bytes(), 2048, to_rows(roots, 256), TRANSCRIPT)


def test_a_proof_must_be_whole_and_for_this_run(key):
    proof = rsa.prove(key, TRANSCRIPT)
    for wrong in (rsa.prove(key, bytes(32)), proof[:7], proof[:0], proof[[0, 1, 2, 3, 4, 5, 6, 6]], proof[:, 1:]):
        with pytest.raises(PeerError):
            rsa.accept(key.public.to_bytes(), 2048, wrong, TRANSCRIPT)


def test_a_message_or_factor_that_shares_a_prime_with_the_modulus_stops_the_run(key):
    for message, factor in ((key.p, 5), (5, key.q), (5, 0)):
        with pytest.raises(PeerError, match="factor"):
            rsa.blind_encoded(key.public, to_rows([7, message], 256), to_rows([3, factor], 256))


def test_values_out_of_range_are_refused_on_both_sides(key):
    digests = random_digests(12)
    questions, unblinders = rsa.blind(key.public, digests, SEED)
    for number in (0, key.public.modulus, 2**2048 - 1):
        questions[-1] = to_rows([number], 256)
        with pytest.raises(PeerError, match="out of range"):
            rsa.sign_blinded(key, questions)
        with pytest.raises(PeerError, match="out of range"):
            rsa.finish(key.public, digests, unblinders, questions)


def test_every_signature_is_verified(key):
    digests = random_digests(12)
    questions, unblinders = rsa.blind(key.public, digests, SEED)
    answers = rsa.sign_blinded(key, questions)
    for row in range(12):
        wrong = answers.copy()
        wrong[row, -1] ^= 1
        with pytest.raises(PeerError, match="wrong RSA signature"):
            rsa.finish(key.public, digests, unblinders, wrong)
    with pytest.raises(PeerError, match="wrong number"):
        rsa.finish(key.public, digests, unblinders, answers[:-1])


def test_a_faulty_signature_is_never_returned(key):
    faulty = rsa.PrivateKey(key.p, key.q)
    p, q, dp, dq, q_inverse = key.crt
    vars(faulty)["crt"] = (p, q, dp ^ 2, dq, q_inverse)
    with pytest.raises(Error, match="failed its own check"):
        rsa.sign_blinded(faulty, rsa.blind(key.public, random_digests(1), SEED)[0])
