"""Why a linear model chose a label, as phrases of the text. Start at `explain.py`."""
