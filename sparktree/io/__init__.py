"""Reading tables, and writing tables and models safely."""
