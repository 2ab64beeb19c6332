"""Block models and mixed membership."""
