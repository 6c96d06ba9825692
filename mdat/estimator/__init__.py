"""`mdat.Classifier` and `mdat.load`, which choose a learner or a backend."""
