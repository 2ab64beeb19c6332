"""Spatial Bernoulli graphs."""
