"""Ragged rows, and the fast equals of the plain layers in `models.py` and of stock Adam."""
