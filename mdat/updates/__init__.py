"""Adds rows, classes or domains to a trained linear model. Start at `update.py`."""
