"""Explanations of any kind of model, worked out on a bounded sample of any table."""
