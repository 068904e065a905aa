"""Who sends what to whom, so that the parties find their common keys. Nothing here sees a cell, only digests.

`matching.Matching` is the way in. `catalogue` lists the protocols, each of which is one module here.
"""
