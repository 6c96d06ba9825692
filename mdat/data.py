from mdat.checkout import become_top_level  # the code is in ../data.py

become_top_level(__name__)
