import numpy as np
import pytest
from nacl import bindings as sodium

from blindalign.crypto.vole import base_ot
from blindalign.errors import PeerError

SENDER, RECEIVER, CONTEXT = b"s" * 16, b"r" * 16, b"context"
CHOICES = np.array([0, 1, 1, 0, 1, 0, 0, 1])
OFFERED = base_ot.offer(SENDER)
CHOSEN = base_ot.choose(RECEIVER, OFFERED, CHOICES)

P = 2**255 - 19
ORDER_TWO = (P - 1).to_bytes(32, "little")
INVALID = {
    "identity": (1).to_bytes(32, "little"),
    "order two": ORDER_TWO,
    "order four": bytes(32),
    "off the curve": (2).to_bytes(32, "little"),
    "not reduced": (P + 3).to_bytes(32, "little"),
    "outside the group": sodium.crypto_core_ed25519_add(OFFERED, ORDER_TWO),
}


def test_the_receiver_gets_the_chosen_key_and_not_the_other():
    pairs = base_ot.sender_keys(SENDER, CONTEXT, CHOSEN)
    received = base_ot.receiver_keys(RECEIVER, CONTEXT, OFFERED, CHOSEN)
    assert np.array_equal(received, pairs[np.arange(len(CHOICES)), CHOICES])
    assert len(np.unique(pairs)) == pairs.size


def test_every_transfer_sends_a_point_of_its_own():
    assert len({CHOSEN[at : at + 32] for at in range(0, len(CHOSEN), 32)}) == len(CHOICES)


def test_one_point_gives_other_keys_at_another_index_or_in_another_run():
    keys = np.stack([base_ot.sender_keys(SENDER, context, CHOSEN[:32] * 3) for context in (CONTEXT, b"other")])
    assert len(np.unique(keys)) == keys.size


@pytest.mark.parametrize("name", INVALID)
def test_an_invalid_point_is_refused_by_both_sides(name):
    with pytest.raises(PeerError, match="invalid curve point"):
        base_ot.choose(RECEIVER, INVALID[name], CHOICES)
    with pytest.raises(PeerError, match="invalid curve point"):
        base_ot.sender_keys(SENDER, CONTEXT, CHOSEN[:-32] + INVALID[name])
