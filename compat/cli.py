import sys

from mdat.cli import *

sys.modules[__name__] = sys.modules["mdat.cli"]
