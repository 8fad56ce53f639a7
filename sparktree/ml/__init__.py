"""The pyspark.ml stages. Saved pipelines record these module paths, so they never move."""
