import sys

from mdat.files.records import *

sys.modules[__name__] = sys.modules["mdat.files.records"]
