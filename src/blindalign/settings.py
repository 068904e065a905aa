"""What training/prediction.py still needs."""

from typing import Any

from blindalign.options import declaring
from blindalign.options.tables import OutputKeywords, ReadKeywords


class _Keywords(ReadKeywords, OutputKeywords):
    pass


def check_options(options: Any, allowed: Any) -> dict[str, Any]:
    return declaring.check_options(_Keywords, options)


def names_of(group: Any) -> set[str]:
    return set()


def pick(group: Any, checked: Any) -> Any:
    return group.of(checked)
