import sys

from mdat.recipe.table_run import *

sys.modules[__name__] = sys.modules["mdat.recipe.table_run"]
