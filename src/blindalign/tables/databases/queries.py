"""What all databases share: how a user's query is wrapped, and how its failure is worded."""

import re

from blindalign.errors import InputError, spell


def query_cure() -> str:
    return f"Give {spell('query')} one SELECT statement, and try it in the database's own client."


def subquery(query: str) -> str:
    """Only a statement that reads can stand here. The line break ends a last comment."""
    return f"({query}\n) AS given"


def rejected(reason: str) -> InputError:
    """For a reason that is about the query's own text, whose literals may be keys."""
    shown = re.sub(r"'.*'|'.*", "...", reason.splitlines()[0].strip())
    return InputError(f"The database rejects the query: {shown}.", query_cure())


def failed(how: str) -> InputError:
    return InputError(f"The query failed{how}. The database's words could hold a cell, so are withheld.", query_cure())
