"""Finds the best split for each node from its counts."""
