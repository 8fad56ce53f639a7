"""Writes a model as a PMML document."""
