import sys

from mdat.runs.epochs import *

sys.modules[__name__] = sys.modules["mdat.runs.epochs"]
