"""What the executor, the server and the client agree on. Nothing here does I/O."""
