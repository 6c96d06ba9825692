import sys

from experiments.methods.l1 import *

sys.modules[__name__] = sys.modules["experiments.methods.l1"]
