"""The sparktree command."""
