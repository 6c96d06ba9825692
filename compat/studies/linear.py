import sys

from experiments.methods.linear import *

sys.modules[__name__] = sys.modules["experiments.methods.linear"]
