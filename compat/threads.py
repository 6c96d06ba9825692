import sys

from mdat.fast.threads import *

sys.modules[__name__] = sys.modules["mdat.fast.threads"]
