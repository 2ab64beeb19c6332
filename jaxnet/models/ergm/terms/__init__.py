"""The dyad-dependent terms."""
