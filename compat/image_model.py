import sys

from mdat.office.image_model import *

sys.modules[__name__] = sys.modules["mdat.office.image_model"]
