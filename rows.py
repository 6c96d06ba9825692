"""`Rows`: documents of different lengths, as the models read them."""

from mdat.fast.rows import *  # noqa: F403
