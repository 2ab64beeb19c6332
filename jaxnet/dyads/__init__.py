"""The engine that sums a function over dyads."""
