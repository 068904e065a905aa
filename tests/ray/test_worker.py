import pytest

from blindalign import errors
from blindalign.engines.ray import worker


@pytest.mark.parametrize("interface,words", [("command", "--memory"), ("python", "memory=")])
def test_a_worker_names_options_as_its_driver_does(monkeypatch, interface, words):
    monkeypatch.setattr(errors, "_interface", "neither")
    monkeypatch.setattr(worker, "_silence", lambda: None)
    driver = worker.Driver(worker.release(), interface)
    assert worker.perform(driver, [worker.Call(errors.spell, ["memory"], None)], None) == (words,)
