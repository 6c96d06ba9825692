import sys

from mdat.files.output import *

sys.modules[__name__] = sys.modules["mdat.files.output"]
