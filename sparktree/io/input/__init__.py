"""The tables that can be read: files on this machine with Arrow alone, and anything else through Spark."""
