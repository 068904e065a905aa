from datetime import timedelta

import pytest
from support.s3 import FaultyRelay, environment, s3_server

from blindalign.storage.buckets.client import RETRIES


@pytest.fixture(scope="session")
def s3():
    with s3_server() as bucket:
        yield bucket


@pytest.fixture
def relay(s3, monkeypatch):
    """This process and its children reach the server through it, and give up after one retry."""
    monkeypatch.setitem(RETRIES, "max_retries", 1)
    monkeypatch.setitem(RETRIES, "backoff", {"init_backoff": timedelta(milliseconds=5)})
    with FaultyRelay(s3.port) as relay:
        for name, value in environment(relay.port).items():
            monkeypatch.setenv(name, value)
        yield relay


@pytest.fixture
def bucket(s3, relay):
    """An empty folder of the test's own."""
    return s3.folder()
