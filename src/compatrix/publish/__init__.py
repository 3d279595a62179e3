"""Rows for people and programs. Nothing here runs a check."""
