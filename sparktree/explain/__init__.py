"""Ways to read, explain and export a fitted tree. Nothing here needs Spark."""
