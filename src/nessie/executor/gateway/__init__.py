"""The only way out of a guest."""
