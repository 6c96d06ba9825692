"""A user's table in, and predictions out."""
