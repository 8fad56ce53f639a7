"""Everything that needs no Spark: columns, counts, growing, pruning, predicting and the model file."""
