"""MDD on folders of images, for `train_office.py`."""
