"""Writes a model as SQL in which every split is spelled out, for any of six engines."""
