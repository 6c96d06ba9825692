import sys

from mdat.files.tables import *

sys.modules[__name__] = sys.modules["mdat.files.tables"]
