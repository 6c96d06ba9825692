import sys

from mdat.files.columns import *

sys.modules[__name__] = sys.modules["mdat.files.columns"]
