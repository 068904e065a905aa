import numpy as np
import pytest
from support.arrays import random_words, read_only

from blindalign.crypto.vole import ggm
from blindalign.crypto.vole.ggm import COLUMNS, DEPTH, LEAVES
from blindalign.errors import PeerError

CONTEXT = b"context"
DELTA = np.arange(COLUMNS, dtype=np.uint8) % LEAVES
KEYS = read_only(random_words(COLUMNS * DEPTH, 2, 2))
CHOSEN_KEYS = read_only(KEYS[np.arange(len(KEYS)), ggm.choices(DELTA)])


@pytest.fixture(scope="module")
def grown():
    return tuple(map(read_only, ggm.grow(bytes(16), CONTEXT, KEYS)))


def test_the_holder_gets_every_leaf_but_the_one_at_its_index(grown):
    seeds, message = grown
    held = ggm.puncture(CONTEXT, DELTA, CHOSEN_KEYS, message)
    assert message.shape == (ggm.MESSAGE_WORDS,)
    for column, delta in enumerate(DELTA):
        assert np.array_equal(held[column, 1:], seeds[column, np.arange(1, LEAVES) ^ delta])
    assert not np.isin(seeds[np.arange(COLUMNS), DELTA], np.append(held, message)).any()


def test_no_seed_repeats_within_a_run_or_between_runs(grown):
    seeds = np.stack([grown[0], ggm.grow(b"x" * 16, CONTEXT, KEYS)[0], ggm.grow(bytes(16), b"other", KEYS)[0]])
    assert len(np.unique(seeds)) == seeds.size


@pytest.mark.parametrize("level", range(DEPTH))
def test_a_tree_whose_opened_sum_was_altered_is_refused(grown, level):
    message, transfer = grown[1].copy(), 37 * DEPTH + level
    message[4 * transfer + 2 * int(ggm.choices(DELTA)[transfer])] ^= np.uint64(1)
    with pytest.raises(PeerError, match="not consistent"):
        ggm.puncture(CONTEXT, DELTA, CHOSEN_KEYS, message)


@pytest.mark.parametrize("word", [4 * COLUMNS * DEPTH, -5, -4, -1])
def test_altered_tags_are_refused(grown, word):
    message = grown[1].copy()
    message[word] ^= np.uint64(1)
    with pytest.raises(PeerError, match="not consistent"):
        ggm.puncture(CONTEXT, DELTA, CHOSEN_KEYS, message)


def test_trees_from_another_run_are_refused(grown):
    with pytest.raises(PeerError, match="not consistent"):
        ggm.puncture(b"other", DELTA, CHOSEN_KEYS, grown[1])
