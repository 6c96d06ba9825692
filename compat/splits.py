import sys

from mdat.table.splits import *

sys.modules[__name__] = sys.modules["mdat.table.splits"]
