"""From cells to digests: the default rule, the kinds, and the decisions that take a whole column."""
