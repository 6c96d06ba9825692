"""`load_model`: the model that `train.py` saved, ready to label text."""

from mdat.recipe.saved_model import *  # noqa: F403
