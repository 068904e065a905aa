import pytest
from support.processes import Parties


@pytest.fixture
def parties(tmp_path):
    with Parties(tmp_path) as parties:
        yield parties
