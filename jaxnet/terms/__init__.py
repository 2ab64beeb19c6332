"""The term language."""
