"""Rows as matrices, and the support vector machines that are fitted to them."""
