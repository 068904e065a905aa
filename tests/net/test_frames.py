"""What a receiver does with frames that a modified peer made."""

import contextlib

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.network import in_thread, until

from blindalign.errors import PeerError
from blindalign.net.transport import frames, notices
from blindalign.net.transport.flow import CHARGE, MOST_WANTS, WINDOW, Flow
from blindalign.net.transport.frames import Credit, Part, Want
from blindalign.net.transport.monitor import Monitor
from blindalign.net.transport.notices import Violation
from blindalign.progress import Progress

RUN = bytes(32)
TAG = frames.tag_of(RUN, "peer", "me")
KIND = frames.kind_code("kind")
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)

numbers = st.integers(0, 3) | st.sampled_from([WINDOW - CHARGE, WINDOW, 2**36, 2**63 - 1])
any_frame = (
    st.builds(Part, st.integers(-1, 2), numbers, st.just(KIND), numbers, numbers, st.booleans())
    | st.builds(Want, st.integers(-1, 2), numbers, st.just(KIND), numbers, numbers)
    | st.builds(Credit, numbers)
)


def new_flow() -> Flow:
    return Flow(Monitor(Progress()), RUN, "me", "peer")


def part(stream=0, sequence=0, kind=KIND, size=0, offset=0, wanted=False, payload=b"", tag=TAG) -> bytes:
    return frames.encode(tag, Part(stream, sequence, kind, size, offset, wanted), payload)


@pytest.fixture
def taken(monkeypatch):
    """The sizes of the buffers that flows allocate."""
    sizes, empty = [], np.empty
    monkeypatch.setattr(np, "empty", lambda size, dtype: sizes.append(size) or empty(size, dtype))
    return sizes


@pytest.mark.parametrize(
    "frame",
    [
        b"\x09",
        part()[:-1],
        part(sequence=1),
        part(size=5, offset=1),
        part(size=1, payload=b"ab"),
        part(size=WINDOW),
        part(size=2**40),
        part(size=2**30, wanted=True),
        part(tag=frames.tag_of(b"\1" * 32, "peer", "me")),
        part(tag=frames.tag_of(RUN, "me", "peer")),
        frames.encode(TAG, Credit(1)),
        frames.encode(TAG, Want(0, 1, KIND, 0, 0)),
    ],
)
def test_a_bad_frame_is_refused_before_memory_is_taken(frame, taken):
    with pytest.raises(Violation):
        new_flow().feed(frame)
    assert not taken


@pytest.mark.parametrize("wrong", [{"size": 2**31}, {"kind": frames.kind_code("other")}])
def test_only_the_very_message_that_was_wanted_may_pass_the_window(wrong, taken):
    monitor = Monitor(Progress())
    flow = Flow(monitor, RUN, "me", "peer")
    reader = in_thread(lambda: flow.receive(0, "kind", 2**30, 2**30))
    until(lambda: flow.next_frame(1))
    with pytest.raises(Violation):
        flow.feed(part(**{"size": 2**30, "wanted": True} | wrong))
    monitor.fail(PeerError("over"))
    assert isinstance(reader.exception(), PeerError) and not taken


def test_a_repeated_frame_is_refused():
    for frame in (part(size=1, payload=b"a"), part(size=2, payload=b"a")):
        flow = new_flow()
        flow.feed(frame)
        with pytest.raises(Violation, match="order"):
            flow.feed(frame)


def test_empty_messages_and_requests_cannot_pile_up():
    flow = new_flow()
    for stream in range(WINDOW // CHARGE):
        flow.feed(part(stream))
    with pytest.raises(Violation):
        flow.feed(part(-1))
    for stream in range(MOST_WANTS):
        flow.feed(frames.encode(TAG, Want(stream, 0, KIND, 0, 0)))
    with pytest.raises(Violation):
        flow.feed(frames.encode(TAG, Want(-1, 0, KIND, 0, 0)))


def test_small_messages_and_then_lower_streams_go_first():
    flow = new_flow()
    for stream, size in [(5, 50_000), (5, 1), (2, 50_000), (9, 1)]:
        flow.send(stream, "kind", np.zeros(size, np.uint8))
    sent = [frames.decode(frames.tag_of(RUN, "me", "peer"), f)[0] for f in iter(lambda: flow.next_frame(30_000), None)]
    assert [(head.stream, head.sequence) for head in sent] == [(9, 0), (2, 0), (2, 0), (5, 0), (5, 0), (5, 1)]


@seeded
@given(st.lists(st.tuples(any_frame, st.binary(max_size=3)), max_size=12))
def test_no_frames_make_a_receiver_crash_or_hold_more_than_the_window(sequence):
    flow = new_flow()
    for frame, payload in sequence:
        with contextlib.suppress(Violation):
            flow.feed(frames.encode(TAG, frame, payload))
    assert sum(message.data.size + CHARGE for line in flow._incoming.values() for message in line.queue) <= WINDOW


@seeded
@given(st.integers(0, 4), st.binary(max_size=60))
def test_any_bytes_are_refused_or_decode_to_a_frame_that_encodes_alike(code, rest):
    with contextlib.suppress(Violation):
        frame, payload = frames.decode(TAG, bytes([code]) + TAG + rest)
        assert frames.decode(TAG, frames.encode(TAG, frame, payload)) == (frame, payload)


READY = notices.Ready(7, {"a": "b"}, RUN, RUN)
NOTICES = [
    notices.Hello({"--key": "exact"}),
    notices.Terms({"host": {"a": "b"}, "guest": {}}),
    notices.Roster({"host": READY}),
    notices.Done(RUN, 1, 2),
    notices.Stop(["guest"], "lost"),
]


@seeded
@given(st.sampled_from(NOTICES), st.integers(1, 120), st.binary(max_size=6), st.integers(0, 4))
def test_a_damaged_notice_is_refused_or_is_another_valid_notice(notice, at, noise, dropped):
    data = notices.encode(notice)
    assert notices.decode(data) == notice
    try:
        other = notices.decode(data[:at] + noise + data[at + dropped :])
    except Violation as violation:
        assert violation.__context__ is None
    else:
        assert notices.decode(notices.encode(other)) == other


@pytest.mark.parametrize(
    "data",
    [
        notices.encode(msgspec.structs.replace(READY, keys=2**32 + 1)),
        notices.encode(msgspec.structs.replace(READY, keys=-1)),
        notices.encode(msgspec.structs.replace(READY, nonce=b"")),
        notices.encode(notices.Terms({str(i): {} for i in range(65)})),
        b"\0\x82\xa4type\xa4Stop\xa7parties\xdd\xff\xff\xff\xff",
        b"\0\x82\xa1x" + b"\x91" * 60_000,
    ],
    ids=range(6),
)
def test_a_notice_beyond_the_limits_is_refused(data):
    with pytest.raises(Violation):
        notices.decode(data)
