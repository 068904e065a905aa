import numpy as np
import pytest
from support.arrays import random_words, read_only

from blindalign.crypto.vole import transfers
from blindalign.errors import PeerError

CONTEXT, SEED, COUNT = b"context", b"s" * 16, 768
BASE_KEYS = read_only(random_words(128, 2, 2))
SECRET, CHOICES = transfers.random_bits(b"a" * 16, 128), transfers.random_bits(b"b" * 16, COUNT)


def offered(message, context=CONTEXT):
    return transfers.offer(context, SECRET, BASE_KEYS[np.arange(128), SECRET], message)


def test_the_receiver_gets_the_chosen_key_and_not_the_other():
    keys, message = transfers.choose(SEED, CONTEXT, BASE_KEYS, CHOICES)
    pairs = offered(read_only(message))
    assert message.shape == (transfers.message_words(COUNT),)
    assert np.array_equal(keys, pairs[np.arange(COUNT), CHOICES])
    assert len(np.unique(pairs)) == pairs.size
    assert not np.isin(pairs[np.arange(COUNT), 1 - CHOICES], np.append(keys, message)).any()


def test_the_sums_of_the_choices_are_masked():
    sums = transfers.choose(SEED, CONTEXT, BASE_KEYS, np.zeros(COUNT, np.uint8))[1][-256::2] & np.uint64(1)
    assert 40 < sums.sum() < 88


def test_a_receiver_that_chooses_differently_within_words_is_refused(monkeypatch):
    """It flips bit j of word j, which would tell it bit j of the secret, and makes its sums as well as it can."""
    spread = transfers._spread

    def crooked(bits):
        words = spread(bits)
        words[:64, 0] ^= np.uint64(1) << np.arange(64, dtype=np.uint64)
        return words

    with monkeypatch.context() as patch:
        patch.setattr(transfers, "_spread", crooked)
        message = transfers.choose(SEED, CONTEXT, BASE_KEYS, CHOICES)[1]
    with pytest.raises(PeerError, match="failed the check"):
        offered(message)


@pytest.mark.parametrize("word", [0, 2 * COUNT + 1, -512, -257, -2])
def test_an_altered_message_or_one_from_another_run_is_refused(word):
    message = transfers.choose(SEED, CONTEXT, BASE_KEYS, CHOICES)[1]
    with pytest.raises(PeerError, match="failed the check"):
        offered(message, b"other")
    message[word] ^= np.uint64(1)
    with pytest.raises(PeerError, match="failed the check"):
        offered(message)
