"""Agents, tokens, grants, and the resolver that decides what may run."""
