import sys

from mdat.ranks import *

sys.modules[__name__] = sys.modules["mdat.ranks"]
