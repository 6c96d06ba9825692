import sys

from mdat.recipe.scores import *

sys.modules[__name__] = sys.modules["mdat.recipe.scores"]
