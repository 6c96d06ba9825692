"""The paper's scripts on a user's table: splits, features and the model for `predict.py`."""
