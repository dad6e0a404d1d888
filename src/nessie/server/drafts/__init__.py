"""Reviewing, promoting, discarding and undoing, on behalf of a person."""
