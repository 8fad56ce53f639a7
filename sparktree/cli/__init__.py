"""The `sparktree` command."""
