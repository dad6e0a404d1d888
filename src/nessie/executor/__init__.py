"""The daemon that offers one folder of a computer to a server."""
