"""Jacobi symbols of many numbers, in a time that does not depend on them. `modular` says why this is not gmpy2's.

This is Bernstein and Yang's gcd in the variant that adds where they subtract, so that f and g stay positive and the
symbol (g | f) follows from their lowest bits. One step: if g is odd, (f, g) becomes (f, g + f) or, where a counter
says that f is the longer, (g, g + f); then g is halved. Once f is 1, the signs collected on the way are the symbol.
"""

import gmpy2
import numpy as np

from blindalign.crypto.public_key.elements import to_numbers
from blindalign.crypto.public_key.modular import LIMB_BITS, LIMB_MASK, Residues, constant, limb
from blindalign.kernels import kernel
from blindalign.kernels.simd import store

# Random numbers take about 3 steps a bit, give or take 0.1. No bound is proved, so gmpy2 takes any that need more.
STEPS_PER_BIT = 3.7
_U = np.uint64


def symbols(numbers: Residues) -> np.ndarray:
    """For each number 1, -1 or 0. Modulo a prime: a square, no square, or zero."""
    modulus = numbers.modulus
    # R is a square, so the Montgomery form has the same symbol.
    f, g = constant(modulus, modulus).repeat(len(numbers.limbs), axis=0), numbers.limbs.copy()
    flips = np.empty((len(g), 8), _U)
    _walk(f, g, int(STEPS_PER_BIT * modulus.bit_length()) // LIMB_BITS + 1, flips)
    results = 1 - (flips.reshape(-1)[: numbers.count] & _U(2)).astype(np.int8)
    unfinished = (f != constant(modulus, 1)).any(axis=1).reshape(-1)[: numbers.count]
    if unfinished.any():
        results[unfinished] = [gmpy2.jacobi(number, modulus) for number in to_numbers(numbers.rows()[unfinished])]
    return results


@kernel
def _walk(fs: np.ndarray, gs: np.ndarray, rounds: int, flips: np.ndarray) -> None:
    """Take 28 steps a round on (blocks, limbs, 8) numbers, in place. Bit 1 of `flips` says that the sign changed."""
    size, one, half = fs.shape[1], _U(1), _U(32)
    for block in range(len(fs)):
        at = block * size
        zero = limb(fs, at) & _U(0)
        counter, swaps, halvings = zero - one, zero, zero
        for _ in range(rounds):
            # The two lowest limbs decide the round's steps. These make 2^28 f and 2^28 g into sums of multiples of the
            # old f and g, whose two factors are kept in the halves of one word.
            f = limb(fs, at) + (limb(fs, at + 1) << _U(LIMB_BITS))
            g = limb(gs, at) + (limb(gs, at + 1) << _U(LIMB_BITS))
            to_f, to_g = zero + one, zero + (one << half)
            for _ in range(LIMB_BITS):
                odd = zero - (g & one)
                swap = odd & zero - (counter >> _U(63))
                swaps = swaps ^ swap & f & g  # Reciprocity: the sign changes if both are 3 modulo 4.
                f, g = f ^ (f ^ g) & swap, g + (f & odd) >> one
                to_f, to_g = (to_f ^ (to_f ^ to_g) & swap) << one, to_g + (to_f & odd)
                counter = (counter ^ swap) - one
                halvings = halvings ^ f  # Halving g changes the sign if bits 1 and 2 of f differ.
            f_f, f_g, g_f, g_g = to_f & _U(0xFFFFFFFF), to_f >> half, to_g & _U(0xFFFFFFFF), to_g >> half
            f, g = zero, zero
            for i in range(at, at + size):
                f = (f >> _U(LIMB_BITS)) + f_f * limb(fs, i) + f_g * limb(gs, i)
                g = (g >> _U(LIMB_BITS)) + g_f * limb(fs, i) + g_g * limb(gs, i)
                if i > at:
                    store(fs, 8 * (i - 1), f & LIMB_MASK)
                    store(gs, 8 * (i - 1), g & LIMB_MASK)
            store(fs, 8 * (at + size - 1), f >> _U(LIMB_BITS))
            store(gs, 8 * (at + size - 1), g >> _U(LIMB_BITS))
        store(flips, 8 * block, swaps ^ halvings ^ halvings >> one)
