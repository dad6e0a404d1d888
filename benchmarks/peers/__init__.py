"""Other programs that do the same work, each started on loopback for one row."""
