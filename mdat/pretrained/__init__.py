"""Frozen pretrained encoders, and the cache of their features."""
