import sys

from mdat.fast.optimizers import *

sys.modules[__name__] = sys.modules["mdat.fast.optimizers"]
