"""Finds a model's weights from rows that are at hand: one party's alone, or its share of a pool's."""
