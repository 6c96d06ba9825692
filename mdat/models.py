from mdat.checkout import become_top_level  # the code is in ../models.py

become_top_level(__name__)
