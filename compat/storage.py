import sys

from mdat.storage import *

sys.modules[__name__] = sys.modules["mdat.storage"]
