"""Rows: their format, their store, their causes, and comparing them."""
