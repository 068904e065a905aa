"""From cells to digests: the default rule, the kinds, and the decisions that take a whole column.

`spec` reads the options, `columns` applies the rules to one column of a block, and `digests` hashes the result.
"""
