"""Results are right without the mask, the public-key encryption and the switch, so each has a test of its own."""

import resource
import zlib

import numpy as np
import pytest
import tenseal.sealapi as seal

from blindalign.crypto import bfv
from blindalign.crypto.bfv import SLOTS, WIDE_PRIME, Damaged, Holder, Multiplier
from blindalign.errors import InputError

RANDOM = np.random.default_rng(1)


@pytest.fixture(scope="module")
def pair():
    holder = Holder(WIDE_PRIME)
    return holder, Multiplier(WIDE_PRIME, holder.public_key)


def drawn(prime=WIDE_PRIME):
    return RANDOM.integers(-prime // 2, prime // 2, SLOTS)


def product(multiplier, ciphertext, values):
    return multiplier.add_product(None, multiplier.operand(ciphertext), multiplier.factor(values))


def opened(holder, reply):
    return holder._loaded.load(seal.Ciphertext(), holder._scheme, holder._scheme.reply, reply)


def second_half(ciphertext):
    return np.array([ciphertext[SLOTS + place] for place in range(256)])


def with_checksum(body):
    return body + zlib.crc32(body).to_bytes(4, "little")


@pytest.mark.parametrize("prime", [WIDE_PRIME, *bfv.NARROW_PRIMES])
def test_the_shares_add_up_to_the_sum_of_products(prime):
    holder = Holder(prime)
    multiplier, total, expected = Multiplier(prime, holder.public_key), None, 0
    for u, v in ((drawn(prime), drawn(prime)), (drawn(prime), np.zeros(SLOTS, int)), (drawn(prime), drawn(prime))):
        ciphertext = holder.encrypt(u)
        total = multiplier.add_product(total, multiplier.operand(ciphertext), multiplier.factor(v))
        expected += u.astype(object) * v
    reply, mask = multiplier.reply(total)
    assert ((holder.decrypt(reply) - mask - expected) % prime == 0).all()
    assert [len(holder.public_key), len(ciphertext), len(reply)] == [bfv.KEY_BYTES, bfv.OPERAND_BYTES, bfv.REPLY_BYTES]


def test_keys_and_ciphertexts_are_fresh(pair):
    holder, values = pair[0], drawn()
    assert holder.public_key != Holder(WIDE_PRIME).public_key
    assert holder.encrypt(values)[-68:-4] != holder.encrypt(values)[-68:-4]


@pytest.mark.parametrize("factor", [0, 1])
def test_the_holder_decrypts_uniform_numbers_and_never_the_same(pair, factor):
    holder, multiplier = pair
    ciphertext = holder.encrypt(np.ones(SLOTS, int))
    first, second = (
        holder.decrypt(multiplier.reply(product(multiplier, ciphertext, np.full(SLOTS, factor)))[0]) for _ in range(2)
    )
    assert len(np.unique([first, second])) >= 2 * SLOTS - 1
    for part in (first * 16 // WIDE_PRIME, first % 16, (first - second) % WIDE_PRIME * 16 // WIDE_PRIME):
        assert np.abs(np.bincount(part, minlength=16) - SLOTS / 16).max() < 150


def test_masks_past_the_prime_are_drawn_again():
    prime = 2**20 + 2**19
    masks = np.concatenate([bfv._uniform(prime) for _ in range(4)])
    assert masks.max() < prime
    assert abs((masks < 2**19).mean() - 1 / 3) < 0.02


@pytest.mark.parametrize("factor", [drawn(), np.zeros(SLOTS, int)])
def test_the_holder_cannot_confirm_a_guess_of_the_factor(pair, factor):
    """It can repeat the product for a guess. Only the public-key encryption makes the second half differ from that."""
    holder, multiplier = pair
    ciphertext = holder.encrypt(drawn())
    seen = second_half(opened(holder, multiplier.reply(product(multiplier, ciphertext, factor))[0]))
    guess, expected = product(multiplier, ciphertext, factor), 0
    if guess is not None:
        holder._scheme.evaluator.transform_from_ntt_inplace(guess)
        holder._scheme.evaluator.mod_switch_to_inplace(guess, holder._scheme.context.last_parms_id())
        expected = second_half(guess)
    assert (np.abs(seen - expected) > 2**30).all()


def test_the_noise_shows_the_factor_before_the_switch_and_not_after(pair):
    holder, multiplier = pair
    ciphertext, before, after = holder.encrypt(drawn()), [], []
    for factor in (np.ones(SLOTS, int), drawn()):
        unswitched = product(multiplier, ciphertext, factor)
        holder._scheme.evaluator.transform_from_ntt_inplace(unswitched)
        before.append(holder._decryptor.invariant_noise_budget(unswitched))
        reply, _ = multiplier.reply(product(multiplier, ciphertext, factor))
        after.append(holder._decryptor.invariant_noise_budget(opened(holder, reply)))
    assert before[0] - before[1] > 40
    assert 6 <= min(after) <= max(after) <= min(after) + 1 <= 10


@pytest.mark.parametrize("prime", [WIDE_PRIME, bfv.NARROW_PRIMES[1]])
def test_the_exposure_is_no_less_than_the_noise_that_seal_measures(prime):
    holder = Holder(prime)
    multiplier, total = Multiplier(prime, holder.public_key), None
    for _ in range(16):
        operand = multiplier.operand(holder.encrypt(drawn(prime)))
        total = multiplier.add_product(total, operand, multiplier.factor(drawn(prime)))
    holder._scheme.evaluator.transform_from_ntt_inplace(total)
    largest_noise = 2.0**179 / prime / 2 ** holder._decryptor.invariant_noise_budget(total)
    # The largest of 8,192 coefficients is over four times their mean size.
    measured = SLOTS * largest_noise / 4 / 2**120
    assert measured / 1.2 <= bfv.exposure(prime, 16) <= 8 * measured


def damages(good):
    flipped = bytearray(good)
    flipped[len(good) // 3] ^= 1
    yield from (b"", good[:3], good[:-1], good + b"\0", bytes(flipped), bytes(len(good)), RANDOM.bytes(len(good)))
    yield from (with_checksum(good[:-12]), with_checksum(b"\xff" * 8 + good[8:-4]))


def test_damaged_keys_and_ciphertexts_are_refused(pair):
    holder, multiplier = pair
    for read, good in (
        (lambda key: Multiplier(WIDE_PRIME, key), holder.public_key),
        (multiplier.operand, holder.encrypt(drawn())),
        (holder.decrypt, multiplier.reply(None)[0]),
    ):
        for bad in damages(good):
            with pytest.raises(Damaged):
                read(bad)


def test_well_formed_nonsense_does_not_trouble_seal(pair):
    holder = pair[0]
    sizes = (bfv.KEY_BYTES, bfv.OPERAND_BYTES, bfv.REPLY_BYTES)
    key, operand, reply = (with_checksum(bytes(size - 4)) for size in sizes)
    multiplier = Multiplier(WIDE_PRIME, key)
    assert len(multiplier.reply(product(multiplier, operand, drawn()))[0]) == bfv.REPLY_BYTES
    assert not holder.decrypt(reply).any()
    with pytest.raises(Damaged):
        multiplier.reply(None)
    values = drawn()
    with pytest.raises(Damaged):
        total = product(multiplier, operand, values)
        multiplier.add_product(total, multiplier.operand(operand), multiplier.factor(-values))


def test_a_failed_write_is_this_machines_fault():
    holder, limits = bfv.Holder(bfv.WIDE_PRIME), resource.getrlimit(resource.RLIMIT_FSIZE)
    multiplier, values = bfv.Multiplier(bfv.WIDE_PRIME, holder.public_key), np.ones(bfv.SLOTS, np.int64)
    ciphertext = holder.encrypt(values)
    for step in (lambda: holder.encrypt(values), lambda: multiplier.operand(ciphertext)):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
        try:
            with pytest.raises(InputError, match="temporary file"):
                step()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_products_work_in_a_python_without_files_in_memory(monkeypatch):
    monkeypatch.delattr("os.memfd_create", raising=False)
    holder, values = bfv.Holder(bfv.WIDE_PRIME), np.arange(bfv.SLOTS)
    multiplier = bfv.Multiplier(bfv.WIDE_PRIME, holder.public_key)
    product = multiplier.add_product(None, multiplier.operand(holder.encrypt(values)), multiplier.factor(values))
    reply, mask = multiplier.reply(product)
    assert np.array_equal((holder.decrypt(reply) - mask) % bfv.WIDE_PRIME, values**2)
