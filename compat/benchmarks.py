import sys

from mdat.recipe.benchmarks import *

sys.modules[__name__] = sys.modules["mdat.recipe.benchmarks"]
