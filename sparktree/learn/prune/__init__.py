"""Cuts a grown tree back. Each function turns some splits into leaves, in place."""
