"""Guests: their runtime, their backends, and the sessions that runs have in them."""
