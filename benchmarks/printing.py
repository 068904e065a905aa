"""Results as Markdown."""

from collections.abc import Iterable, Sequence

from results import Measure, Result

HEADINGS = ["Job", "What", "Rows", "Program", "Seconds", "CPU seconds", "Peak GB a party", "Bytes a row", "Ratio"]


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [headings, ["---"] * len(headings), *rows])


def sizes(rows: Sequence[int]) -> str:
    return f"{len(rows)} × {rows[0]:,}" if len(set(rows)) == 1 else " and ".join(f"{n:,}" for n in rows)


def render(results: Sequence[Result], known: dict[str, Result]) -> str:
    """`known` holds the results that these are compared with, which may come from earlier commands."""
    machines = "; ".join(sorted({result.hardware for result in results}))
    notes = [f"- {result.name}: {note}" for result in results for note in _notes(result)]
    phases = [row for result in results for row in _phase_rows(result)]
    parts = [
        f"On {machines}. All parties share these cores. Bytes a row: all traffic over the largest table's rows.",
        table(HEADINGS, [row for result in results for row in _rows(result, known)]),
        "\n".join(notes),
        table(["Job", "Party", "Seconds by phase"], phases) if phases else "",
    ]
    return "\n\n".join(part for part in parts if part)


def _rows(result: Result, known: dict[str, Result]) -> list[list[str]]:
    job, blank = [result.name, result.title, sizes(result.rows)], ["", "", ""]
    ours = result.ours
    if ours is None:
        rows = [[*job, "blindalign", "failed", *blank, ""]]
    else:
        other = known.get(result.beside or "")
        ratio = f"{ours.seconds / other.ours.seconds:.2f} × {other.name}" if other and other.ours else ""
        rows = [[*job, "blindalign", *_figures(ours, result), ratio]]
    for name, run in [(f"SecretFlow {result.peer_name}", result.peer), ("Polars floor", result.floor)]:
        if run:
            ratio = f"{run.seconds / ours.seconds:.2f} × ours" if ours else ""
            rows.append([*blank, name, *_figures(run, result), ratio])
    return rows


def _figures(run: Measure, result: Result) -> list[str]:
    peaks = ", ".join(f"{peak / 1e9:.2f}" for peak in run.peak_bytes)
    traffic = "" if run.traffic is None else f"{run.traffic / max(result.rows):,.1f}"
    return [f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}", peaks, traffic]


def _notes(result: Result) -> list[str]:
    notes = [f"FAILED: {failure.splitlines()[0]}" for failure in result.failures] + result.notes
    for prefix, run in [("", result.ours), ("SecretFlow: ", result.peer)]:
        if run:
            notes += [prefix + note for note in run.notes]
            if len(run.repeats) > 1:
                notes.append(f"{prefix}the median of {', '.join(f'{each:.2f}' for each in run.repeats)} s")
    return notes


def _phase_rows(result: Result) -> list[list[str]]:
    return [
        [result.name, party, ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in phases.items())]
        for run in (result.ours, result.floor)
        if run
        for party, phases in run.phases.items()
    ]
