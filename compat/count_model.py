import sys

from mdat.network.count_model import *

sys.modules[__name__] = sys.modules["mdat.network.count_model"]
