import sys

from mdat.errors import *

sys.modules[__name__] = sys.modules["mdat.errors"]
