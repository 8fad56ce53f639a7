"""Turns what plain Python hands over into Arrow: whole tables, and the rows that a model scores."""
