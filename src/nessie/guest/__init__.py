"""What runs inside a guest. It imports the standard library and itself, and nothing else."""
