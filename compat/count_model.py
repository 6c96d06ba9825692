import sys

from mdat.recipe.count_model import *

sys.modules[__name__] = sys.modules["mdat.recipe.count_model"]
