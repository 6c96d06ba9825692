"""The network that `train.py --network` trains by Algorithm 1, and that format 1 folders hold."""
