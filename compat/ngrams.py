import sys

from mdat.recipe.ngrams import *

sys.modules[__name__] = sys.modules["mdat.recipe.ngrams"]
