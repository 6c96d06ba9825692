import sys

from mdat.margins import *

sys.modules[__name__] = sys.modules["mdat.margins"]
