"""Networks and the places of their nodes."""
