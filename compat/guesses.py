import sys

from mdat.network.guesses import *

sys.modules[__name__] = sys.modules["mdat.network.guesses"]
