import sys

from mdat.recipe.network.guesses import *

sys.modules[__name__] = sys.modules["mdat.recipe.network.guesses"]
