"""Writes a model in other languages: SQL, PMML and the textbook's nested dicts.

Each exporter knows only how to write the number that one tree gives a row, and how to add such numbers up.
`combiner` turns those sums into a probability or a prediction, in the same way for every language.
"""
