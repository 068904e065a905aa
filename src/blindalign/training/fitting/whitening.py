"""Finds combinations of the features that are uncorrelated and of size 1, in which least squares is solved at once.

Without this, two nearly equal columns, such as the start and the end of a call in epoch seconds, hide their difference
in a direction so flat that no gradient shows it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from blindalign.training.columns.pooling import Pool

#: The products of features take memory and time that grow with the square of their number.
MOST_WHITENED = 2000
#: A direction of a smaller mean square is lost in the rounding of the products. It is stretched as if it had this one
#: and measured again. If it is still smaller then, the features depend on each other exactly, and it is dropped.
_FAINTEST = 1e-11


@dataclass(frozen=True)
class Basis:
    """Weights of the features, and last the intercept, are `forward @ coordinates`. `backward` undoes that."""

    forward: np.ndarray
    backward: np.ndarray


def whiten(blocks: Sequence[np.ndarray], width: int, rows: int, pool: Pool) -> Basis:
    """`blocks` are this party's rows of `width` scaled features, and `rows` is the pooled number."""
    size = width + 1
    forward = backward = np.eye(size)
    for again in (False, True):
        products = np.zeros((size, size))
        for block in blocks:
            if again:
                combined = block @ forward[:-1] + forward[-1]
                products += combined.T @ combined
            else:
                products[:-1, :-1] += block.T @ block
                products[-1] += [*block.sum(axis=0), len(block)]
        found = pool.derive(products[np.tril_indices(size)] / rows, lambda total: _axes(total, size), size * (size + 1))
        squares, axes = found[:size], found[size:].reshape(size, size)
        sizes = np.sqrt(np.maximum(squares, _FAINTEST))
        forward, backward = forward @ axes / sizes, sizes[:, None] * axes.T @ backward
        if (clear := squares > _FAINTEST).all():
            break
    # Of all the weights that fit equally well, keep those without a part along the dropped directions: the smallest.
    dropped, _ = np.linalg.qr(forward[:, ~clear])
    forward = forward * clear
    return Basis(forward - dropped @ (dropped.T @ forward), backward * clear[:, None])


def _axes(lower_half: np.ndarray, size: int) -> np.ndarray:
    products = np.zeros((size, size))
    products[np.tril_indices(size)] = lower_half
    return np.concatenate(np.linalg.eigh(products), axis=None)
