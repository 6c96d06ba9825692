"""Clocks and counters, for `experiments.speed` and `experiments.your_data`."""
