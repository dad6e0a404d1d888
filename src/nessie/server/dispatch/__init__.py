"""Runs, bindings, the command queue and its receipts."""
