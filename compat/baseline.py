import sys

from mdat.recipe.baseline import *

sys.modules[__name__] = sys.modules["mdat.recipe.baseline"]
