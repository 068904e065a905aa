"""Tables to train on, and whole training runs in threads: over loopback TLS, or in memory with a tap."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
from support.memory import run_together
from support.network import LIMIT, in_thread

from blindalign import Error, Progress, training
from blindalign.party.participant import Participant
from blindalign.reports.files import Recording
from blindalign.training.by_row import parties

GUESTS = ["north", "south", "west"]
CATEGORIES = ["grade", "region"]


def pooled(kind="logistic", rows=300, width=4, seed=0):
    """Correlated features x0, x1, ... over six orders of magnitude, and a noisy label y."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(rows, width)) + rng.normal(size=(rows, 1))
    labels = features @ rng.normal(size=width) + rng.logistic(size=rows)
    features = (features + rng.normal(scale=5, size=width)) * np.logspace(-3, 3, width)
    frame = pl.DataFrame(features, [f"x{place}" for place in range(width)], orient="row")
    return frame.with_columns(y=(labels > 0).astype(int) if kind == "logistic" else 1000 * labels + 5e4)


def loans(rows, seed=0):
    """A table as a lender has it: amounts with gaps, a boolean, the CATEGORIES, and a risk that bends with age."""
    rng = np.random.default_rng(seed)
    age, income = rng.integers(18, 80, rows), rng.lognormal(8, 0.6, rows).round(2)
    owner, grade, region = rng.random(rows) < 0.4, rng.integers(1, 5, rows), rng.integers(0, 4, rows)
    unknown = rng.random(rows) < 0.15
    risk = ((age - 49) / 20) ** 2 - np.log(income / 3000) - owner / 2 + (grade == 2) + region / 3 + unknown - 2.5
    return pl.DataFrame(
        {
            "age": age,
            "income": pl.Series(np.where(unknown, np.nan, income), nan_to_null=True),
            "owner": owner,
            "grade": grade,
            "region": pl.Series(["coast", "hills", "plain", None]).gather(region),
            "y": (risk + rng.logistic(size=rows) > 0).astype(int),
        }
    )


def skewed(frame):
    """Three tables of unequal size. Of two classes, the first and the last hold only one each."""
    ordered, first, second = frame.sort("y"), len(frame) // 10, len(frame) * 4 // 5
    return [ordered[:first], ordered[first:second], ordered[second:]]


def together(lead, *guests):
    """`lead(coordinator)` and each `guest(invite)`: what each returned or raised, the coordinator's first."""
    with training.Coordinator(GUESTS[: len(guests)], wait=LIMIT) as coordinator:
        futures = [in_thread(partial(lead, coordinator))]
        futures += [in_thread(partial(role, coordinator.invites[GUESTS[i]])) for i, role in enumerate(guests)]
        return [future.exception(3 * LIMIT) or future.result() for future in futures]


def guest(table, label="y", **options):
    return lambda invite: training.join(invite, table, label, **options)


def outcomes(kind, *guests, **options):
    return together(lambda coordinator: coordinator.train(kind, **options), *guests)


def fit(kind, tables, each=None, **options):
    """The coordinator's result, of a run in which all get the same model."""
    results = outcomes(kind, *(guest(table, **(each or {})) for table in tables), **options)
    assert all(isinstance(result, training.Result) for result in results), results
    assert len({result.model.to_json() for result in results}) == 1
    return results[0]


def exit_codes(results):
    assert all(isinstance(result, Error | training.Result) for result in results), results
    return [getattr(result, "exit_code", 0) for result in results]


def in_memory(tables, tap=None, kind="logistic", each=None, **lead):
    """What each party returned or raised, by name. The coordinator is `hub`."""

    def run(session, **options):
        lobby = SimpleNamespace(
            name=session.me, arrive=lambda terms: None, check=lambda: None, start=lambda *_: session
        )
        return Participant(lobby, options, Progress(), Recording({}, Progress()))

    def follow(table, session):
        with run(session, label="y", **(each or {})) as party:
            return parties.follow(party, table)

    roles = {"hub": lambda session: parties.lead(run(session, model=kind, **lead))}
    roles |= {name: partial(follow, table) for name, table in zip(GUESTS, tables, strict=False)}
    return run_together(roles, dict.fromkeys(roles), tap=tap)


def looks_uniform(data):
    """Whether every bit of a 64-bit word is set half the time and every byte is as common, but for chance."""
    octets = np.frombuffer(data, np.uint8)
    bits = np.unpackbits(octets).reshape(-1, 64)
    counts, expected = np.bincount(octets, minlength=256), len(octets) / 256
    balanced = np.abs(bits.mean(axis=0) - 0.5).max() < 6.5 * 0.5 / len(bits) ** 0.5
    return balanced and ((counts - expected) ** 2 / expected).sum() < 255 + 7 * 510**0.5
