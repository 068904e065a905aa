"""The names of a model's columns: their limits, and how two parties' or a model's and a table's are matched."""

from collections import Counter
from collections.abc import Sequence

from blindalign.tables.headers import fold

#: The two labels of a model with classes: the negative one, then the positive.
Classes = tuple[str, str]

DEFAULT_CLASSES = ("0", "1")
MOST_FEATURES = 20_000
LONGEST_NAME = 256
#: The most bytes of a category. A longer one is cut, and ends in its hash.
LONGEST_CATEGORY = 192
_MOST_LISTED = 10


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more


def missing_from(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Those of `names` that `others` lack."""
    return [name for name, place in zip(names, places(names, others), strict=True) if place < 0]


def compare(ours: Sequence[str], we: str, theirs: Sequence[str], they: str) -> str:
    """Which names only one side has, in words. Empty if none."""
    sides = ((we, missing_from(ours, theirs)), (they, missing_from(theirs, ours)))
    return "; ".join(f"only {owner} has {listed(only)}" for owner, only in sides if only)


def places(wanted: Sequence[str], among: Sequence[str]) -> list[int]:
    """Where each name is in another list, or -1."""
    index = {identity: place for place, identity in enumerate(_identities(among))}
    return [index.get(identity, -1) for identity in _identities(wanted)]


def _identities(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Letter case and outer spaces do not count, unless they are all that tells two names apart."""
    folded = [fold(name) for name in names]
    counts = Counter(folded)
    return [(key,) if counts[key] == 1 else (key, name) for name, key in zip(names, folded, strict=True)]
