import operator
import threading
import weakref

import numpy as np
import pytest
from support.arrays import random_words
from support.engines import spilling_engine

from blindalign.errors import PeerError

PATIENCE = 60


@pytest.fixture
def engine():
    with spilling_engine() as engine:
        yield engine


@pytest.fixture
def gate():
    gate = threading.Event()
    yield gate
    gate.set()


def fail(*_):
    raise PeerError("lost")


def test_refs_and_lists_of_them_reach_a_task_as_values(engine):
    quotient, remainder = engine.split(2, divmod, engine.put(17), 5)
    assert engine.run(lambda *args: args, quotient, [remainder, [quotient, 7]]) == (3, [2, [3, 7]])


def test_one_worker_gets_through_a_chain_of_tasks():
    with spilling_engine(threads=1) as engine:
        total = engine.put(0)
        for number in range(200):
            total = engine.submit(operator.add, total, number)
        assert engine.get(total) == sum(range(200))


def test_workers_run_at_once(engine):
    meeting = threading.Barrier(2, timeout=PATIENCE)
    assert set(map(engine.get, [engine.submit(meeting.wait) for _ in range(2)])) == {0, 1}


def test_spilled_results_come_back_as_copies(engine):
    words = random_words(100)
    for ref in (engine.put(words, spill=True), *engine.split(1, lambda: [words], spill=True)):
        assert np.array_equal(engine.get(ref), words)
        assert not np.shares_memory(engine.get(ref), words)


def test_a_value_is_freed_with_its_ref_while_its_siblings_live():
    with spilling_engine(threads=1) as engine:
        first, second = engine.split(2, lambda: [np.zeros(3), np.ones(3)])
        watched = weakref.ref(engine.get(first))
        engine.run(len, first)
        del first
        engine.run(int)  # The worker is done with the earlier tasks.
        assert watched() is None
        assert engine.get(second).all()


def test_a_failure_is_raised_through_the_tasks_that_follow(engine):
    for ref in engine.split(2, fail):
        with pytest.raises(PeerError, match="lost"):
            engine.run(len, [engine.submit(str, ref)])


def test_a_task_that_returns_too_few_values_fails_and_does_not_hang(engine):
    with pytest.raises(ValueError, match="shorter"):
        engine.get(engine.split(3, divmod, 1, 1)[2])


def test_waiting_ends_when_the_run_fails_elsewhere(engine, gate):
    ref = engine.submit(gate.wait)
    engine.check = fail
    with pytest.raises(PeerError):
        engine.get(ref)


def test_closing_drops_the_tasks_that_have_not_started(gate):
    ran = []
    with spilling_engine(threads=1) as engine:
        engine.submit(gate.wait)
        waiting = engine.submit(ran.append, True)
    gate.set()
    assert "closed" in str(waiting.handle.exception(PATIENCE))
    assert not ran


def test_lanes_yield_in_order_and_draw_only_a_few_items_ahead(engine):
    items, second_is_done = iter(range(100)), threading.Event()

    def lane(item):
        assert item or second_is_done.wait(PATIENCE)
        second_is_done.set()
        return -item

    results = engine.each(lane, items, width=3)
    assert next(results) == 0
    assert operator.length_hint(items) == 97
    assert list(results) == [-item for item in range(1, 100)]


def test_a_later_lanes_failure_is_raised_while_the_first_still_waits(engine, gate):
    with pytest.raises(PeerError):
        next(engine.each(operator.call, [gate.wait, fail]))
