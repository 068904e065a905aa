from support.guides import follow


def test_the_guide_to_aligning_runs_as_printed(parties):
    follow(parties, "docs/guides/aligning.md")
    assert (parties.folder / "bank-only.csv").read_text() == "email,balance\nben@example.org,45\n,80\n"
    assert (parties.folder / "trial" / "subscribers.csv").read_text() == (parties.folder / "telco.csv").read_text()
