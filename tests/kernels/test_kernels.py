"""What a kernel takes and returns."""

import ctypes
import threading

import numpy as np
import pytest
from support.arrays import read_only

from blindalign.kernels import kernel


@kernel
def weighted(grid, weights, negate):
    total = 0.0
    for row in range(grid.shape[0]):
        for column in range(grid.shape[1]):
            total += grid[row, column] * (row + weights[0] * column) + weights[1]
    return -total if negate else total


@kernel
def echo(small, large, function):
    return small, large, function(small) > 2, np.float32(small)


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::-2, 1:], lambda a: read_only(a), np.uint8])
def test_arrays_of_any_layout_and_type_arrive_as_they_are(view):
    grid = view(np.arange(20).reshape(5, 4))
    rows, columns = np.indices(grid.shape)
    assert weighted(grid, (3, 0.5), True) == -(grid * (rows + 3 * columns) + 0.5).sum()


def test_numbers_keep_their_type_and_sign_in_both_directions():
    absolute = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(abs)
    assert echo(np.int8(-3), 2**64 - 1, absolute) == (-3, 2**64 - 1, True, -3.0)
    with pytest.raises(OverflowError):
        echo(1, 2**64, absolute)


def test_a_kernel_that_raises_or_would_allocate_fails_loudly():
    @kernel
    def positive(number):
        if number < 0:
            raise ValueError

    @kernel
    def allocating(size):
        return np.zeros(size).sum()

    assert positive(1) is None
    with pytest.raises(RuntimeError, match="positive"):
        positive(-1)
    with pytest.raises(Exception, match="zeros"):
        allocating(1)


def test_python_runs_while_a_kernel_does():
    @kernel
    def wait_for_python(flags, index):
        for turn in range(2 * 10**9):
            # As far as the compiler knows, this may write to the flag that is read next.
            flags[index] = turn + 1
            if flags[0]:
                return True
        return False

    flags, results = np.zeros(2, np.int64), []
    thread = threading.Thread(target=lambda: results.append(wait_for_python(flags, 1)))
    thread.start()
    while thread.is_alive() and not flags[1]:
        thread.join(0.01)
    flags[0] = 1
    thread.join()
    assert results == [True]
