"""What each party has learned from a run, in words for its report."""

from blindalign.protocols.context import Run

_SIZES = "how many distinct keys each party has"


def learned(run: Run) -> dict[str, str]:
    return {party.name: _learned_by(run, party.name) for party in run.session.parties}


def _learned_by(run: Run, name: str) -> str:
    if name not in run.sizes:
        return f"How many keys the parties have in common, also in smaller groups, and {_SIZES}. It saw no key."
    if run.options.reveal == "count":
        return f"How many keys all parties hold, but not which, and {_SIZES}."
    text = f"Which of its own keys all parties hold, and {_SIZES}."
    if run.options.reveal == "pairwise" and len(run.guests) > 1:
        text += f" Also which of its keys {'each guest' if name == run.centre else run.centre} holds."
    if run.is_prepared and name != run.centre:
        text += " Its answers from the prepared set add up across runs, and can be pooled with other guests'."
    return text
