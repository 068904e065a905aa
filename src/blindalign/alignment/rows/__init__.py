"""A table's rows while it is aligned: held in blocks, put in the common order and written."""
