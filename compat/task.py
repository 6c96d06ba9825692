import sys

from mdat.recipe.network.task import *

sys.modules[__name__] = sys.modules["mdat.recipe.network.task"]
