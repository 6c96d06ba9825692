import sys

from mdat.pretrained.encode import *

sys.modules[__name__] = sys.modules["mdat.pretrained.encode"]
