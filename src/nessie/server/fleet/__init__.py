"""Computers: pairing, presence, descriptors and lifecycle."""
