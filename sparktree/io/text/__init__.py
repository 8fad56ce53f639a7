"""Reads CSV, JSON and Excel files into typed Arrow columns, with no Spark.

A file is divided into parts (`parts`), and a parser splits each part into cells of text (`csv_parser`,
`json_parser`). A first pass summarises all the cells of each column (`summary`), and the column's type is
judged from that summary (`kinds`). A second pass converts the cells. `table` joins these steps.
"""
