"""What `train.py` trains: its features, its model and the folder that it is saved in."""
