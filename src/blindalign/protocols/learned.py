"""What each party has learned from a run, in words for its report."""

from blindalign.protocols.context import Run


def learned(run: Run) -> dict[str, str]:
    """A sentence or two for each party in the roster."""
    return {name: _learned_by(run, name) for name in (run.centre, *run.guests)}


def _learned_by(run: Run, name: str) -> str:
    several = run.passes > 1
    sizes = f"how many {'rows' if several else 'distinct keys'} each party has"
    if name not in run.sizes:
        when = " in each pass" if several else ""
        return f"How many keys the parties have in common{when}, also in smaller groups, and {sizes}. It saw no key."
    if run.options.reveal == "count":
        return f"How many keys all parties hold, but not which, and {sizes}."
    if several:
        return (
            f"Which of its own rows all parties hold, and {sizes}. Also in which pass each common row matched: "
            "which of its values the others hold too, and that those of earlier passes did not match."
        )
    text = f"Which of its own keys all parties hold, and {sizes}."
    if run.options.reveal == "pairwise" and len(run.guests) > 1:
        text += f" Also which of its keys {'each guest' if name == run.centre else run.centre} holds."
    if run.is_prepared and name != run.centre:
        text += " Its answers from the prepared set add up across runs, and can be pooled with other guests'."
    return text
