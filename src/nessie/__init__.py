"""Give an AI agent a real computer without giving it a shell."""
