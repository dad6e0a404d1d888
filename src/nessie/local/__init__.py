"""A server and a daemon on one computer, as child processes: `nessie up` and `nessie.testing` stand on it."""
