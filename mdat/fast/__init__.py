"""The fast operations that `models.py` and the scripts call, beside their plain definitions."""
