"""Multi-domain text classification with margin discrepancy."""

import os

# A wheel holds the top-level files and the released names. In a checkout they stay where they are.
if os.path.exists(os.path.join(__path__[0], "checkout.py")):
    _root = os.path.dirname(__path__[0])
    __path__ += [_root, os.path.join(_root, "compat")]
