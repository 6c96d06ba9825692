import sys

from mdat.flags import *

sys.modules[__name__] = sys.modules["mdat.flags"]
