"""The parts of `experiments.speed`: the scripts' steps, `train.py`, and prediction."""
