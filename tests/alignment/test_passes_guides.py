import pytest
from support.guides import follow
from support.processes import Parties


@pytest.mark.parametrize("guide", ["email-or-phone", "people-without-an-id"])
def test_a_guide_to_several_passes_runs_as_printed(tmp_path, guide):
    with Parties(tmp_path) as parties:
        follow(parties, f"docs/guides/{guide}.md")
