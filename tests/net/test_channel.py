"""The same promises in memory and over TLS."""

import random
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from support.memory import run_together
from support.network import LIMIT, dialer, greet, listener, play, wait_for_ever

from blindalign.errors import PeerError
from blindalign.net.transport import monitor
from blindalign.net.transport.flow import WINDOW


class Note(msgspec.Struct):
    text: str


def in_memory(**roles):
    return run_together(roles, dict.fromkeys(roles, 10))


def over_tls(**roles):
    centre, *guests = roles
    host = listener(*guests, name=centre)
    lobbies = {centre: host} | {name: dialer(host.invites[name]) for name in guests}
    parties = {name: play(lobbies[name], role) for name, role in roles.items()}
    return {name: party.exception(LIMIT) or party.result() for name, party in parties.items()}


@pytest.fixture(params=[in_memory, over_tls])
def together(request):
    return request.param


def committed(role):
    """Gives the role its one channel, and commits after it."""

    def run(session):
        result = role(*session.channels.values())
        session.commit()
        return result

    return run


def noise(size: int, seed: int) -> np.ndarray:
    return np.frombuffer(np.random.default_rng(seed).bytes(size), np.uint8)


def test_no_blocked_sender_or_reader_depends_on_polling_to_wake(monkeypatch):
    def sender(channel):
        for size in (1, WINDOW // 4, WINDOW // 4, WINDOW // 4, WINDOW // 4, WINDOW + 1):
            channel.send("size", size.to_bytes(8))
            channel.stream(size).send("bulk", bytes(size))
        channel.send("size", bytes(8))

    def receiver(channel):
        while size := int.from_bytes(channel.receive("size", 8)):
            channel.stream(size).receive("bulk", size)

    monkeypatch.setattr(monitor, "_POLL_SECONDS", 3600)
    assert in_memory(a=committed(receiver), b=committed(sender)) == {"a": None, "b": None}


def test_messages_of_any_size_arrive_whole_aligned_and_in_order(together):
    sizes = [0, 1, 16, 4097, 2**19, 2**19 + 1, 5_000_000, WINDOW + 1, 3]

    def sender(channel):
        for size in sizes:
            data = noise(size, size).copy()
            channel.send("noise", data)
            data[:] = 0
        channel.send("words", np.arange(12, dtype=np.uint64).reshape(6, 2)[::2])
        channel.send("words", np.empty((0, 2), np.uint64))
        channel.send_message(Note("hello"))
        return True

    def receiver(channel):
        for size in sizes:
            data = channel.receive("noise", size)
            assert np.array_equal(data, noise(size, size)) and data.flags.writeable and data.ctypes.data % 16 == 0
        assert channel.receive_array("words", (3, 2)).tolist() == [[0, 1], [4, 5], [8, 9]]
        assert channel.receive_array("words", (0, 2)).shape == (0, 2)
        return channel.receive_message(Note)

    assert together(a=committed(receiver), b=committed(sender)) == {"a": Note("hello"), "b": True}


@pytest.mark.parametrize("lanes", [(1, 12), (12, 1), (3, 5)])
def test_parties_with_different_numbers_of_lanes_never_deadlock(together, lanes):
    chance = random.Random(lanes[0])
    sizes = [chance.choice([16, 100_000, 3_000_000, 7_000_000]) for _ in range(20)]
    data = noise(max(sizes) + len(sizes), 1)

    def asker(stream, bucket):
        stream.send("question", data[bucket:][: sizes[bucket]])
        stream.send("more", b"x")
        return np.array_equal(stream.receive("answer", sizes[bucket]), data[bucket:][: sizes[bucket]])

    def holder(stream, bucket):
        question = stream.receive("question", sizes[bucket])
        stream.receive("more", 1)
        stream.send("answer", question)
        return True

    def driver(step, count):
        def run(channel):
            with ThreadPoolExecutor(count) as pool:
                return all(pool.map(lambda bucket: step(channel.stream(bucket), bucket), range(len(sizes))))

        return committed(run)

    assert together(a=driver(asker, lanes[0]), b=driver(holder, lanes[1])) == {"a": True, "b": True}


def test_a_message_passes_a_window_that_is_full_of_other_streams(together):
    def sender(channel):
        for stream in (2, 1, 0):
            channel.stream(stream).send("bulk", bytes(WINDOW // 2 - 2000))

    def receiver(channel):
        for stream in (0, 1, 2):
            channel.stream(stream).receive("bulk", WINDOW // 2 - 2000)

    assert together(a=committed(sender), b=committed(receiver)) == {"a": None, "b": None}


@pytest.mark.parametrize("kind,size", [("other", 8), ("words", 7), ("words", 9), ("words", 2 * WINDOW)])
def test_another_kind_or_length_stops_both_parties(together, kind, size):
    results = together(a=committed(lambda c: c.receive("words", 8)), b=committed(lambda c: c.send(kind, bytes(size))))
    assert all(isinstance(result, PeerError) for result in results.values())
    assert str(results["a"]).startswith("b ")


@pytest.mark.parametrize("data", [b"\xc1SECRET", msgspec.msgpack.encode({"text": 1}), bytes(200)])
def test_a_malformed_or_overlong_typed_message_is_a_peer_error(together, data):
    results = together(a=committed(lambda c: c.receive_message(Note, 100)), b=committed(lambda c: c.send("Note", data)))
    assert isinstance(results["a"], PeerError) and "SECRET" not in repr([results["a"], results["a"].__context__])


@pytest.mark.parametrize("talker", ["a", "b"])
def test_nobody_commits_while_a_message_is_unread(together, talker):
    roles = {"a": committed(lambda c: None), "b": committed(lambda c: None)}
    roles[talker] = committed(lambda c: c.stream(3).send("extra", bytes(2_000_000)))
    assert all(isinstance(result, PeerError) for result in together(**roles).values())


def test_a_party_that_fails_is_named_to_all_but_its_reason_stays_at_home(together):
    def failing(session):
        raise OSError("SECRET")

    results = together(a=wait_for_ever, b=lambda session: session.commit(), shop=failing)
    for name in "ab":
        assert isinstance(results[name], PeerError) and str(results[name]).startswith("shop stopped")
        assert "SECRET" not in str(results[name])


def test_a_party_that_ends_early_leaves_nobody_waiting(together):
    for role in (wait_for_ever, lambda session: session.commit()):
        assert str(together(a=role, b=lambda session: None)["a"]).startswith("b stopped")


def test_a_last_answer_outlives_its_senders_failure(together):
    def refusing(session):
        session.channels["a"].send("answer", b"no")
        raise PeerError("no")

    def asking(session):
        with pytest.raises(PeerError):
            session.channels["b"].stream(1).receive("nothing", 1)
        return session.channels["b"].receive("answer", 2).tobytes()

    assert together(a=asking, b=refusing)["a"] == b"no"


def test_sessions_agree_and_only_pairs_of_guests_share_keys(together):
    a, b, c, d = together(a=greet, b=greet, c=greet, d=greet).values()
    assert {(s.centre, tuple(s.guests), s.transcript, s.fingerprint) for s in (a, b, c, d)} == {
        ("a", ("b", "c", "d"), a.transcript, a.transcript[:20].hex("-", 2))
    }
    assert a.is_centre and not b.is_centre and list(b.channels) == ["a"] and not a.pair_keys
    assert (b.pair_keys["c"], b.pair_keys["d"], c.pair_keys["d"]) == (
        c.pair_keys["b"],
        d.pair_keys["b"],
        d.pair_keys["c"],
    )
    assert len({b.pair_keys["c"], b.pair_keys["d"], c.pair_keys["d"]}) == 3
    assert (a.bytes_sent, a.bytes_received, b.bytes_sent, b.bytes_received) == (96, 96, 32, 32)
    again = together(a=greet, b=greet, c=greet, d=greet)["b"]
    assert again.transcript != b.transcript and again.pair_keys["c"] != b.pair_keys["c"]


def test_a_tap_records_and_alters():
    seen = []

    def tap(*message):
        seen.append(message)
        return b"new"

    roles = {
        "a": committed(lambda c: c.stream(4).send("word", b"old")),
        "b": committed(lambda c: c.stream(4).receive("word", 3).tobytes()),
    }
    assert run_together(roles, {"a": 1, "b": 1}, tap=tap)["b"] == b"new"
    assert seen == [("a", "b", 4, "word", b"old")]
