"""What crosses between the parties: how much it tells, and what becomes of a damaged message."""

from collections import Counter

import msgspec
import numpy as np
import pytest
from support.columns import attempt, labels_for, train

from blindalign.crypto import bfv
from blindalign.errors import PeerError
from blindalign.training.by_column.protocol import fitting, sigmoid

BULK = ("public key", "operand", "reply", "totals", "inner products")


def table(seed, shift=0.0, rows=600):
    random = np.random.default_rng(seed)
    columns = random.normal(size=(rows, 5))
    return columns[:, :2], columns[:, 2:], labels_for(columns.sum(axis=1) / 2 + shift, random)


def transcript(*arguments, **options):
    sent = {"bank": [], "telco": []}
    train(*arguments, **options, tap=lambda sender, _, __, kind, data: sent[sender].append((kind, data)))
    return sent


@pytest.mark.parametrize("model", ["logistic", "linear", "scorecard"])
def test_lengths_follow_from_the_numbers_of_rows_columns_bins_and_passes(model, monkeypatch):
    """Another label rate, a repeated column whose sum is skipped, and other values all give the same lengths."""
    monkeypatch.setattr(fitting, "MOST_PASSES", 2)
    monkeypatch.setattr(fitting, "_LINEAR_TOLERANCE", 1e-30)
    ours, theirs, labels = table(8, shift=-2)
    ours[:, 1], theirs[:, 2] = ours[:, 0], theirs[:, 0]
    first, second = (transcript(*each, model, 0.2) for each in (table(7), (ours, theirs, labels)))
    for sender, messages in first.items():
        shapes = [
            [(kind, len(data) * (kind in BULK)) for kind, data in each if kind != "operand"]
            for each in (messages, second[sender])
        ]
        assert shapes[0] == shapes[1]
        assert {len(data) for kind, data in messages + second[sender] if kind == "operand"} == {bfv.OPERAND_BYTES}
        assert max(len(data) for kind, data in messages if kind not in BULK) < 200


def test_the_number_of_operands_follows_from_the_announced_ranges():
    from blindalign.training.by_column.protocol.products import Layout

    sent = transcript(*table(7, rows=4000))
    taken = [msgspec.msgpack.decode(data)["scores"] for kind, data in sent["telco"] if kind == "Taken"][:-1]
    halves = [Layout.for_shares(2000, sigmoid.Expansion(**each, rows=4000, bits=20).terms) for each in taken]
    expected = sum(half.blocks * half.depth for half in halves) + (len(taken) + 1) * Layout.for_sums(4000, 3).blocks
    assert [Counter(kind for kind, _ in each)["operand"] for each in sent.values()] == [expected] * 2


def test_only_these_facts_cross_in_the_clear_and_one_total_for_each_column():
    sent = transcript(*table(7), "scorecard", 0.2)
    fields = {
        sender: {kind: sorted(msgspec.msgpack.decode(data)) for kind, data in messages if kind not in BULK}
        for sender, messages in sent.items()
    }
    assert fields["bank"] == {
        "Shape": ["bins", "columns"],
        "Verdict": ["columns", "enough"],
        "Start": ["exponent", "reach"],
        "Step": ["converged", "direction", "kept", "last", "left", "reach"],
        "Period": ["length"],
    }
    assert fields["telco"] == {
        "Shape": ["bins", "columns"],
        "Taken": ["length", "scores", "small"],
        "Offer": ["harmonics", "scores"],
    }
    passes = sum(kind == "Step" for kind, _ in sent["bank"])
    bins = msgspec.msgpack.decode(sent["telco"][0][1])["bins"]
    totals = {sender: [len(data) // 8 for kind, data in each if kind == "totals"] for sender, each in sent.items()}
    assert totals == {"bank": [-(-bins // 2)] + [3] * passes, "telco": [2 + 1] * passes + [4 * 8]}


def test_every_slot_that_a_party_decrypts_in_a_run_is_masked_afresh(monkeypatch):
    decrypt, seen = bfv.Holder.decrypt, []
    monkeypatch.setattr(bfv.Holder, "decrypt", lambda self, reply: seen.append(decrypt(self, reply)) or seen[-1])
    train(*table(7), "scorecard", 0.2)
    slots = np.concatenate(seen)
    # Unused slots hold the bare mask, so one that was used twice would repeat by the thousand.
    assert len(seen) > 10 and len(slots) - len(np.unique(slots)) < 5
    assert all(abs(each.mean() / bfv.WIDE_PRIME - 0.5) < 0.025 for each in seen)


def test_a_partner_gets_no_more_bin_totals_than_its_columns_can_have():
    def tap(sender, _, __, kind, data):
        return changed(bins=3 * 6 + 1)(data) if (sender, kind) == ("telco", "Shape") else None

    assert "telco sent a number of bins" in str(attempt(*table(7), "scorecard", tap=tap)[0])


def flip(data):
    return data[:1000] + bytes([data[1000] ^ 4]) + data[1001:]


def changed(**fields):
    return lambda data: msgspec.msgpack.encode(msgspec.msgpack.decode(data) | fields)


@pytest.mark.parametrize(
    ("sender", "kind", "damage"),
    [
        *((sender, kind, flip) for sender in ("bank", "telco") for kind in ("public key", "operand", "reply")),
        ("bank", "operand", lambda data: data[:-8]),
        ("telco", "reply", lambda data: data + bytes(8)),
        ("telco", "public key", lambda data: b""),
        ("bank", "totals", lambda data: data + data),
        ("telco", "totals", lambda data: b"\xff" * len(data)),
        ("telco", "inner products", lambda data: np.array([np.nan]).tobytes()),
        ("telco", "Shape", changed(columns=10**6)),
        ("telco", "Shape", changed(bins=7)),
        ("telco", "Taken", changed(scores={"low": 3, "high": 2})),
        ("telco", "Taken", changed(length=float("nan"))),
        ("telco", "Offer", changed(scores={"low": 0, "high": 2**40})),
        ("telco", "Offer", changed(harmonics=5)),
        ("bank", "Verdict", changed(columns=3)),
        ("bank", "Start", changed(exponent=-5000)),
        ("bank", "Step", changed(direction=[])),
        ("bank", "Step", changed(direction=[1e29])),
        ("bank", "Step", changed(direction=[float("inf")])),
        ("bank", "Period", changed(length=0)),
    ],
)
def test_a_damaged_message_is_the_senders_fault(sender, kind, damage, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_PASSES", 1)
    results = attempt(
        *table(7),
        holdout=0.2,
        tap=lambda who, _, __, what, data: damage(data) if (who, what) == (sender, kind) else None,
    )
    receiver = results[sender == "bank"]
    assert isinstance(receiver, PeerError) and receiver.exit_code == 3
    assert f"{sender} sent" in str(receiver) or isinstance(results[sender != "bank"], PeerError)
