import sys

from mdat.recipe.corpus import *

sys.modules[__name__] = sys.modules["mdat.recipe.corpus"]
