import sys

from mdat.machine import *

sys.modules[__name__] = sys.modules["mdat.machine"]
