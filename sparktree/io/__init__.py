"""Reads tables and models from wherever Spark reaches, and writes them so that nothing is lost."""

from sparktree.io.models import load_tree, save_tree

__all__ = ["load_tree", "save_tree"]
