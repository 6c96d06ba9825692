import sys

from mdat.recipe.network.ngrams import *

sys.modules[__name__] = sys.modules["mdat.recipe.network.ngrams"]
