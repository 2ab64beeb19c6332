"""Random graphs and descriptive statistics."""
