"""The calls into ipp-crypto: against a stand-in with its C signatures on any CPU, and against the library itself."""

import ctypes
import random
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, c_int, c_uint32, c_uint64, c_void_p
from functools import cache
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from gmpy2 import powmod

from blindalign.crypto.native import fast
from blindalign.crypto.public_key import rsa, x25519
from blindalign.crypto.public_key.elements import to_numbers, to_rows
from blindalign.errors import Error, PeerError

SEED = bytes(range(16))
DIGESTS = np.random.default_rng(0).integers(0, 2**64, (17, 2), np.uint64)
PORTABLE, FAST = ["OpenSSL", "OpenSSL", "libsodium"], ["ipp-crypto"] * 3
EIGHT = POINTER(c_void_p * 8)
OK, MISMATCH, LOW_ORDER = 0, 1, 4
PUBLIC_METHOD, PRIVATE_METHOD, SCRATCH_BYTES = 1 << 40, 1 << 41, 5000
key_of = cache(rsa.generate)


class StandIn:
    """crypto_mb/rsa.h, x25519.h and cpu_features.h, as C functions that call Python."""

    def __init__(self):
        self.algorithms, self.status, self.is_wrong, self.calls = {1, 2, 4}, OK, False, 0
        rest = c_int, c_void_p, c_void_p
        self.library = SimpleNamespace(
            mbx_get_algo_info=CFUNCTYPE(c_uint64, c_int)(lambda algorithm: 8 * (algorithm in self.algorithms)),
            mbx_RSA_pub65537_Method=CFUNCTYPE(c_void_p, c_int)(lambda bits: PUBLIC_METHOD + bits),
            mbx_RSA_private_crt_Method=CFUNCTYPE(c_void_p, c_int)(lambda bits: PRIVATE_METHOD + bits),
            mbx_RSA_Method_BufSize=CFUNCTYPE(c_int, c_void_p)(lambda method: SCRATCH_BYTES),
            mbx_rsa_public_mb8=CFUNCTYPE(c_uint32, *[EIGHT] * 3, *rest)(self.public),
            mbx_rsa_private_crt_mb8=CFUNCTYPE(c_uint32, *[EIGHT] * 7, *rest)(self.private),
            mbx_x25519_mb8=CFUNCTYPE(c_uint32, *[EIGHT] * 3)(self.x25519),
        )

    def public(self, sources, targets, moduli, bits, method, scratch):
        lanes = zip(numbers(sources, bits, "big"), numbers(moduli, bits, "little"), strict=True)
        self.store(targets, [powmod(x, 65537, n).to_bytes(bits // 8) for x, n in lanes], scratch)
        return self.status if method == PUBLIC_METHOD + bits else MISMATCH

    def private(self, sources, targets, *rest):
        *key, bits, method, scratch = rest
        results = []
        lanes = zip(numbers(sources, bits, "big"), *(numbers(part, bits // 2, "little") for part in key), strict=True)
        for x, p, q, dp, dq, iq in lanes:
            xp, xq = powmod(x, dp, p), powmod(x, dq, q)
            results.append((xq + (xp - xq) * iq % p * q).to_bytes(bits // 8))
        self.store(targets, results, scratch)
        return self.status if method == PRIVATE_METHOD + bits else MISMATCH

    def x25519(self, shared_keys, private_keys, public_keys):
        results, status = [], self.status
        for lane, (private, public) in enumerate(zip(private_keys.contents, public_keys.contents, strict=True)):
            key = X25519PrivateKey.from_private_bytes(ctypes.string_at(private, 32))
            try:
                results.append(key.exchange(X25519PublicKey.from_public_bytes(ctypes.string_at(public, 32))))
            except ValueError:
                results.append(bytes(32))
                status |= LOW_ORDER << 4 * lane
        self.store(shared_keys, results)
        return status

    def store(self, targets, results, scratch=None):
        self.calls += 1
        if scratch:
            ctypes.memset(scratch, 0xAA, SCRATCH_BYTES)
        for lane, (target, result) in enumerate(zip(targets.contents, results, strict=True)):
            ctypes.memmove(target, result[::-1] if self.is_wrong and lane == 7 else result, len(result))


def numbers(pointers, bits, order):
    return [int.from_bytes(ctypes.string_at(pointer, bits // 8), order) for pointer in pointers.contents]


@pytest.fixture(autouse=True)
def fresh_choice(monkeypatch):
    monkeypatch.delenv("BLINDALIGN_FAST", raising=False)
    fast.usable.cache_clear()
    yield
    fast.usable.cache_clear()


@pytest.fixture
def stand_in(monkeypatch):
    stand_in = StandIn()
    monkeypatch.setattr(fast, "_library", lambda: stand_in.library)
    return stand_in


def backends():
    return [rsa.backend(2048), rsa.backend(3072), x25519.backend()]


def every_result(digests):
    results = [x25519.multiply(x25519.secret_scalar(SEED), x25519.hash_to_curve(digests))]
    for key in (key_of(2048), key_of(3072)):
        questions, unblinders = rsa.blind(key.public, digests, SEED)
        answers = rsa.sign_blinded(key, questions)
        results += [questions, answers, rsa.finish(key.public, digests, unblinders, answers)]
    return [(result.shape, result.tobytes()) for result in results]


def every_portable_result(digests, monkeypatch):
    monkeypatch.setenv("BLINDALIGN_FAST", "0")
    fast.usable.cache_clear()
    assert backends() == PORTABLE
    return every_result(digests)


@pytest.mark.parametrize("count", [0, 1, 8, 17])
def test_both_paths_give_the_same_bytes(stand_in, monkeypatch, count):
    assert backends() == FAST
    stand_in.calls = 0
    results = every_result(DIGESTS[:count])
    assert results == every_portable_result(DIGESTS[:count], monkeypatch)
    assert stand_in.calls == -(-count // 8) * 9


def test_each_algorithm_is_asked_about_separately(stand_in):
    stand_in.algorithms = {2}
    assert backends() == ["OpenSSL", "ipp-crypto", "libsodium"]


@pytest.mark.parametrize("fault", [{"is_wrong": True}, {"status": MISMATCH << 28}])
def test_a_library_that_fails_the_self_test_is_not_used(stand_in, fault):
    vars(stand_in).update(fault)
    assert backends() == PORTABLE


def test_a_later_failure_is_an_error(stand_in):
    assert backends() == FAST
    stand_in.status = MISMATCH << 12
    with pytest.raises(Error, match="BLINDALIGN_FAST=0"):
        rsa.evaluate(key_of(2048), DIGESTS)
    with pytest.raises(Error, match="BLINDALIGN_FAST=0"):
        x25519.multiply(x25519.secret_scalar(SEED), x25519.hash_to_curve(DIGESTS))


def test_a_low_order_point_is_the_peers_fault(stand_in):
    assert x25519.backend() == "ipp-crypto"
    points = x25519.hash_to_curve(DIGESTS)
    points[11] = 0
    with pytest.raises(PeerError):
        x25519.multiply(x25519.secret_scalar(SEED), points)


def test_without_the_extra_the_portable_path_runs(monkeypatch):
    monkeypatch.setattr(fast, "_LIBRARIES", [("no-such-package", "libcrypto_mb.so")])
    monkeypatch.setattr(fast, "_library", fast._library.__wrapped__)
    assert backends() == PORTABLE


def test_the_real_library_runs_exactly_where_it_serves_the_cpu(monkeypatch):
    expected = PORTABLE
    if any(metadata.distributions(name="ipp-crypto")):
        assert all(fast._address(name) for name in vars(StandIn().library))
        served = [fast._library().mbx_get_algo_info(algorithm) for algorithm in (1, 2, 4)]
        expected = ["ipp-crypto" if yes else portable for yes, portable in zip(served, PORTABLE, strict=True)]
    assert backends() == expected
    with ThreadPoolExecutor(3) as pool:
        every_result(DIGESTS[:0])  # Makes the keys.
        results = list(pool.map(every_result, [DIGESTS] * 3))
    assert results == [every_portable_result(DIGESTS, monkeypatch)] * 3


@pytest.fixture(params=["1", "0"], ids=["as this machine can", "portable"])
def each_path(request, monkeypatch):
    monkeypatch.setenv("BLINDALIGN_FAST", request.param)


@pytest.mark.parametrize("bits", [2048, 3072])
def test_extreme_numbers_are_signed_rightly_with_the_primes_in_either_order(each_path, bits):
    p, q, n = key_of(bits).p, key_of(bits).q, key_of(bits).public.modulus
    roots = [1, 2, p, q, p - 1, q + 1, n - p, n - q, n - 1, random.Random(0).randrange(n)]
    questions = to_rows([pow(root, 65537, n) for root in roots], bits // 8)
    for key in (rsa.PrivateKey(p, q), rsa.PrivateKey(q, p)):
        assert to_numbers(rsa.sign_blinded(key, questions)) == roots


def test_a_low_order_point_is_refused_in_every_lane(each_path):
    for place in range(len(DIGESTS)):
        points = x25519.hash_to_curve(DIGESTS)
        points[place] = to_rows([1], 32, "little")
        with pytest.raises(PeerError):
            x25519.multiply(x25519.secret_scalar(SEED), points)


def test_a_cpu_that_the_library_does_not_serve_never_reaches_its_arithmetic(stand_in):
    stand_in.algorithms = set()
    assert backends() == PORTABLE
    every_result(DIGESTS[:1])
    assert stand_in.calls == 0
