import sys

from mdat.recipe.network.count_model import *

sys.modules[__name__] = sys.modules["mdat.recipe.network.count_model"]
