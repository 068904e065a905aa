"""Turns a table's columns into the numbers that a model takes, for both kinds of training and for scoring.

`reading` gives a table's `cells`, `fitting` makes an `encoder` from the training rows, and the encoder turns any cells
into features.
"""
