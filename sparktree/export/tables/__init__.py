"""Writes a model for Spark as constant tables and a short loop that walks them.

Spark parses nested CASE in more than linear time, and then needs seconds to compile it. The loop is the
same few lines for a model of any size, so it never meets the limits of Spark's code generation.
"""
