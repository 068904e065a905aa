import random

import gmpy2
import numpy as np
import pytest

from blindalign.crypto.public_key import jacobi
from blindalign.crypto.public_key.elements import are_below, to_numbers, to_rows
from blindalign.crypto.public_key.modular import Residues

P = 2**255 - 19
# Limbs of all ones make the largest sums. 2^278 - 1 leaves the least room in its limbs.
MODULI = [P, 2**278 - 1, 2**2047 + 1, 2**2048 - 1, 2**3072 - 1, random.Random(0).getrandbits(2048) | 2**2047 | 1]
every_modulus = pytest.mark.parametrize("modulus", MODULI, ids=range(len(MODULI)))


def width(modulus):
    return -(-modulus.bit_length() // 8)


def residues(modulus, numbers):
    return Residues.of(modulus, to_rows(numbers, width(modulus)))


def drawn(modulus, count, seed=1):
    rng = random.Random(seed)
    return [rng.randrange(modulus) for _ in range(count)]


@every_modulus
@pytest.mark.parametrize("order", ["big", "little"])
@pytest.mark.parametrize("extra", [-9, 0, 16])
def test_numbers_of_any_width_are_reduced(modulus, order, extra):
    size = width(modulus) + extra
    numbers = [0, 1, modulus % 256**size, 256**size - 1, *drawn(256**size, 7)]
    rows = Residues.of(modulus, to_rows(numbers, size, order), order).rows(order)
    assert rows.shape == (11, width(modulus))
    assert to_numbers(rows, order) == [number % modulus for number in numbers]


@every_modulus
def test_products_agree_with_pythons_integers(modulus):
    edges = [0, 1, modulus - 1, modulus // 2, *drawn(modulus, 3)]
    triples = [(a, b, c) for a in edges for b in edges for c in edges]
    a, b, c = (residues(modulus, column) for column in zip(*triples, strict=True))
    assert to_numbers(a.times(b, plus=c).rows()) == [(a * b + c) % modulus for a, b, c in triples]
    assert to_numbers(a.times(-7, plus=-1).rows()) == [(-7 * a - 1) % modulus for a, _, _ in triples]
    assert to_numbers(a.times_rows(b.rows())) == [a * b % modulus for a, b, _ in triples]


@pytest.mark.parametrize("count", [0, 1, 8, 9, 24, 53, 200])
def test_every_number_is_inverted(count):
    numbers = drawn(P, count)
    assert to_numbers(residues(P, numbers).inverses().rows()) == [pow(number, -1, P) for number in numbers]


def test_one_number_without_an_inverse_is_noticed_wherever_it_stands():
    for place in range(37):
        with pytest.raises(ZeroDivisionError):
            residues(2**278 - 1, [3 if index == place else 2 for index in range(37)]).inverses()


def test_operands_that_do_not_fit_are_refused():
    nine = residues(P, [1] * 9)
    for other in (residues(P, [1] * 17), residues(2**2048 - 1, [1] * 9)):
        with pytest.raises(ValueError, match="another"):
            nine.times(other)
        with pytest.raises(ValueError, match="another"):
            nine.times_rows(other.rows())
    with pytest.raises(ValueError, match="too wide"):
        residues(2**4096 - 1, [1])


@pytest.mark.parametrize("modulus", [P, 2**278 - 1, 2**127 - 1])
@pytest.mark.parametrize("steps", [3.0, jacobi.STEPS_PER_BIT], ids=["too few steps", "enough"])
def test_jacobi_symbols_agree_with_gmp(modulus, steps, monkeypatch):
    monkeypatch.setattr(jacobi, "STEPS_PER_BIT", steps)
    powers = [2**exponent for exponent in range(modulus.bit_length() - 1)]
    # The kernel sees a number times R, so these reach it as small numbers and powers of two.
    unscaled = pow(2, -28 * residues(modulus, [1]).limbs.shape[1], modulus)
    numbers = [sign * x * unscaled % modulus for x in (*range(50), *powers) for sign in (1, -1)] + drawn(modulus, 3001)
    assert jacobi.symbols(residues(modulus, numbers)).tolist() == [gmpy2.jacobi(x, modulus) for x in numbers]


def test_random_numbers_never_take_the_path_whose_time_varies(monkeypatch):
    monkeypatch.setattr(jacobi, "gmpy2", None)
    assert set(jacobi.symbols(residues(P, drawn(P, 20_000)))) == {1, -1}


@pytest.mark.parametrize("limit", [0x0100, 0x7F80, 0x8000, 0x80FF, 0xFF00])
def test_rows_compare_as_numbers_whatever_zero_or_high_bytes_they_hold(limit):
    for number in (0, 1, 0xFF, 0x7F00, 0x8000, 0xFFFF, limit - 1, limit, limit + 1):
        assert are_below(to_rows([0, number << 8], 3), limit << 8) == (number < limit)
    assert are_below(np.empty((0, 3), np.uint8), limit)
