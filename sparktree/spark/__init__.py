"""The passes over a DataFrame: profile, encode, count, finish and score."""
