import numpy as np
import pytest
from support.arrays import bits, random_words, read_only

from blindalign.crypto.elias_fano import Code, first_bytes, from_first_bytes
from blindalign.errors import PeerError

FILLINGS = {
    "random": lambda count: random_words(count, 2),
    "equal neighbours": lambda count: random_words(3, 2)[np.arange(count) % 3],
    "lowest": lambda count: np.zeros((count, 2), np.uint64),
    "highest": lambda count: np.full((count, 2), 2**64 - 1, np.uint64),
}


@pytest.mark.parametrize("filling", FILLINGS)
@pytest.mark.parametrize(("count", "kept"), [(1, 40), (2, 52), (64, 70), (65, 72), (1001, 77), (1000, 83), (1000, 110)])
def test_any_values_come_back_cut_and_in_the_stated_order_from_the_same_length(count, kept, filling):
    code, values = Code(count, kept), read_only(FILLINGS[filling](count))
    data, order = code.encode(values)
    assert (data.dtype, data.shape) == (np.uint8, (code.nbytes,))
    assert sorted(order) == list(range(count))
    assert np.array_equal(code.decode(read_only(data)), code.cut(values)[order])
    assert kept <= bits(code.cut(FILLINGS["highest"](1))).sum() < kept + 8


def test_the_bytes_say_nothing_of_the_order_that_the_values_came_in():
    code, values = Code(500, 60), random_words(500, 2)
    assert np.array_equal(code.encode(values)[0], code.encode(values[::-1])[0])


def test_eighty_bits_take_little_more_than_eight_bytes():
    assert Code(2**16, 80).nbytes <= 8.25 * 2**16


def test_a_malformed_list_is_refused():
    code = Code(100, 60)
    data = code.encode(random_words(100, 2))[0]
    unary, low = np.unpackbits(data[: code.unary_bytes]), data[code.unary_bytes :]
    one_more, one_fewer = unary.copy(), unary.copy()
    one_more[unary.argmin()], one_fewer[unary.argmax()] = 1, 0
    beyond_the_range = np.sort(unary)
    wrong_gaps = [np.append(np.packbits(gaps), low) for gaps in (one_more, one_fewer, beyond_the_range)]
    for wrong in (data[:0], data[:-1], np.append(data, data[:1]), *wrong_gaps):
        with pytest.raises(PeerError, match="malformed"):
            code.decode(wrong)


@pytest.mark.parametrize("width", [1, 8, 9, 16])
def test_first_bytes_travel_and_the_rest_come_back_as_zeros(width):
    values = random_words(7, 2)
    heads = [value.tobytes()[:width] for value in values]
    assert first_bytes(values, width).tobytes() == b"".join(heads)
    assert from_first_bytes(first_bytes(values, width), width).tobytes() == b"".join(h.ljust(16, b"\0") for h in heads)


@pytest.mark.parametrize(("count", "kept"), [(1, 40), (65, 72), (1000, 77), (1000, 110)])
@pytest.mark.parametrize("crowded", [False, True])
def test_finding_agrees_with_a_set(count, kept, crowded):
    code, values = Code(count, kept), random_words(2 * count, 2)
    if crowded:
        values[:, 1] |= np.uint64(2**64 - 2**55)
    data, order = code.encode(values[:count])
    near = [values[:count] ^ np.array(flip, np.uint64) for flip in ([1, 0], [0, 2**63])]
    sought = np.concatenate([values[count // 2 :], *near, np.zeros((1, 2), np.uint64)])
    found, places = code.find(read_only(sought), data)
    assert np.flatnonzero(found).tolist() == list(range(count - count // 2))
    assert sorted(order[places]) == list(range(count // 2, count))
