"""A Markov random field on an attribute of the nodes."""
