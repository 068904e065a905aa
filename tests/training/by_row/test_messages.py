"""What crosses the wire, and what a party does when a modified peer changes it."""

import struct

import msgspec
import numpy as np
import polars as pl
import pytest
from support.training import GUESTS, in_memory, looks_uniform, pooled, skewed

from blindalign import PeerError, training
from blindalign.crypto.masks import NARROW_STEP
from blindalign.training.columns.pooling import in_steps

TABLES = skewed(pooled(rows=200))
UP = ["Declaration", "masked statistics", "masked parameters", "masked counts", "vouchers"]
DOWN = ["Plan", "counts", "means", "scaling", "model", "Verdict", "final model"]


def record(tables):
    messages = []
    results = in_memory(tables, lambda sender, receiver, stream, kind, data: messages.append((sender, kind, data)))
    assert all(isinstance(result, training.Result) for result in results.values()), results
    return messages


def altered(kind, change):
    """A run in which every message of this kind between the coordinator and south is changed."""

    def tap(sender, receiver, stream, sent, data):
        return change(data) if sent == kind and "south" in (sender, receiver) else None

    results = in_memory(TABLES, tap)
    assert all(isinstance(result, PeerError) for result in results.values()), results
    return {name: str(result) for name, result in results.items()}


def edited(edit):
    def change(data):
        message = msgspec.msgpack.decode(data)
        edit(message)
        return msgspec.msgpack.encode(message)

    return change


def test_every_upload_of_real_runs_looks_uniform_and_no_word_recurs():
    tables = skewed(pooled(width=40))
    messages = record(tables) + record(tables)
    assert {kind for sender, kind, _ in messages if sender != "hub"} == set(UP)
    words = []
    for guest in GUESTS:
        for kind in UP[1:4]:
            uploads = b"".join(data for *heading, data in messages if heading == [guest, kind])
            assert looks_uniform(uploads)
            words.append(np.frombuffer(uploads, np.uint64))
    assert np.diff(np.sort(np.concatenate(words))).all()
    # Late rounds upload nearly the same parameters, so under a repeated mask they would differ by little.
    rounds = np.array([np.frombuffer(data, np.int64) for *head, data in messages if head == ["north", UP[2]]])
    assert looks_uniform(np.diff(rounds, axis=0))


def test_the_sizes_of_messages_tell_nothing_of_a_guests_rows_or_classes():
    messages = record(TABLES)
    sizes = [[len(data) for sender, _, data in messages if sender == guest] for guest in GUESTS]
    assert sizes[0] == sizes[1] == sizes[2]


def test_no_message_holds_a_planted_cell_or_a_guests_own_statistics():
    marks = [731905.8264, 48613.57921]
    north, south, west = skewed(pooled(rows=3170))
    south[3, "x3"] = marks[0]
    # Constant at this party, so that its local mean is a cell too.
    north = north.with_columns(x2=pl.lit(marks[1]))
    wire = b"".join(data for *_, data in record([north, south, west]))
    assert b"x3" in wire
    for value in (*marks, south["x3"].sum(), north["x2"].sum(), float(len(north)), float(len(south))):
        fixed = [round(value / NARROW_STEP) % 2**64, in_steps(value) >> 96 & 2**64 - 1]
        forms = [struct.pack("<d", value), struct.pack(">d", value), *(n.to_bytes(8, "little") for n in fixed)]
        assert not any(form in wire for form in forms)
    assert not any(str(mark)[:8].encode() in wire for mark in marks)


@pytest.mark.parametrize("change", [lambda data: data[:-8], lambda data: data + bytes(8), lambda data: b""])
@pytest.mark.parametrize("kind", UP[:-1] + DOWN)
def test_a_message_of_the_wrong_length_stops_everyone_and_its_sender_is_named(kind, change):
    said = altered(kind, change)
    assert "south" in said["hub"] if kind in UP else "hub" in said["south"]


@pytest.mark.parametrize(
    ("kind", "change", "party", "cause"),
    [
        ("model", lambda data: struct.pack("<d", np.nan) + data[8:], "south", "not finite"),
        ("model", lambda data: struct.pack("<d", 0.5) + data[8:], "hub", "did not cancel"),
        ("counts", lambda data: struct.pack("<d", 0.5) + data[8:], "south", "cannot be true"),
        ("scaling", lambda data: data[:-8] + struct.pack("<d", -1), "south", "cannot be true"),
        ("masked statistics", lambda data: bytes(len(data)), "hub", "did not cancel"),
        ("masked counts", lambda data: bytes(len(data)), "hub", "did not cancel"),
        ("means", lambda data: struct.pack("<d", 1e30) + data[8:], "south", "cannot be true"),
        ("final model", lambda data: struct.pack("<d", 1e300) + data[8:], "south", "cannot be true"),
        ("final model", lambda data: struct.pack("<d", 0.5) + data[8:], "north", "could not be confirmed with south"),
        ("Verdict", edited(lambda verdict: verdict.update(loss=0.1)), "hub", "did not cancel"),
        ("Plan", edited(lambda plan: plan.update(model="forest")), "south", "does not have"),
        ("Verdict", edited(lambda verdict: verdict.update(loss=np.inf)), "south", "not finite"),
        ("Plan", edited(lambda plan: plan["declarations"].pop()), "south", "does not match"),
        ("Plan", edited(lambda plan: plan.update(rounds=999)), "hub", "did not cancel"),
    ],
)
def test_a_message_of_impossible_content(kind, change, party, cause):
    assert cause in altered(kind, change)[party]


def test_a_declared_size_is_checked_before_memory_is_taken_for_it():
    said = altered("Declaration", edited(lambda declared: declared.update(shapes=[[1 << 40]])))
    assert "south declared a model of an impossible shape" in said["hub"]


def test_a_guest_uploads_nothing_when_it_is_the_only_one():
    sent = []
    results = in_memory(TABLES[:1], lambda *message: sent.append(message))
    assert "two or more guests" in str(results["north"]) and not sent
