"""Measurements beyond the paper's three tables. Run as `python -m experiments.NAME`."""
