import sys

from mdat.recipe.splits import *

sys.modules[__name__] = sys.modules["mdat.recipe.splits"]
