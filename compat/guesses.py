import sys

from mdat.recipe.guesses import *

sys.modules[__name__] = sys.modules["mdat.recipe.guesses"]
