"""Arithmetic on many numbers modulo one odd number, eight at a time and without the GIL.

Numbers are in Montgomery form, x * R, fully reduced, in limbs of 28 bits with the lowest first. An array of them has
the shape (blocks, limbs, 8). The last number also fills the spare places, so that those behave like any other.

Why not gmpy2: it takes one number a call, holds the GIL so that threads cannot share the work, and its time depends on
the numbers. With this and `jacobi`, mapping a key to the curve takes 17,000 instructions (AVX2), against its 34,000.
"""

from dataclasses import dataclass, field
from functools import lru_cache

import gmpy2
import numpy as np

from blindalign.crypto.public_key.elements import ByteOrder, to_numbers, to_rows
from blindalign.kernels import kernel, step
from blindalign.kernels.simd import load8, store

LIMB_BITS = 28
LIMB_MASK = np.uint64((1 << LIMB_BITS) - 1)

_PAIR_BYTES = 7  # Two limbs.
_MOST_LIMBS = 126  # Twice as many products of two limbs, and a carry, fit in a word.
_U = np.uint64


@dataclass(frozen=True)
class Residues:
    """`count` numbers modulo `modulus`. Make them with `of`, and turn them back into bytes with `rows`."""

    modulus: int = field(repr=False)
    count: int
    limbs: np.ndarray = field(repr=False)

    @classmethod
    def of(cls, modulus: int, rows: np.ndarray, order: ByteOrder = "big") -> "Residues":
        """The numbers in (n, width) bytes, which may exceed the modulus."""
        limbs = _to_limbs(rows[:, ::-1] if order == "big" else rows)
        scale = pow(2, LIMB_BITS * (limbs.shape[1] + _limb_count(modulus)), modulus)
        return cls(modulus, len(rows), _product(modulus, limbs, constant(modulus, scale)))

    def rows(self, order: ByteOrder = "big") -> np.ndarray:
        """(n, width) bytes, as wide as the modulus."""
        return self._plain_product(constant(self.modulus, 1), order)

    def times_rows(self, rows: np.ndarray) -> np.ndarray:
        """The products with big-endian rows that are as wide as the modulus, as such rows. R cancels by itself."""
        limbs = _to_limbs(rows[:, ::-1])
        if limbs.shape != self.limbs.shape:
            raise ValueError("rows of another width or count")
        return self._plain_product(limbs, "big")

    def times(self, factor: "Residues | int", plus: "Residues | int" = 0) -> "Residues":
        """self * factor + plus, number by number."""
        product = _product(self.modulus, self.limbs, self._operand(factor), self._operand(plus))
        return Residues(self.modulus, self.count, product)

    def inverses(self) -> "Residues":
        """Three products each. ZeroDivisionError if any number has no inverse."""
        return Residues(self.modulus, self.count, _invert(self.modulus, self.limbs))

    def _plain_product(self, plain: np.ndarray, order: ByteOrder) -> np.ndarray:
        rows = _from_limbs(_product(self.modulus, self.limbs, plain))
        rows = rows[: self.count, : -(-self.modulus.bit_length() // 8)]
        return np.ascontiguousarray(rows[:, ::-1] if order == "big" else rows)

    def _operand(self, other: "Residues | int") -> np.ndarray:
        if isinstance(other, int):
            return constant(self.modulus, (other << LIMB_BITS * self.limbs.shape[1]) % self.modulus)
        if (other.modulus, other.count) != (self.modulus, self.count):
            raise ValueError("residues of another modulus or count")
        return other.limbs


def constant(modulus: int, number: int) -> np.ndarray:
    """One block with the limbs of `number`, as it is, in all eight places."""
    limbs = [number >> LIMB_BITS * index & (1 << LIMB_BITS) - 1 for index in range(_limb_count(modulus))]
    return np.array(limbs, _U).repeat(8).reshape(1, -1, 8)


def _limb_count(modulus: int) -> int:
    """Even, so that R is a square, and enough for three times the modulus."""
    return 2 * -(-(modulus.bit_length() + 2) // (2 * LIMB_BITS))


def _to_limbs(rows: np.ndarray) -> np.ndarray:
    count, width = rows.shape
    blocks, pairs = -(-count // 8), -(-width // _PAIR_BYTES)
    padded = np.zeros((8 * blocks, _PAIR_BYTES * pairs + 1), np.uint8)
    padded[:count, :width], padded[count:, :width] = rows, rows[-1:]
    words = np.ndarray((blocks, pairs, 8), "<u8", padded, strides=(8 * padded.shape[1], _PAIR_BYTES, padded.shape[1]))
    limbs = np.empty((blocks, 2 * pairs, 8), _U)
    limbs[:, ::2], limbs[:, 1::2] = words, words >> _U(LIMB_BITS)
    limbs &= LIMB_MASK
    return limbs


def _from_limbs(limbs: np.ndarray) -> np.ndarray:
    pairs = np.ascontiguousarray((limbs[:, ::2] | limbs[:, 1::2] << _U(LIMB_BITS)).transpose(0, 2, 1))
    heads = np.ndarray(pairs.size, f"V{_PAIR_BYTES}", pairs, strides=8)
    return heads.copy().view(np.uint8).reshape(-1, _PAIR_BYTES * pairs.shape[2])


def _invert(modulus: int, limbs: np.ndarray) -> np.ndarray:
    """1/a = b / (a b), with a from the first half and b from the second. An odd middle block is in both."""
    if len(limbs) <= 1:
        rows, r_squared = _from_limbs(limbs), 1 << 2 * LIMB_BITS * limbs.shape[1]
        inverses = [gmpy2.invert(number, modulus) * r_squared % modulus for number in to_numbers(rows, "little")]
        return _to_limbs(to_rows(inverses, rows.shape[1], "little"))
    first, second = limbs[: -(len(limbs) // 2)], limbs[len(limbs) // 2 :]
    both = _invert(modulus, _product(modulus, first, second))
    return np.concatenate([_product(modulus, both, second)[: len(limbs) // 2], _product(modulus, both, first)])


def _product(modulus: int, a: np.ndarray, b: np.ndarray, c: np.ndarray | None = None) -> np.ndarray:
    n, minus_inverse = _prepared(modulus)
    if max(a.shape[1], n.shape[1]) > _MOST_LIMBS:
        raise ValueError("numbers too wide")
    results = np.empty((len(a), n.shape[1], 8), _U)
    scratch = np.empty((max(a.shape[1], n.shape[1]), 8), _U)
    _multiply_add(a, b, np.zeros_like(n) if c is None else c, n, minus_inverse, scratch, results)
    return results


@lru_cache(16)
def _prepared(modulus: int) -> tuple[np.ndarray, int]:
    return constant(modulus, modulus), pow(-modulus, -1, 1 << LIMB_BITS)


@step
def limb(array: np.ndarray, index: int) -> np.ndarray:
    """Eight limbs. The mask changes nothing, but lets LLVM use its cheap 32-bit multiplication."""
    return load8(array, 8 * index) & _U(0xFFFFFFFF)


@kernel
def _multiply_add(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, n: np.ndarray, minus_inverse: int, m: np.ndarray, results: np.ndarray
) -> None:
    """(a b + m n) / 2^(28 * a's limbs) + c, modulo n, with the m that makes the division exact (Montgomery).

    c is below n, and so is a or b. Each of b and c has one block or as many as a.
    No branch or index depends on a number.
    """
    wide, size, zero = a.shape[1], n.shape[1], limb(n, 0) & _U(0)
    for block in range(len(a)):
        at_a, at_b, at_c, at = block * wide, block % len(b) * size, block % len(c) * size, block * size
        total = zero
        for column in range(wide + size):
            if column < wide:
                store(m, 8 * column, zero)
            for i in range(max(0, column - size + 1), min(column + 1, wide)):
                total = total + (limb(a, at_a + i) * limb(b, at_b + column - i) + limb(m, i) * limb(n, column - i))
            if column < wide:
                digit = (total & LIMB_MASK) * (_U(minus_inverse) & LIMB_MASK) & LIMB_MASK
                store(m, 8 * column, digit)
                total = total + digit * limb(n, 0)
            else:
                total = total + limb(c, at_c + column - wide)
                store(results, 8 * (at + column - wide), total & LIMB_MASK)
            total = total >> _U(LIMB_BITS)
        # The sum is below 3n. Twice, subtract n unless that borrows.
        for _ in range(2):
            borrow = zero
            for i in range(size):
                difference = limb(results, at + i) - limb(n, i) - borrow
                store(m, 8 * i, difference & LIMB_MASK)
                borrow = difference >> _U(63)
            for i in range(size):
                store(results, 8 * (at + i), limb(m, i) ^ (limb(m, i) ^ limb(results, at + i)) & zero - borrow)
