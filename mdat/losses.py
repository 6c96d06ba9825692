from mdat.checkout import become_top_level  # the code is in ../losses.py

become_top_level(__name__)
