"""The ways of reading a DataFrame's rows into Python. `choice` takes the quickest that is sure to be right.

- `whole_files`: the tasks read Parquet files themselves.
- `named_rows`: the JVM says which rows of the files it holds, and computes what is computed. The tasks fetch
  the plain columns.
- `jvm`: the JVM hands over everything.
"""
