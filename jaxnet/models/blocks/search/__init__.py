"""The search for a partition. It needs no gradient, so it runs on NumPy and compiles nothing."""
