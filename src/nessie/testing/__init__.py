"""A real server and a real daemon on loopback, for testing agents against."""

from nessie.testing.person import Person
from nessie.testing.stack import Stack, local_stack

__all__ = ["Person", "Stack", "local_stack"]
