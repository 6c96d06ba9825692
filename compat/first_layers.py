import sys

from mdat.fast.first_layers import *

sys.modules[__name__] = sys.modules["mdat.fast.first_layers"]
