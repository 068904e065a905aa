"""Oblivious PRFs: the asker learns the holder's secret function of its own keys, and nothing else."""
