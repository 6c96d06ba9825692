import sys

from mdat.recipe.task import *

sys.modules[__name__] = sys.modules["mdat.recipe.task"]
