"""The fit of a block model to the ties' values, given the labels."""
