"""The one table type: where it comes from, how it is split, and how answers to it are scored."""
