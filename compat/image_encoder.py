import sys

from mdat.office.image_encoder import *

sys.modules[__name__] = sys.modules["mdat.office.image_encoder"]
