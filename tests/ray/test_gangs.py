from concurrent.futures import ThreadPoolExecutor

import pytest

from blindalign.engines.ray.gangs import Gang

FOR_EVER = 600


def gang_of(members, patience):
    launches = []

    def launch(calls):
        launches.append(sorted(calls))
        return [10 // call for call in calls]

    return Gang(members, launch, patience), launches


def test_the_members_calls_go_out_as_one_and_each_gets_its_own_result():
    gang, launches = gang_of(3, FOR_EVER)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(gang.call, [5, 1, 2])) == [2, 10, 5]
    assert launches == [[1, 2, 5]]


def test_a_member_that_has_left_is_not_waited_for():
    gang, _ = gang_of(2, FOR_EVER)
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(gang.call, 2)
        gang.leave()
        assert result.result() == 5


def test_a_member_that_is_held_up_does_not_stop_the_others():
    gang, launches = gang_of(2, 0.01)
    assert [gang.call(1), gang.call(2)] == [10, 5]
    assert launches == [[1], [2]]


def test_a_failed_launch_reaches_every_member():
    gang, _ = gang_of(2, FOR_EVER)
    with ThreadPoolExecutor(2) as pool:
        for result in [pool.submit(gang.call, call) for call in (0, 1)]:
            with pytest.raises(ZeroDivisionError):
                result.result()
