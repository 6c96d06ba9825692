import sys

from experiments.methods.networks import *

sys.modules[__name__] = sys.modules["experiments.methods.networks"]
