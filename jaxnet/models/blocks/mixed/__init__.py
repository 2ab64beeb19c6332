"""Mixed membership."""
