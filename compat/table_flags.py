import sys

from mdat.commands.table_flags import *

sys.modules[__name__] = sys.modules["mdat.commands.table_flags"]
