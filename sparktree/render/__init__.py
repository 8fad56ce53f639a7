"""Draws models and results for people to read: as text, as pictures and as pages."""
