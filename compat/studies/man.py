import sys

from experiments.methods.man import *

sys.modules[__name__] = sys.modules["experiments.methods.man"]
