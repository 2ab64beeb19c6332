"""Samples of a network, and estimates from what respondents say of it."""
