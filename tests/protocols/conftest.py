import numpy as np
import pytest

from blindalign.keysets import buckets
from blindalign.protocols.oprf import blind
from blindalign.protocols.steps import lists
from blindalign.protocols.two_party import count


@pytest.fixture
def rng():
    return np.random.default_rng(2027)


@pytest.fixture
def small_buckets(monkeypatch):
    """Several buckets, chunks and messages from a few hundred keys."""
    monkeypatch.setattr(buckets, "MEAN_KEYS", 64)
    monkeypatch.setattr(blind, "CHUNK", 48)
    monkeypatch.setattr(count, "CHUNK", 48)
    monkeypatch.setattr(lists, "_MESSAGE_VALUES", 16)
