"""Turns a table's columns into the numbers that a model is fitted on."""
