import sys

from mdat.files.examples import *

sys.modules[__name__] = sys.modules["mdat.files.examples"]
