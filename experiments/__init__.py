"""Measurements beyond the paper's three tables. Run as `python -m experiments.NAME`."""

import mdat.start

__path__.append(f"{__path__[0]}/../compat/studies")  # modules that have moved, by their old names
