import sys

from mdat.fast.stacked import *

sys.modules[__name__] = sys.modules["mdat.fast.stacked"]
