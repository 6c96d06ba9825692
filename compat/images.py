import sys

from mdat.office.images import *

sys.modules[__name__] = sys.modules["mdat.office.images"]
