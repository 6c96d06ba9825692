import sys

from mdat.office.transfer import *

sys.modules[__name__] = sys.modules["mdat.office.transfer"]
