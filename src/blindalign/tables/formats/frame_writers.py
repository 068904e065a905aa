"""Former homes of two functions, until their users have moved."""

from blindalign.tables.rows.frames import with_numbers

__all__ = ["with_numbers"]
